/* The plan and the verdict of an offload job. Steps are those of the whole model, at any ai_size.
 */
#include "cache_share.h"
#include "numbers.h"
#include "offload.h"
#include "units.h"
#include "utilisation.h"

#include <inttypes.h>
#include <math.h>

static double write_share(const struct offload *offload)
{
    return (double)tour_writes(&offload->tour) / (double)tour_reads(&offload->tour);
}

void offload_describe(const struct job *job, struct report *plan)
{
    const struct offload *offload = job->workload;
    const struct schedule *schedule = &offload->schedule;
    uint64_t files = offload->lanes * (offload->tour.trains ? tour_writes(&offload->tour)
                                                            : tour_reads(&offload->tour));
    double visit_bytes = (double)offload->lanes * (double)offload->file_bytes;
    double step_bytes = offload->visits_per_step * visit_bytes;
    report_count(plan->metrics, "parameters", offload->parameters);
    report_count(plan->metrics, "layers", offload->layers);
    report_count(plan->metrics, "resident_layers", offload->resident_layers);
    report_count(plan->metrics, "stored_layers", offload->tour.layers);
    report_number(plan->metrics, "step_read_bytes", step_bytes);
    report_number(plan->metrics, "step_write_bytes", step_bytes * write_share(offload));
    report_line(plan, "model",
                "%.4g billion parameters as %" PRIu64 " layers: %" PRIu64 " in memory, %" PRIu64
                " on storage",
                (double)offload->parameters / 1e9, offload->layers, offload->resident_layers,
                offload->tour.layers);
    report_line(plan, "each step", "reads %s and writes %s on this host",
                show_bytes(step_bytes).text, show_bytes(step_bytes * write_share(offload)).text);

    double visit_seconds = schedule->step_time ? in_seconds(schedule->step_time) : NAN;
    double requests =
        (double)(offload->lanes * divide_up(offload->file_bytes, offload->request_bytes));
    double seconds = (double)schedule->total_steps * visit_seconds;
    double limit = job->fio.runtime ? in_seconds(job->fio.runtime) : NAN;
    /* More ranks in a fixed world add load. Otherwise they would only share the same model. */
    bool scales = schedule->step_time && job_or_profile_sets(job, "ai_world");
    struct plan_figures figures = {
        .space_bytes = multiply_capped(files, offload->file_bytes),
        .files = files,
        .read_bytes_per_second = visit_bytes / visit_seconds,
        .write_bytes_per_second = visit_bytes / visit_seconds * write_share(offload),
        .iops = requests / visit_seconds * (1 + write_share(offload)),
        .seconds = job->fio.time_based ? limit
                   : isnan(seconds)    ? NAN
                                       : fmin(seconds, limit),
        .search_option = scales ? "ai_accelerators" : NULL,
    };
    report_plan(plan, &figures);
}

static void report_utilisation(const struct job *job, const struct timeline_totals *totals,
                               struct report *report)
{
    const struct offload *offload = job->workload;
    const struct pass_record *run = &totals->training;
    /* The end of the runtime drops the write-backs that are still owed. */
    bool owes_writes = offload->tour.trains && crew_is_stopped(job->crew);
    struct utilisation utilisation = {
        .percent = pass_au_percent(run),
        .target = offload->au_target,
        .whole_percent = 100 * ratio(in_seconds(run->compute), report->seconds),
        .left_out = "the first load and the last writes",
        .unseen_steps =
            (totals->ramped ? offload->prefetch : 0) + (owes_writes ? offload_buffers(offload) : 0),
    };
    utilisation_report(&utilisation, job, totals, report);
    if (run->steps >= offload->fewest_visits)
        utilisation_judge(&utilisation, totals, report);
}

static void report_rates(const struct job *job, uint64_t visits, struct report *report)
{
    const struct offload *offload = job->workload;
    double steps = (double)visits / offload->visits_per_step;
    double step_seconds = visits ? report->seconds / steps : NAN;
    double tokens = (double)(offload->batch * job->options.accelerators) / step_seconds;
    report_count(report->metrics, "layer_visits", visits);
    report_number(report->metrics, "steps", steps);
    report_number(report->metrics, "step_seconds", step_seconds);
    if (offload->tour.trains) {
        report_headline(report, "step_seconds", BETTER_LOWER);
    } else {
        report_number(report->metrics, "tokens_per_second", tokens);
        report_headline(report, "tokens_per_second", BETTER_HIGHER);
    }
    if (visits && !offload->tour.trains)
        report_line(report, "tokens", "%.4g/s for %" PRIu64 " sequences", tokens,
                    offload->batch * job->options.accelerators);
    if (visits)
        report_line(report, "step time", "%s for the whole model, from %" PRIu64 " layer visits",
                    show_seconds(step_seconds).text, visits);
    report_bandwidth(report);
}

void offload_report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct offload *offload = job->workload;
    const struct timeline_totals *totals = timeline_totals(job->shared);
    uint64_t visits = totals->training.steps;
    uint64_t fewest = offload->fewest_visits;
    report_rates(job, visits, report);
    if (visits < fewest)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: %" PRIu64 " layer visits, and it takes %" PRIu64,
                       visits, fewest);
    if (offload->step_time)
        report_utilisation(job, totals, report);
    cache_share_report(
        report,
        cache_share(job, tally->counters[MOVER_PROBED_BYTES], tally->counters[MOVER_CACHED_BYTES]),
        false);
    if (offload->visits_per_step > (double)tour_reads(&offload->tour))
        report_not_comparable(report, "ai_size left %.3g%% of the streamed layers",
                              100 * (double)tour_reads(&offload->tour) / offload->visits_per_step);
}
