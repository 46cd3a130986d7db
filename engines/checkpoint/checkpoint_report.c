/* The plan and the results of a checkpoint job. */
#include "cache_share.h"
#include "checkpoint.h"
#include "clone.h"
#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

static void describe_model(const struct job *job, struct report *plan, struct plan_figures *figures)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct sharding *readers = &checkpoint->readers;
    uint64_t bytes = job->options.dataset ? checkpoint->files.bytes : sharding_total_bytes(readers);
    report_count(plan->metrics, "model_bytes", bytes);
    if (readers->model.layers)
        report_count(plan->metrics, "parameters", model_parameters(&readers->model));
    report_line(plan, "model", "%s, loaded by %s in groups of TP %" PRIu64 " x PP %" PRIu64,
                show_bytes((double)bytes).text, show_count(job->options.accelerators, "rank").text,
                readers->tp, readers->pp);
    if (checkpoint->saving.sharding.published) {
        figures->space_bytes = sharding_total_bytes(&checkpoint->saving.sharding);
        figures->files = sharding_blocks(readers) + 1;
    }
}

static void describe_saves(const struct job *job, struct plan_figures *figures)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct saving *saving = &checkpoint->saving;
    struct slice_size space = saving_space(saving, checkpoint_total_saves(job));
    double mean = saving_mean_bytes(saving);
    figures->space_bytes = space.bytes;
    figures->files = space.files;
    figures->write_bytes_per_second =
        checkpoint->interval ? mean / in_seconds(checkpoint->interval) : NAN;
    if (!checkpoint->restores)
        figures->iops = figures->write_bytes_per_second / (double)saving->lanes.request_bytes;
    figures->search_option = saving->write_target ? "ai_accelerators" : NULL;
}

void checkpoint_describe(const struct job *job, struct report *plan)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct sharding *readers = &checkpoint->readers;
    struct plan_figures figures = {
        .read_bytes_per_second = checkpoint->restores ? NAN : 0,
        .iops = NAN,
        .seconds = job->fio.time_based ? in_seconds(job->fio.runtime) : NAN,
    };
    if (!readers->tp)
        report_line(plan, "input", "what is saved in %s", checkpoint->saving.store.folder);
    else if (checkpoint->mode == MODE_LOAD)
        describe_model(job, plan, &figures);
    else
        saving_describe(&checkpoint->saving, job, plan);
    if (readers->tp && checkpoint->restores && checkpoint->mode != MODE_LOAD)
        report_line(plan, "restored by",
                    "%" PRIu64 " of %s: TP %" PRIu64 " x PP %" PRIu64 " x DP %" PRIu64,
                    job->options.accelerators, show_count(sharding_world(readers), "rank").text,
                    readers->tp, readers->pp, readers->dp);
    if (checkpoint->saves)
        describe_saves(job, &figures);
    report_plan(plan, &figures);
}

static void report_cache(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct checkpoint *checkpoint = job->workload;
    /* A page that is on its way in for one rank looks uncached to a probe, yet is read only once.
     */
    bool feed_each_other = checkpoint->reshards && job->options.accelerators > 1 &&
                           !job->fio.direct && !job->objects && !job->in_memory;
    cache_share_report(report,
                       feed_each_other ? NAN
                                       : cache_share(job, tally->counters[COUNTER_PROBED_BYTES],
                                                     tally->counters[COUNTER_CACHED_BYTES]),
                       false);
    if (feed_each_other)
        report_not_comparable(report, "ranks read the same pages through one cache: use direct=1");
}

static void report_restores(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct rounds *rounds = &((const struct checkpoint_shared *)job->shared)->restores;
    bool loads = checkpoint->mode == MODE_LOAD;
    rounds_report(rounds, job, &(struct round_names){"restores", loads ? "load" : "restore", false},
                  report);
    if (loads) {
        report_number(report->metrics, "time_to_deploy_seconds",
                      rounds->count ? in_seconds(rounds->time) / (double)rounds->count : NAN);
        report_headline(report, "time_to_deploy_seconds", BETTER_LOWER);
    }
    report_headline(report, loads ? "load_bytes_per_second" : "restore_bytes_per_second",
                    BETTER_HIGHER);
    if (!rounds->count) {
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no %s was finished",
                       loads ? "load" : "restore");
        return;
    }
    double amplification =
        ratio((double)report->bytes_read, (double)tally->counters[COUNTER_TENSOR_BYTES]);
    report_number(report->metrics, "read_amplification", amplification);
    report_line(report, "amplification", "%.2f bytes read per byte needed", amplification);
    report_cache(job, tally, report);
}

void checkpoint_report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct checkpoint_shared *shared = job->shared;
    const struct rounds *saves = &shared->saves.rounds;
    if (checkpoint->saves) {
        if (checkpoint->saving.async)
            report_headline(report, "training_time_lost_percent", BETTER_LOWER);
        report_headline(report, "save_bytes_per_second", BETTER_HIGHER);
        report_headline(report, "save_seconds", BETTER_LOWER);
        saving_report(&checkpoint->saving, job, &shared->saves, saves->count * checkpoint->interval,
                      report);
        report->kept_up = checkpoint->saving.write_target && report->status == STATUS_PASS;
        if (!saves->count && !checkpoint->saving.write_target)
            report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no save was finished");
    }
    if (checkpoint->restores)
        report_restores(job, tally, report);
    if (job->size_bytes && !checkpoint->input)
        report_not_comparable(report, "ai_size scaled the model");
    /* The core judges the client over the whole run, in which pauses would hide a busy one. */
    double working =
        in_seconds(rounds_working_time(saves, job) + rounds_working_time(&shared->restores, job));
    if (!report->kept_up && working > 0 && working < SATURATED * report->seconds &&
        in_seconds(job->totals->busiest_time) > SATURATED * working)
        report_not_comparable(report, "the client's CPU was the limit between the pauses: add "
                                      "cores, numjobs or hosts");
}
