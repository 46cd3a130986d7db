/* What the training engines share: options, sizing, the schedule, checkpoints and the verdict. */
#pragma once

#include "engine.h"
#include "saving.h"
#include "timeline.h"

struct training {
    /* Options. Sizing may change the counts, and a smoke run anything. */
    uint64_t files, samples_per_file, sample_size, sample_stdev;
    uint64_t batch, step_time, readers, prefetch, epochs, steps, model_parallel;
    uint64_t eval_every, eval_files, eval_batch, eval_step_time;
    double au_target, cache_ratio;
    uint64_t client_memory;
    uint64_t checkpoint_steps, checkpoint_epochs;
    bool checkpoint_at_end;
    struct saving saving;

    /* Derived. */
    uint64_t streams, world_streams, first_stream;
    uint64_t samples, eval_samples;
    double mean_sample_bytes;
    double reads_per_sample; /* set by the engine, for the plan */
    uint64_t documented_bytes, rule_samples;
    uint64_t checkpoints; /* at most so many fall due; NEVER if time decides */
    struct schedule schedule;
};

extern const struct option_spec training_option_specs[];

/* The entries of an engine's option groups, for a `struct training` at this offset. */
// clang-format off
#define TRAINING_OPTION_GROUPS(offset) \
    {training_option_specs, offset}, \
    SAVING_OPTION_GROUPS((offset) + offsetof(struct training, saving))
// clang-format on

/* First: checks the options against each other and works out the data streams. */
bool training_check(struct training *training, const struct job *job, struct fault *fault);

/* Then either sizes a generated dataset, */
bool training_size_generated(struct training *training, const struct job *job, struct fault *fault);

/* or takes a user's, of which ai_size may leave fewer `samples`. */
void training_size_existing(struct training *training, const struct job *job, uint64_t samples,
                            uint64_t bytes, uint64_t eval_samples);

/*
 * Last, once the engine has set `job->needs` for its loaders: the schedule, for loaders that run
 * `window` batches ahead. The engine's own shared bytes follow training's: see training_shared.
 */
bool training_schedule(struct training *training, struct job *job, uint64_t window,
                       struct fault *fault);

/* The samples per second that this host asks for; NAN if it reads flat out. */
double training_demand(const struct training *training);
/* False if ai_client_memory is not what the hosts have. */
bool training_assumes_real_memory(const struct training *training, const struct job *job);

/* Whether samples of this epoch are evicted before they are read. */
bool training_evicts(const struct training *training, const struct job *job, uint64_t epoch);

struct timeline *training_timeline(const struct job *job);
struct saving_shared *training_saves(const struct job *job);
void *training_shared(const struct job *job);

/* Each is called from the engine's hook of the same name. */
bool training_prepare(struct training *training, struct job *job, struct fault *fault);
/* The clone's planner: `loader`, which it takes over even on failure, the timeline and saves. */
struct planner *training_start(const struct training *training, const struct job *job,
                               unsigned clone, struct planner *loader, struct fault *fault);
void training_release(struct training *training);
void training_describe(const struct training *training, const struct job *job, struct report *plan);
void training_progress(const struct training *training, const struct job *job, char *text,
                       size_t size);
void training_report(const struct training *training, const struct job *job, struct report *report);

/* The part of training_report that applies the sizing rule. */
void training_judge_size(const struct training *training, struct report *report);
