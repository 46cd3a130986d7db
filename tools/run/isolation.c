/* What each tenant of a mixed job loses to the others. */
#include "analysis.h"

#include "../job/job_file.h"
#include "../output/metrics.h"
#include "../values.h"
#include "numbers.h"
#include "result.h"

#include <math.h>

static bool waits_for_others(const json_t *section)
{
    const json_t *wall = member_at(section, "stonewall");
    return (wall && !text_is(section, "stonewall", "0")) ||
           member_at(section, "wait_for_previous") || member_at(section, "wait_for");
}

bool isolation_check(const json_t *job, struct fault *fault)
{
    size_t index;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        if (index && !waits_for_others(section))
            return true;
    }
    return fail_input(fault,
                      "--isolation needs sections that run at the same time, and %s has none",
                      text_at(job, "name"));
}

static json_t *job_of_one(const json_t *job, size_t index)
{
    json_t *alone = json_deep_copy(job);
    json_t *section = json_incref(json_array_get(job_sections(alone), index));
    json_object_del(section, "wait_for");
    json_object_del(section, "startdelay");
    json_object_set_new(alone, "sections", json_pack("[o]", section));
    return alone;
}

static void compare_with_alone(json_t *together, const json_t *alone)
{
    size_t index;
    json_t *headline, *entries = json_array();
    json_array_foreach (member_at(together, "headline"), index, headline) {
        const char *metric = text_at(headline, "metric");
        double own = metric_of(alone, metric), shared = metric_of(together, metric);
        double slowdown = percent_worse(headline, own, shared);
        json_t *entry = json_pack("{s:s}", "metric", metric);
        report_number(entry, "alone", own);
        report_number(entry, "together", shared);
        report_number(entry, "slowdown_percent", slowdown);
        json_array_append_new(entries, entry);
        result_add_row(together, index ? "" : "against alone", "%s: %s, alone %s; %s",
                       metric_title(metric).text, show_metric(metric, shared).text,
                       show_metric(metric, own).text, show_change(slowdown).text);
    }
    json_object_set_new(together, "isolation", entries);
}

/* A tenant that outlasts another is measured partly without it. fio's own jobs give no start. */
static void note_contention(json_t *tenant, const json_t *result)
{
    double start = number_at(tenant, "started_at"), seconds = number_at(tenant, "seconds");
    double from = start, to = start + seconds;
    size_t index;
    json_t *other;
    json_array_foreach (result_jobs(result), index, other) {
        if (isnan(number_at(other, "started_at")))
            return;
        from = fmax(from, number_at(other, "started_at"));
        to = fmin(to, number_at(other, "started_at") + number_at(other, "seconds"));
    }
    double percent = 100 * fmin(1, ratio(fmax(0, to - from), seconds));
    report_number(tenant, "contended_percent", percent);
    result_add_row(tenant, "contention", "all the others ran for %.0f%% of its time", percent);
}

bool isolation_add(json_t *result, const json_t *job, unsigned repeats, struct fault *fault)
{
    for (size_t index = 0; index < json_array_size(job_sections(job)) && result_finished(result);
         index++) {
        json_t *together = json_array_get(result_jobs(result), index);
        json_t *one = job_of_one(job, index),
               *run = result_of_repeats(one, repeats, "alone", fault);
        const json_t *alone = json_array_get(result_jobs(run), 0);
        json_decref(one);
        if (!run)
            return false;
        note_contention(together, result);
        if (result_finished(run))
            compare_with_alone(together, alone);
        else
            result_absorb(result, run, "alone");
        if (flag_at(alone, "client.limited") && !flag_at(result, "smoke"))
            result_not_comparable(result,
                                  "%s alone was held back by the client, so its slowdown "
                                  "may be greater",
                                  text_at(alone, "name"));
        json_decref(run);
    }
    return true;
}
