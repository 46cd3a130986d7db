/* The sizes and rates that follow from a training job's options. */
#include "numbers.h"
#include "training.h"
#include "units.h"
#include <inttypes.h>
#include <math.h>

double training_demand(const struct training *training)
{
    return training->step_time
               ? (double)(training->batch * training->streams) / in_seconds(training->step_time)
               : NAN;
}

static double planned_seconds(const struct training *training, const struct job *job)
{
    const struct schedule *schedule = &training->schedule;
    double limit = job->fio.runtime ? in_seconds(job->fio.runtime) : NAN;
    if (job->fio.time_based || !training->step_time)
        return job->fio.time_based ? limit : NAN;
    uint64_t cycle = schedule->eval_every * schedule->epoch_steps + schedule->eval_steps;
    uint64_t evaluating = cycle ? schedule->total_steps / cycle * schedule->eval_steps : 0;
    return fmin(limit,
                (double)(schedule->total_steps - evaluating) * in_seconds(schedule->step_time) +
                    (double)evaluating * in_seconds(schedule->eval_step_time));
}

/* Per second of training. */
static double demand_checkpoint_bytes(const struct training *training, double run_seconds)
{
    uint64_t steps = training->checkpoint_steps
                         ? training->checkpoint_steps
                         : training->checkpoint_epochs * training->schedule.epoch_steps;
    double seconds = steps ? (double)steps * in_seconds(training->step_time) : run_seconds;
    return seconds > 0 ? saving_mean_bytes(&training->saving) / seconds : NAN;
}

void training_describe(const struct training *training, const struct job *job, struct report *plan)
{
    double mean = training->mean_sample_bytes, samples_per_second = training_demand(training);
    double bytes = (double)training->samples * mean;
    double rule_bytes = (double)training->rule_samples * mean;
    report_count(plan->metrics, "samples", training->samples);
    report_count(plan->metrics, "steps_per_epoch", training->schedule.epoch_steps);
    report_number(plan->metrics, "mean_sample_bytes", mean);
    report_number(plan->metrics, "dataset_bytes", bytes);
    report_count(plan->metrics, "documented_bytes", training->documented_bytes);
    report_number(plan->metrics, "rule_bytes", rule_bytes);
    report_number(plan->metrics, "demand_samples_per_second", samples_per_second);
    report_line(plan, "dataset", "%" PRIu64 " samples of %s; %s per epoch", training->samples,
                show_bytes(mean).text, show_count(training->schedule.epoch_steps, "step").text);
    if (training->cache_ratio == 0)
        report_line(plan, "sizing rule", "asks for %s: %s", show_bytes(rule_bytes).text,
                    training->samples >= training->rule_samples ? "met" : "not met");

    double all_bytes = bytes + (double)training->eval_samples * mean;
    struct plan_figures figures = {
        .space_bytes = job->options.dataset ? 0 : (uint64_t)fmin(all_bytes, 0x1p62),
        .files = job->options.dataset ? 0 : training->files + training->eval_files,
        .read_bytes_per_second = samples_per_second * mean,
        .iops = samples_per_second * training->reads_per_sample,
        .seconds = planned_seconds(training, job),
        .search_option = training->step_time ? "ai_accelerators" : NULL,
    };
    if (training->checkpoints) {
        struct slice_size space = saving_space(&training->saving, training->checkpoints);
        saving_describe(&training->saving, job, plan);
        figures.space_bytes += space.bytes;
        figures.files += space.files;
        figures.write_bytes_per_second = demand_checkpoint_bytes(training, figures.seconds);
    }
    report_plan(plan, &figures);
}
