/* How large a training dataset is, and the schedule that follows from it. */
#include "numbers.h"
#include "random.h"
#include "training.h"

#include <inttypes.h>
#include <math.h>

enum { RULE_STEPS = 500, RULE_MEMORIES = 5, SMOKE_STEPS = 6, SMOKE_EPOCHS = 2, SMOKE_BATCH = 4 };

#define FILES_MOST UINT64_C(1000000000)
#define SMOKE_STEP_TIME (10 * MILLISECOND)

static void shorten_for_smoke(struct training *training)
{
    training->batch = smaller(training->batch, SMOKE_BATCH);
    training->eval_batch = smaller(training->eval_batch, SMOKE_BATCH);
    training->step_time = smaller(training->step_time, SMOKE_STEP_TIME);
    training->eval_step_time = smaller(training->eval_step_time, SMOKE_STEP_TIME);
    training->epochs = smaller(training->epochs, SMOKE_EPOCHS);
    training->eval_every = smaller(training->eval_every, training->epochs);
    training->steps = smaller(training->steps, SMOKE_EPOCHS * SMOKE_STEPS);
    training->checkpoint_steps = smaller(training->checkpoint_steps, SMOKE_STEPS);
    training->checkpoint_epochs = smaller(training->checkpoint_epochs, training->epochs);
}

static bool refuse_unused(const struct training *training, const struct job *job,
                          struct fault *fault)
{
    static const char *const judging[] = {"ai_au_target", NULL};
    static const char *const evaluating[] = {"ai_eval_files", "ai_eval_batch", "ai_eval_step_time",
                                             NULL};
    return (training->step_time ||
            settings_refuse(&job->settings, judging, "without ai_step_time", fault)) &&
           (training->eval_every ||
            settings_refuse(&job->settings, evaluating, "without ai_eval_every", fault));
}

bool training_check(struct training *training, const struct job *job, struct fault *fault)
{
    const struct job_options *options = &job->options;
    uint64_t group = training->model_parallel;
    if (options->accelerators % group || options->world % group || options->first_rank % group)
        return fail_input(fault,
                          "ai_accelerators=%" PRIu64 ": expected whole groups of "
                          "ai_model_parallel=%" PRIu64 " on every host",
                          options->accelerators, group);
    if (job_sets(job, "ai_files") && job->size_bytes)
        return fail_input(fault, "ai_files and ai_size both set the dataset's size: remove one");
    if (job_sets(job, "ai_epochs") && !job_sets(job, "ai_steps"))
        training->steps = 0;
    if (job_sets(job, "ai_epochs") && training->steps)
        return fail_input(fault, "ai_epochs and ai_steps both set the run's length: remove one");
    training->streams = options->accelerators / group;
    training->world_streams = options->world / group;
    training->first_stream = options->first_rank / group;
    if (!training->eval_batch)
        training->eval_batch = training->batch;
    if (!job_or_profile_sets(job, "ai_eval_step_time"))
        training->eval_step_time = training->step_time;
    if (job->smoke)
        shorten_for_smoke(training);
    return refuse_unused(training, job, fault);
}

static double hosts_of(const struct job *job)
{
    double equal_hosts = round((double)job->options.world / (double)job->options.accelerators);
    return job->options.hosts ? (double)job->options.hosts : fmax(1, equal_hosts);
}

/* All hosts together have no less than this one. */
static double real_memory(const struct job *job)
{
    return job->options.world_memory ? (double)larger(job->options.world_memory, job->memory_bytes)
                                     : hosts_of(job) * (double)job->memory_bytes;
}

static double assumed_memory(const struct training *training, const struct job *job)
{
    return training->client_memory ? hosts_of(job) * (double)training->client_memory
                                   : real_memory(job);
}

bool training_assumes_real_memory(const struct training *training, const struct job *job)
{
    return assumed_memory(training, job) == real_memory(job);
}

static uint64_t whole(double number)
{
    return (uint64_t)fmin(number, 0x1p62);
}

/* The rule holds for the memory that is there, whatever ai_client_memory says. */
static uint64_t rule_samples(const struct training *training, double memory)
{
    double bytes = RULE_MEMORIES * memory;
    return larger(RULE_STEPS * training->batch * training->world_streams,
                  whole(ceil(bytes / fmax(1, training->mean_sample_bytes))));
}

static void size_for_smoke(struct training *training)
{
    uint64_t samples = SMOKE_STEPS * training->batch * training->world_streams;
    uint64_t eval_samples = 2 * training->eval_batch * training->world_streams;
    uint64_t size = larger(1, smaller(training->sample_size, SMOKE_BYTES / 4 / samples));
    training->sample_stdev =
        whole((double)training->sample_stdev * (double)size / (double)training->sample_size);
    training->sample_size = size;
    training->samples_per_file = smaller(training->samples_per_file, 2 * training->batch);
    training->files = divide_up(samples, training->samples_per_file);
    training->eval_files = divide_up(eval_samples, training->samples_per_file);
}

static void size_to_bytes(struct training *training, double bytes)
{
    uint64_t samples = larger(1, whole(bytes / (double)training->sample_size));
    uint64_t documented_files = training->files;
    /* A few huge files shrink, where dropping whole ones would miss the size by far. */
    uint64_t files = divide_up(samples, training->samples_per_file);
    if (files < 10)
        training->samples_per_file = samples / files;
    training->files = samples / training->samples_per_file;
    if (training->files < documented_files && training->eval_files) {
        uint64_t one_batch = training->eval_batch * training->world_streams;
        training->eval_files = larger(training->eval_files * training->files / documented_files,
                                      divide_up(one_batch, training->samples_per_file));
    }
}

bool training_size_generated(struct training *training, const struct job *job, struct fault *fault)
{
    if (!training->sample_size)
        return fail_input(fault, "the job needs ai_profile, ai_dataset or ai_sample_size");
    if (training->sample_stdev > SIZE_SPREAD_WIDEST * training->sample_size)
        return fail_input(fault, "ai_sample_stdev: expected at most %d times ai_sample_size",
                          SIZE_SPREAD_WIDEST);
    uint64_t file_bytes = multiply_capped(training->samples_per_file, training->sample_size);
    if (file_bytes > UINT64_C(1) << 46)
        return fail_input(fault, "ai_samples_per_file times ai_sample_size: expected at most 64t");
    training->mean_sample_bytes = (double)training->sample_size;
    training->documented_bytes = multiply_capped(training->files, file_bytes);
    training->rule_samples = rule_samples(training, real_memory(job));

    double cache_bytes = training->cache_ratio * assumed_memory(training, job);
    if (training->cache_ratio < 1 && training->files)
        cache_bytes = fmin(cache_bytes, (double)training->documented_bytes);
    if (job->smoke)
        size_for_smoke(training);
    else if (job->size_bytes)
        size_to_bytes(training, (double)job->size_bytes);
    else if (!job_sets(job, "ai_files") && training->cache_ratio > 0)
        size_to_bytes(training, cache_bytes);
    else if (!job_sets(job, "ai_files"))
        training->files =
            larger(training->files, divide_up(rule_samples(training, assumed_memory(training, job)),
                                              training->samples_per_file));

    if (!training->eval_every)
        training->eval_files = 0;
    training->mean_sample_bytes = (double)training->sample_size;
    training->samples = multiply_capped(training->files, training->samples_per_file);
    training->eval_samples = multiply_capped(training->eval_files, training->samples_per_file);
    if (training->files > FILES_MOST || training->samples > UINT64_C(1) << 48)
        return fail_input(fault,
                          "the dataset would have %" PRIu64 " files and %" PRIu64
                          " samples; the limits are 10^9 and 2^48",
                          training->files, training->samples);
    return true;
}

void training_size_existing(struct training *training, const struct job *job, uint64_t samples,
                            uint64_t bytes, uint64_t eval_samples)
{
    training->mean_sample_bytes = ratio((double)bytes, (double)samples);
    training->documented_bytes = bytes;
    training->rule_samples = rule_samples(training, real_memory(job));
    uint64_t global_batch = training->batch * training->world_streams;
    if (job->smoke) {
        uint64_t fitting = whole(SMOKE_BYTES / SMOKE_EPOCHS / fmax(1, training->mean_sample_bytes));
        samples =
            smaller(samples, larger(global_batch, smaller(fitting, SMOKE_STEPS * global_batch)));
        eval_samples = smaller(eval_samples, training->eval_batch * training->world_streams);
    } else if (job->size_bytes && job->size_bytes < bytes) {
        samples = whole((double)job->size_bytes / training->mean_sample_bytes);
    }
    training->samples = samples;
    training->eval_samples = training->eval_every ? eval_samples : 0;
}

static bool refuse_small(const char *what, uint64_t samples, uint64_t batch, uint64_t streams,
                         struct fault *fault)
{
    return fail_input(fault,
                      "the %s has %" PRIu64
                      " samples, fewer than one batch: expected at least %" PRIu64 " (%" PRIu64
                      " for each of %" PRIu64 " data streams)",
                      what, samples, batch * streams, batch, streams);
}

static bool schedule_checkpoints(struct training *training, struct job *job, uint64_t steps,
                                 struct fault *fault)
{
    struct schedule *schedule = &training->schedule;
    schedule->checkpoint_steps = training->checkpoint_steps;
    schedule->checkpoint_epochs = training->checkpoint_epochs;
    schedule->checkpoint_at_end = training->checkpoint_at_end;
    bool periodic = training->checkpoint_steps || training->checkpoint_epochs;
    if (!periodic && !training->checkpoint_at_end)
        return saving_refuse_options(job, NULL,
                                     "without ai_checkpoint_steps, ai_checkpoint_epochs or "
                                     "ai_checkpoint_at_end",
                                     fault);
    uint64_t count = training->checkpoint_at_end;
    if (training->checkpoint_steps)
        count += steps / training->checkpoint_steps;
    if (training->checkpoint_epochs)
        count += steps / schedule->epoch_steps / training->checkpoint_epochs;
    training->checkpoints = !job->fio.time_based ? count : periodic ? NEVER : 0;
    /* A shipped job's checkpoints may never fall due in a shorter run, or in an endless one. */
    return !training->checkpoints || (saving_resolve_state(&training->saving, job, fault) &&
                                      saving_resolve(&training->saving, job, fault));
}

bool training_schedule(struct training *training, struct job *job, uint64_t window,
                       struct fault *fault)
{
    uint64_t streams = training->world_streams;
    struct schedule *schedule = &training->schedule;
    *schedule = (struct schedule){
        .streams = training->streams,
        .parts = 1,
        .epoch_steps = training->samples / (training->batch * streams),
        .step_time = training->step_time,
        .eval_steps = training->eval_samples / (training->eval_batch * streams),
        .eval_step_time = training->eval_step_time,
        .eval_every = training->eval_every,
        .window = smaller(window, TIMELINE_WINDOW_MOST),
    };
    if (!schedule->epoch_steps)
        return refuse_small("dataset", training->samples, training->batch, streams, fault);
    if (training->eval_every && !schedule->eval_steps)
        return refuse_small("evaluation set (ai_eval_files)", training->eval_samples,
                            training->eval_batch, streams, fault);
    uint64_t once = training->steps ? training->steps
                                    : multiply_capped(training->epochs, schedule->epoch_steps);
    uint64_t steps = smaller(multiply_capped(once, job->fio.loops), UINT64_C(1) << 56);
    schedule->total_steps = schedule_total_steps(schedule, job->fio.time_based ? NEVER : steps);

    job->needs.reads = true;
    job->needs.shared_bytes +=
        timeline_bytes(job->options.accelerators) + sizeof(struct saving_shared);
    job->needs.expected_bytes =
        whole((double)steps * (double)(training->batch * training->streams) *
              training->mean_sample_bytes);
    return schedule_checkpoints(training, job, steps, fault);
}
