#include "analysis.h"

#include "../output/metrics.h"
#include "../values.h"
#include "record.h"
#include "result.h"
#include "text.h"

#include <math.h>

#define SPREAD_TOLERATED_PERCENT 5.0

static const json_t *repeated(const json_t *job, const char *metric)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(job, "repeat"), index, entry) {
        if (text_is(entry, "metric", metric))
            return entry;
    }
    return NULL;
}

double metric_of(const json_t *job, const char *metric)
{
    const json_t *entry = repeated(job, metric);
    return entry ? number_at(entry, "mean") : number_at(job, metric);
}

double spread_of(const json_t *job, const char *metric)
{
    return json_number_value(member_at(repeated(job, metric), "spread_percent"));
}

/* A small share, such as the time lost to checkpoints, changes by points: 0.1% to 0.2% is no 100%.
 */
static double percent_of(const json_t *headline, double change, double base)
{
    bool in_points = text_is(headline, "better", "lower") &&
                     text_ends_with(text_at(headline, "metric"), "_percent");
    return change == 0 || in_points ? change : 100 * change / fabs(base);
}

double percent_worse(const json_t *headline, double base, double value)
{
    double loss = text_is(headline, "better", "lower") ? value - base : base - value;
    return percent_of(headline, loss, base);
}

static double leading_value(const json_t *run)
{
    const json_t *job = json_array_get(result_jobs(run), 0);
    return number_at(job, text_at(json_array_get(member_at(job, "headline"), 0), "metric"));
}

/* The median among the runs with the worst verdict, so that the details explain that verdict. */
static size_t typical_run(const json_t *runs)
{
    enum status worst = STATUS_PASS;
    size_t index, other_index, typical = 0;
    json_t *run, *other;
    double least_distance = INFINITY;
    json_array_foreach (runs, index, run) {
        if (record_status(run) > worst) {
            worst = record_status(run);
            typical = index;
        }
    }
    json_array_foreach (runs, index, run) {
        double distance = 0;
        json_array_foreach (runs, other_index, other)
            distance += fabs(leading_value(run) - leading_value(other));
        if (record_status(run) == worst && distance < least_distance) {
            least_distance = distance;
            typical = index;
        }
    }
    return typical;
}

static json_t *summarise_metric(const json_t *runs, const char *name, const json_t *headline)
{
    const char *metric = text_at(headline, "metric");
    double sum = 0, least = INFINITY, most = -INFINITY;
    size_t index;
    json_t *run, *entry = json_pack("{s:s, s:[]}", "metric", metric, "values");
    json_array_foreach (runs, index, run) {
        double value = number_at(result_job_named(run, name), metric);
        json_array_append_new(member_at(entry, "values"),
                              isfinite(value) ? json_real(value) : json_null());
        sum += value;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    double mean = sum / (double)json_array_size(runs);
    report_number(entry, "mean", mean);
    report_number(entry, "spread_percent", percent_of(headline, most - least, mean));
    return entry;
}

static void summarise_job(json_t *job, const json_t *runs)
{
    size_t index;
    json_t *headline, *entries = json_array();
    json_array_foreach (member_at(job, "headline"), index, headline) {
        const char *metric = text_at(headline, "metric");
        json_t *entry = summarise_metric(runs, text_at(job, "name"), headline);
        double spread = number_at(entry, "spread_percent");
        json_array_append_new(entries, entry);
        result_add_row(job, index ? "" : "over the runs", "%s: mean %s, spread %.1f%%",
                       metric_title(metric).text,
                       show_metric(metric, number_at(entry, "mean")).text, spread);
        if (index == 0 && spread > SPREAD_TOLERATED_PERCENT)
            result_not_comparable(job, "%s spreads by %.1f%% over the runs, more than %g%%", metric,
                                  spread, SPREAD_TOLERATED_PERCENT);
    }
    json_object_set_new(job, "repeat", entries);
}

static json_t *summarise(const json_t *runs)
{
    size_t index, typical = typical_run(runs);
    json_t *item, *result = json_incref(json_array_get(runs, typical)), *statuses = json_array();
    json_array_foreach (runs, index, item) {
        char label[32];
        snprintf(label, sizeof label, "run %zu", index + 1);
        json_array_append(statuses, member_at(item, "status"));
        if (flag_at(result, "comparable") && !flag_at(item, "comparable"))
            result_absorb(result, item, label);
    }
    json_array_foreach (result_jobs(result), index, item) {
        summarise_job(item, runs);
        result_absorb(result, item,
                      json_array_size(result_jobs(result)) > 1 ? text_at(item, "name") : "");
    }
    json_object_set_new(result, "repeat",
                        json_pack("{s:i, s:i, s:o}", "runs", (int)json_array_size(runs), "shown",
                                  (int)typical + 1, "statuses", statuses));
    result_add_row(result, "runs", "%zu after a warm-up; the details are those of run %zu",
                   json_array_size(runs), typical + 1);
    return result;
}

json_t *result_of_repeats(const json_t *job, unsigned count, const char *label, struct fault *fault)
{
    if (!count)
        return result_of_run(job, label, fault);
    json_t *runs = json_array(), *run = NULL;
    for (unsigned number = 0; number <= count; number++) {
        char step[256];
        snprintf(step, sizeof step, number ? "%s%srun %u of %u" : "%s%swarm-up", label,
                 *label ? ", " : "", number, count);
        run = result_of_run(job, step, fault);
        if (!result_finished(run)) {
            result_add_row(run, "runs", "ended in the %s", step);
            break;
        }
        if (number)
            json_array_append(runs, run);
        json_decref(run);
        run = number == count ? summarise(runs) : NULL;
    }
    json_decref(runs);
    return run;
}
