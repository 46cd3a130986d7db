#include "comparability.h"
#include "clone.h"
#include "host.h"
#include "numbers.h"
#include "shipped.h"
#include "text.h"
#include <inttypes.h>
#include <math.h>

/* A larger world makes each rank's share of a model smaller. The hosts at its ends can tell. */
static bool leaves_ranks_out(const struct job *job)
{
    const struct job_options *options = &job->options;
    bool first = !job->peers || !options->host, widened = false;
    bool last = !job->peers || options->host + 1 == options->hosts;
    for (size_t index = 0; index < job->settings.count; index++) {
        const struct setting *setting = &job->settings.all[index];
        widened |= setting->changed && setting->field == &options->world;
    }
    return (first && options->first_rank) ||
           (last && widened && options->first_rank + options->accelerators < options->world);
}

void judge_parameters(const struct job *job, struct report *report)
{
    char changed[1024] = "";
    for (size_t index = 0; index < job->settings.count; index++) {
        const struct setting *setting = &job->settings.all[index];
        if (setting->changed && setting->spec->role == ROLE_FACT)
            text_append_item(changed, sizeof changed, setting->spec->name);
    }
    if (!job->options.profile || !shipped_find(shipped_profiles, job->options.profile))
        report_not_comparable(report, "the workload is not a shipped profile");
    else if (*changed)
        report_not_comparable(report, "the job changes the profile's %s", changed);
    if (leaves_ranks_out(job))
        report_not_comparable(report, "ai_world or ai_first_rank adds ranks that it did not run");
    if (job->options.dataset)
        report_not_comparable(report, "it read ai_dataset, not the generated data");
    /* Without a fault, only the end of the runtime stops a crew. */
    if (!job->fio.time_based && crew_is_stopped(job->crew))
        report_not_comparable(report, "runtime ended the run before its work was done");
    if (job->fio.compress_percent || job->fio.dedupe_percent)
        report_not_comparable(report, "the content was made compressible or repetitive");
}

void judge_client(const struct job *job, struct report *report)
{
    const struct job_totals *totals = job->totals;
    double cpu_seconds = in_seconds(totals->cpu_time), cores = host_cores();
    double busiest = fmin(1, ratio(in_seconds(totals->busiest_time), report->seconds));
    bool saturated = busiest > SATURATED || cpu_seconds > SATURATED * cores * report->seconds;
    bool shallow = job->depth < job->needs.depth;
    json_t *client = report_section(report->metrics, "client");
    report_number(client, "cpu_seconds", cpu_seconds);
    report_count(client, "cores", (uint64_t)cores);
    report_number(client, "busiest_loop_percent", 100 * busiest);
    report_number(client, "lag_p99_ms",
                  1e3 * in_seconds(histogram_percentile(&totals->io.lag, 99)));
    json_object_set_new(client, "limited",
                        json_boolean(!report->kept_up && (saturated || shallow)));
    report_line(report, "client", "%.2f of %.0f cores, busiest job %.0f%%; %u x %s at depth %u",
                ratio(cpu_seconds, report->seconds), cores, 100 * busiest, job->clones,
                transport_names[job->transport], job->depth);
    if (!report->kept_up && saturated)
        report_not_comparable(report,
                              "the client's CPU was the limit: add cores, numjobs or hosts");
    if (!report->kept_up && shallow)
        report_not_comparable(report, "iodepth %u held back the workload's %" PRIu64 " requests",
                              job->depth, job->needs.depth);
}
