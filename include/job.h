/* One job section on one host: what was asked, what follows from it, and what its clones share. */
#pragma once

#include "content.h"
#include "crew.h"
#include "options.h"
#include "transport.h"

#include <limits.h>
#include <time.h>

struct engine;
struct job_totals;
struct peers;
struct report;

/* fio's own options. */
struct job_request {
    const char *fio_version, *name;
    unsigned section; /* tells sections of one name apart */
    const char *directory;
    unsigned clones;
    bool threads, direct, invalidate, read_only, time_based, create_only;
    uint64_t runtime, ramp_time, loops, seed;
    uint64_t request_bytes; /* 0 when unset */
    unsigned depth;         /* 0 when unset */
    unsigned compress_percent, dedupe_percent;
};

/* The options that every engine has. */
struct job_options {
    const char *profile, *accel_type;
    uint64_t accelerators, world, first_rank;
    uint64_t hosts, host, meeting, host_timeout, world_memory, link;
    bool relay;
    const char *size;
    const char *dataset, *url;
    unsigned transport;
    bool verify;
    uint64_t rate;
    bool enforce, plan_only;
    const char *results;
};

extern const struct option_spec job_option_specs[];

/* What the engine works out in `resolve`. */
struct job_needs {
    bool reads, writes;
    uint64_t tasks;        /* independent units of work to deal out; further clones end at once */
    uint64_t depth;        /* operations that the busiest clone could have in flight */
    uint64_t buffer_bytes; /* of the largest transfer, before alignment */
    uint64_t descriptors;  /* files that one clone holds open */
    size_t shared_bytes;
    uint64_t expected_bytes; /* over all clones, for fio's estimate of the time left */
};

/* How the core talks to whoever runs it. */
struct job_host {
    bool (*interrupted)(void *context);
    void (*say)(void *context, const char *text); /* lines for fio's normal output */
    void *context;
    void (*relay)(const char *prefix, const char *text); /* a line, with ai_relay */
};

struct job {
    const struct engine *engine;
    struct job_request fio;
    struct job_host host;
    struct settings settings;
    struct job_options options;
    bool smoke;          /* ai_size=smoke */
    uint64_t size_bytes; /* ai_size as a size, or 0 */
    bool objects;        /* the storage is S3, whose limits op.h lists */
    uint64_t memory_bytes, descriptor_limit;
    uint64_t nonce; /* new in every run: the seed of timed writes */
    time_t created_at;
    int fio_process;
    struct peers *peers; /* NULL unless it meets other hosts */
    char anchored_directory[PATH_MAX], anchored_dataset[PATH_MAX]; /* absolute, for ai_io=pmem2 */

    void *workload; /* the engine's: its options and what it derives from them */
    struct job_needs needs;
    bool resolved;

    /* Known once the job is prepared. */
    enum transport_kind transport; /* until then as asked, or s3: see transport_for_untimed_work */
    bool local, hides_cache, in_memory; /* see storage_facts */
    uint64_t alignment;                 /* of direct transfers; 1 when buffered */
    unsigned clones;                    /* those that have work */
    unsigned depth;                     /* of each clone */
    struct crew *crew;
    void *shared; /* the engine's, under the crew's lock */
    struct job_totals *totals;
};

/* ai_size=smoke stays under this much data. */
#define SMOKE_BYTES UINT64_C(64000000)

struct option_value {
    const char *name, *text;
};

/* An empty job, which can already carry a record of its failure. */
struct job *job_create(const struct engine *engine, const struct job_request *request,
                       const struct job_host *host);
void job_destroy(struct job *job);

/* Takes only ai_results and ai_relay, so that any refusal is recorded. The values outlive it. */
void job_note_results(struct job *job, const struct option_value *values, size_t value_count);

/* Reads the options and the profile, and works out the workload. Writes nothing. */
bool job_resolve(struct job *job, const struct option_value *values, size_t value_count,
                 struct fault *fault);

/* Lays out missing data and makes what the clones share. Runs once, before fio forks. */
bool job_prepare(struct job *job, struct fault *fault);

/* Learns from one of its files how the job's storage is to be driven. */
bool job_inspect_storage(struct job *job, const char *file, struct fault *fault);

/* The same for one of the suite's folders, which has a manifest. */
bool job_inspect_folder(struct job *job, const char *folder, struct fault *fault);

/* The clones that will have work, once `needs.tasks` is set. */
unsigned job_working_clones(const struct job *job);

/* The files that each of them may hold open. */
uint64_t job_descriptors_per_clone(const struct job *job);

/* The size of the buffers that a prepared job's planners are lent. */
uint64_t job_buffer_bytes(const struct job *job);

/* Waits until no other run on this host holds the folder. For storage_unlock; -1 on a fault. */
int job_lock_folder(const struct job *job, const char *folder, struct fault *fault);

/* Whether the job file sets an option, rather than the profile or the default. */
static inline bool job_sets(const struct job *job, const char *option)
{
    return settings_origin(&job->settings, option) == ORIGIN_JOB;
}

/* Whether either of the two does. */
static inline bool job_or_profile_sets(const struct job *job, const char *option)
{
    return settings_origin(&job->settings, option) != ORIGIN_DEFAULT;
}

/* What a timed write holds: bytes that no other run writes. */
static inline struct content job_timed_content(const struct job *job)
{
    return (struct content){job->nonce, job->fio.compress_percent, job->fio.dedupe_percent};
}

/* `bs` if it was set, else the workload's own request size. */
uint64_t job_request_bytes(const struct job *job, uint64_t natural);

/* The same for reading or writing a file through, which an object store wants in large requests. */
uint64_t job_stream_bytes(const struct job *job, uint64_t natural);

/* Whether reads end in GPU memory, unchecked: ai_io=cufile without ai_verify. See op.unseen. */
bool job_leaves_reads_on_gpu(const struct job *job);

/* Whether reads should first evict: invalidate=1, and not direct. */
bool job_evicts(const struct job *job);

/* Adds what the transport has to say about a finished run. */
void job_report_transport(const struct job *job, struct report *report);

/* A line of progress, for the fio-ai command. Does nothing under plain fio. */
void job_progress(const struct job *job, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The fio-ai command sets this variable to the folder in which it wants the records. */
#define RECORDS_VARIABLE "FIO_AI_RECORDS"
#define PROGRESS_PREFIX "fio-ai-progress: "
