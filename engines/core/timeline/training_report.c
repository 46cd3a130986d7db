/* The results and the verdict of a training job. */
#include "cache_share.h"
#include "numbers.h"
#include "text.h"
#include "training.h"
#include "units.h"
#include "utilisation.h"

#include <inttypes.h>
#include <math.h>

enum { FEWEST_STEPS_JUDGED = 3, EPOCHS_SHOWN = 10 };

/* A job whose dataset fits in memory should find at least this much there after one epoch. */
#define CACHED_PERCENT_EXPECTED 90.0

static double pass_au(const struct pass_record *pass)
{
    return pass->compute ? pass_au_percent(pass) : NAN;
}

static double pass_cache_share(const struct job *job, const struct pass_record *pass)
{
    return cache_share(job, pass->load.probed_bytes, pass->load.cached_bytes);
}

static void add_pass_metrics(json_t *metrics, const struct pass_record *pass)
{
    double seconds = in_seconds(pass->elapsed);
    report_count(metrics, "steps", pass->steps);
    report_count(metrics, "samples", pass->load.samples);
    report_count(metrics, "sample_bytes", pass->load.bytes);
    report_number(metrics, "samples_per_second", ratio((double)pass->load.samples, seconds));
    report_number(metrics, "delivered_bytes_per_second", ratio((double)pass->load.bytes, seconds));
    report_number(metrics, "stall_seconds", in_seconds(pass->elapsed - pass->compute));
}

static json_t *describe_pass(const struct job *job, const struct pass_record *pass)
{
    json_t *metrics = json_object();
    report_number(metrics, "seconds", in_seconds(pass->elapsed));
    add_pass_metrics(metrics, pass);
    report_number(metrics, "au_percent", pass_au(pass));
    report_number(metrics, "cache_share_percent", pass_cache_share(job, pass));
    return metrics;
}

static void show_pass(const struct job *job, const char *label, const struct pass_record *pass,
                      struct report *report)
{
    char text[256] = "";
    double seconds = in_seconds(pass->elapsed), cached = pass_cache_share(job, pass);
    if (!isnan(pass_au(pass)))
        text_append(text, sizeof text, "AU %.1f%%, stalled %s, ", pass_au(pass),
                    show_seconds(in_seconds(pass->elapsed - pass->compute)).text);
    text_append(text, sizeof text, "%s/s, %s in %s",
                show_bytes(ratio((double)pass->load.bytes, seconds)).text,
                show_count(pass->steps, "step").text, show_seconds(seconds).text);
    if (!isnan(cached))
        text_append(text, sizeof text, ", %.0f%% cached", cached);
    report_line(report, label, "%s", text);
}

static void report_passes(const struct job *job, const struct timeline_totals *totals,
                          struct report *report)
{
    json_t *epochs = json_array();
    for (const struct pass_record *pass = totals->epochs; pass < totals->epochs + totals->listed;
         pass++) {
        json_t *metrics = describe_pass(job, pass);
        report_count(metrics, "epoch", pass->epoch + 1);
        json_array_append_new(epochs, metrics);
        char label[32];
        snprintf(label, sizeof label, "epoch %" PRIu64, pass->epoch + 1);
        if (totals->listed > 1 && pass < totals->epochs + EPOCHS_SHOWN)
            show_pass(job, label, pass, report);
    }
    json_object_set_new(report->metrics, "epochs", epochs);
    if (totals->evaluation.steps) {
        json_object_set_new(report->metrics, "evaluation", describe_pass(job, &totals->evaluation));
        show_pass(job, "evaluation", &totals->evaluation, report);
    }
}

static void judge_utilisation(const struct training *training, const struct job *job,
                              const struct timeline_totals *totals, struct report *report)
{
    struct utilisation utilisation = {
        .percent = pass_au_percent(&totals->training),
        .target = training->au_target,
        .whole_percent = 100 * quotient(totals->training.compute, totals->training.elapsed),
        .left_out = "each epoch's first step",
        .unseen_steps = totals->ramped ? training->schedule.window : 0,
    };
    utilisation_report(&utilisation, job, totals, report);
    report_number(report->metrics, "au_with_first_steps_percent", utilisation.whole_percent);
    if (totals->longest_epoch_steps < FEWEST_STEPS_JUDGED || isnan(utilisation.percent))
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: %s in an epoch, and AU needs %d",
                       show_count(totals->longest_epoch_steps, "step").text, FEWEST_STEPS_JUDGED);
    else
        utilisation_judge(&utilisation, totals, report);
}

void training_judge_size(const struct training *training, struct report *report)
{
    if (training->cache_ratio == 0 && training->samples < training->rule_samples)
        report_not_comparable(
            report, "the dataset has %s, and the sizing rule asks for %s",
            show_bytes((double)training->samples * training->mean_sample_bytes).text,
            show_bytes((double)training->rule_samples * training->mean_sample_bytes).text);
}

static void judge_cache(const struct training *training, const struct job *job,
                        const struct timeline_totals *totals, struct report *report)
{
    bool caching = training->cache_ratio > 0;
    cache_share_report(report, pass_cache_share(job, &totals->training), caching);
    training_judge_size(training, report);
    if (!caching || !totals->listed)
        return;
    if (job->size_bytes || job_sets(job, "ai_files") ||
        !training_assumes_real_memory(training, job))
        report_not_comparable(report,
                              "the dataset is not ai_cache_ratio times the clients' memory");
    double last = pass_cache_share(job, &totals->epochs[totals->listed - 1]);
    if (training->cache_ratio < 1 && last < CACHED_PERCENT_EXPECTED)
        report_not_comparable(report,
                              "the dataset should stay in memory, but %.0f%% of the last "
                              "epoch came from there",
                              last);
}

static void report_checkpoints(const struct training *training, const struct job *job,
                               uint64_t trained, struct report *report)
{
    if (training->checkpoints) {
        saving_report(&training->saving, job, training_saves(job), trained, report);
    } else if (training->checkpoint_steps || training->checkpoint_epochs ||
               training->checkpoint_at_end) {
        report_line(report, "checkpoints", "none fell due");
        if (training->saving.write_target)
            report_verdict(report, STATUS_INCONCLUSIVE, "ai_write_target needs a save to judge");
    }
}

void training_report(const struct training *training, const struct job *job, struct report *report)
{
    const struct timeline_totals *totals = timeline_totals(training_timeline(job));
    const struct pass_record *all = &totals->training;
    double seconds = in_seconds(all->elapsed);
    double demand = training_demand(training) * training->mean_sample_bytes;
    uint64_t dropped = training->samples -
                       training->schedule.epoch_steps * training->batch * training->world_streams;
    add_pass_metrics(report->metrics, all);
    report_count(report->metrics, "accelerators", job->options.accelerators);
    report_count(report->metrics, "epochs_finished", all->passes_finished);
    report_count(report->metrics, "dropped_samples", dropped * all->passes_finished);
    report_number(report->metrics, "demand_bytes_per_second", demand);
    report_headline(report, "samples_per_second", BETTER_HIGHER);
    if (training->step_time)
        judge_utilisation(training, job, totals, report);
    else if (!all->steps)
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no step was finished");

    char demanded[64] = ", flat out";
    if (training->step_time)
        snprintf(demanded, sizeof demanded, " of %s/s demanded", show_bytes(demand).text);
    report_line(report, "bandwidth", "%s/s%s",
                show_bytes(ratio((double)all->load.bytes, seconds)).text, demanded);
    report_line(report, "samples", "%.1f/s; %" PRIu64 " in %s and %s, %" PRIu64 " dropped",
                ratio((double)all->load.samples, seconds), all->load.samples,
                show_count(all->steps, "step").text, show_seconds(seconds).text,
                dropped * all->passes_finished);
    report_passes(job, totals, report);
    report_checkpoints(training, job, all->elapsed + totals->evaluation.elapsed, report);
    judge_cache(training, job, totals, report);
}
