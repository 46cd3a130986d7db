/* What the adapter's files share. Only they see fio's types. */
#pragma once

#include "fio_version.h"

#include "clone.h"
#include "engine.h"
#include "standing.h"

/* What a section's clones share for the sake of other hosts. */
struct company {
    _Atomic unsigned gathered[MEETINGS];
    _Atomic uint64_t pulse_at;
    struct vital_signs {
        _Atomic uint64_t awake_at, unanswered_since;
    } clones[];
};

/* One job section, made in fio's parent. A forked clone works on its own copy. */
struct section {
    struct job *job;
    struct thread_data *td; /* its first clone */
    unsigned first_td;      /* its clones follow this one in fio's table */
    _Atomic unsigned users;
    struct company *company;
    uint64_t shown_at; /* the last sign of life from its set-up */
};

/* One clone: fio's `io_ops_data`. */
struct member {
    struct section *section;
    struct thread_data *td;
    unsigned index;
    struct clone *clone;
    struct loop *loop;

    const struct op *offered; /* by prep, for queue to issue */
    bool begun, ramping;
    struct timespec fio_epoch; /* fio moves it when the ramp ends */
    uint64_t watch_at, progress_at;

    /* Transfers that have finished, and that fio has not been told of. */
    struct finished_transfer {
        struct io_u *io_u;
        uint64_t latency;
    } * finished;
    unsigned finished_count;
};

/* engine_options.c: the ai_ options in fio's parser. */
size_t engine_options_bytes(void);
struct fio_option *engine_options_table(const struct engine *engine);
size_t engine_options_values(const struct thread_data *td,
                             struct option_value values[SETTINGS_MOST]);

/* fio_options.c: fio's own options. Fills in `request` even when it refuses one. */
bool fio_options_read(struct thread_data *td, struct job_request *request, struct fault *fault);
bool fio_options_check_direction(struct thread_data *td, const struct job *job,
                                 struct fault *fault);
void fio_options_impose(struct thread_data *td, const struct job *job);

/* life_cycle.c */
int adapter_setup(struct thread_data *td, const struct engine *engine);
int adapter_init(struct thread_data *td);
void adapter_cleanup(struct thread_data *td);

/* io_path.c */
int adapter_prep(struct thread_data *td, struct io_u *io_u);
enum fio_q_status adapter_queue(struct thread_data *td, struct io_u *io_u);
int adapter_getevents(struct thread_data *td, unsigned min, unsigned max,
                      const struct timespec *timeout);
struct io_u *adapter_event(struct thread_data *td, int event);
void adapter_on_transfer(void *member, const struct op *op);

/* company.c: the other hosts, and the fio-ai command that drives them. */
struct company *company_create(const struct job *job, struct fault *fault);
void company_destroy(struct company *company, const struct job *job);
void company_tell(const char *prefix, const char *text);
void company_tell_record(json_t *record);
void company_show_life(struct section *section);
void company_pulse(struct member *member);
void company_pause(struct member *member); /* before work during which it cannot pulse */
void company_gather(struct member *member, enum meeting kind);
void company_part(struct member *member);

/* watch.c: what happens around a clone. */
void watch_deaths(const struct member *member);
void watch_while_waiting(struct member *member);
void watch_start_line(struct member *member);
void watch_ramp(struct member *member);
void watch_surroundings(struct member *member);
void watch_note_end(struct member *member);
