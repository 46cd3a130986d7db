/* Saving checkpoints: what the checkpoint engine and the training engines share. */
#pragma once

#include "commits.h"
#include "rank_lanes.h"

/* What this host's ranks store in one checkpoint. */
struct slice_size {
    uint64_t bytes, files, largest_rank_bytes;
    char *index; /* once prepared */
};

struct saving {
    /* Options. */
    struct sharding sharding;
    uint64_t rank_bytes;
    const char *output;
    uint64_t keep, full_every, snapshot_rate, write_target, queue_depth;
    bool async;

    /* Derived. */
    struct checkpoint_store store;
    struct lane_plan lanes;
    struct slice_size sizes[2]; /* of a full checkpoint and of an incremental one */
};

extern const struct option_spec saving_option_specs[];

/* The entries of an engine's option groups, for a `struct saving` at this offset. */
// clang-format off
#define SAVING_OPTION_GROUPS(offset)                                                               \
    {model_option_specs, (offset) + offsetof(struct saving, sharding.model)},                      \
    {sharding_option_specs, (offset) + offsetof(struct saving, sharding)},                         \
    {saving_option_specs, offset}
// clang-format on

/* In a job's shared memory, zeroed. */
struct saving_shared {
    uint64_t first_number; /* of this run's checkpoints */
    struct rounds rounds;
};

/* Refuses those of the options that the job set, but for `spared`, which ends with NULL. */
bool saving_refuse_options(const struct job *job, const char *const *spared, const char *when,
                           struct fault *fault);

/* Settles the state that is saved, and its folder. */
bool saving_resolve_state(struct saving *saving, const struct job *job, struct fault *fault);

/* After that, and once `job->needs.tasks` is set: adds what saving needs to `job->needs`. */
bool saving_resolve(struct saving *saving, struct job *job, struct fault *fault);

/* This host's bytes per checkpoint, over full and incremental ones. */
double saving_mean_bytes(const struct saving *saving);

/* The most that `saves` checkpoints, which may be NEVER, keep on storage. */
struct slice_size saving_space(const struct saving *saving, uint64_t saves);

void saving_describe(const struct saving *saving, const struct job *job, struct report *plan);
bool saving_prepare(struct saving *saving, struct job *job, uint64_t saves, struct fault *fault);
void saving_release(struct saving *saving);

/* `trained` is the time for which the accelerators did anything but wait for checkpoints. */
void saving_report(const struct saving *saving, const struct job *job,
                   const struct saving_shared *shared, uint64_t trained, struct report *report);

/* One clone's part in saving. Every clone must ask for the same checkpoints. */
struct saver;

/* In the first clone, also deletes what an earlier run of these ranks left unfinished. */
struct saver *saver_create(const struct saving *saving, const struct job *job,
                           struct saving_shared *shared, unsigned clone, struct fault *fault);
void saver_destroy(struct saver *saver);

/* Asks an idle saver for a checkpoint, for which training stops at `due`. */
void saver_request(struct saver *saver, uint64_t due);

/* As a planner's. PLAN_DONE means idle. */
enum plan_answer saver_next(struct saver *saver, struct plan_turn *turn);
bool saver_owns(const struct saver *saver, const struct op *op);
void saver_complete(struct saver *saver, const struct op *op);

/* When training goes on after the last request: 0 until that is known, and perhaps still ahead. */
uint64_t saver_resume_time(const struct saver *saver);

/* The checkpoint that was asked for last. */
const struct commit *saver_latest(const struct saver *saver);
