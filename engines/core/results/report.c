#include "report.h"

#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const status_names[] = {"pass", "inconclusive", "fail", "error", NULL};

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *plain = string ? NULL : strdup(text);
    if (!plain)
        return string;
    for (char *at = plain; *at; at++) {
        if (*at & 0x80)
            *at = '?';
    }
    string = json_string(plain);
    free(plain);
    return string;
}

const char *text_of(const json_t *string)
{
    return json_is_string(string) ? json_string_value(string) : "";
}

static json_t *json_figure(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

void report_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)smaller(count, INT64_MAX)));
}

void report_number(json_t *object, const char *name, double number)
{
    json_object_set_new(object, name, json_figure(number));
}

void report_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, text ? json_text(text) : json_null());
}

json_t *report_section(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static json_t *formatted(const char *format, va_list arguments)
{
    char text[6 * KIB];
    vsnprintf(text, sizeof text, format, arguments);
    return json_text(text);
}

void report_line(struct report *report, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(report->summary,
                          json_pack("[s, o]", label, formatted(format, arguments)));
    va_end(arguments);
}

void report_bandwidth(struct report *report)
{
    report_line(report, "bandwidth", "%s/s read, %s/s written",
                show_bytes(ratio((double)report->bytes_read, report->seconds)).text,
                show_bytes(ratio((double)report->bytes_written, report->seconds)).text);
}

void report_verdict(struct report *report, enum status status, const char *format, ...)
{
    if (status > report->status)
        report->status = status;
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(report->reasons, formatted(format, arguments));
    va_end(arguments);
}

void report_not_comparable(struct report *report, const char *format, ...)
{
    report->comparable = false;
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(report->reasons, formatted(format, arguments));
    va_end(arguments);
}

static double in_milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)MILLISECOND;
}

static json_t *json_latency(const struct histogram *histogram)
{
    static const struct {
        const char *name;
        double percent;
    } percentiles[] = {
        {"p50_ms", 50}, {"p90_ms", 90}, {"p95_ms", 95}, {"p99_ms", 99}, {"p99_9_ms", 99.9},
    };
    json_t *latency = json_object(), *buckets = json_array();
    report_count(latency, "count", histogram->count);
    report_number(latency, "mean_ms", in_milliseconds(histogram->sum) / (double)histogram->count);
    for (size_t at = 0; at < COUNT_OF(percentiles); at++)
        report_number(latency, percentiles[at].name,
                      in_milliseconds(histogram_percentile(histogram, percentiles[at].percent)));
    report_number(latency, "max_ms", in_milliseconds(histogram->longest));
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        if (histogram->buckets[bucket])
            json_array_append_new(buckets,
                                  json_pack("[I, I]", (json_int_t)histogram_bucket_value(bucket),
                                            (json_int_t)histogram->buckets[bucket]));
    }
    json_object_set_new(latency, "histogram", buckets);
    return latency;
}

void report_latency(struct report *report, const char *name, const struct histogram *histogram)
{
    if (!histogram->count)
        return;
    json_object_set_new(report_section(report->metrics, "latency"), name, json_latency(histogram));
    char label[64];
    snprintf(label, sizeof label, "%s latency", name);
    for (char *gap; (gap = strchr(label, '_'));)
        *gap = ' ';
    report_line(report, label, "p50 %s, p99 %s, p99.9 %s, max %s (%" PRIu64 ")",
                show_seconds(in_seconds(histogram_percentile(histogram, 50))).text,
                show_seconds(in_seconds(histogram_percentile(histogram, 99))).text,
                show_seconds(in_seconds(histogram_percentile(histogram, 99.9))).text,
                show_seconds(in_seconds(histogram->longest)).text, histogram->count);
}

void report_series(struct report *report, const char *name, const struct series *series,
                   double scale)
{
    uint64_t duration = (uint64_t)(report->seconds * (double)SECOND);
    struct series covering = *series;
    uint64_t interval = series_cover(&covering, duration);
    json_t *all = report_section(report->metrics, "series"), *values = json_array();
    /* A last sliver of an interval would be noise. */
    for (uint64_t start = 0; start + interval / 2 <= duration; start += interval) {
        double seconds = in_seconds(smaller(interval, duration - start));
        uint64_t amount = covering.amounts[start / interval];
        json_array_append_new(values, json_figure(scale * (double)amount / seconds));
    }
    report_number(all, "interval_seconds", in_seconds(interval));
    json_object_set_new(all, name, values);
}

void report_headline(struct report *report, const char *metric, enum better better)
{
    if (!json_object_get(report->metrics, "headline"))
        json_object_set_new(report->metrics, "headline", json_array());
    json_array_append_new(json_object_get(report->metrics, "headline"),
                          json_pack("{s:s, s:s}", "metric", metric, "better",
                                    better == BETTER_HIGHER ? "higher" : "lower"));
}

void report_plan(struct report *report, const struct plan_figures *plan)
{
    json_t *metrics = report->metrics;
    report_count(metrics, "space_bytes", plan->space_bytes);
    report_count(metrics, "files", plan->files);
    report_number(metrics, "demand_read_bytes_per_second", plan->read_bytes_per_second);
    report_number(metrics, "demand_write_bytes_per_second", plan->write_bytes_per_second);
    report_number(metrics, "demand_iops", plan->iops);
    report_number(metrics, "seconds", plan->seconds);
    report_text(metrics, "search_option", plan->search_option);

    report_line(report, "space", "%s in %s", show_bytes((double)plan->space_bytes).text,
                show_count(plan->files, "file").text);
    if (isfinite(plan->read_bytes_per_second + plan->write_bytes_per_second + plan->iops))
        report_line(report, "demand", "%s/s read, %s/s written, %.0f requests/s",
                    show_bytes(plan->read_bytes_per_second).text,
                    show_bytes(plan->write_bytes_per_second).text, plan->iops);
    else
        report_line(report, "demand", "as much as storage gives");
    if (isfinite(plan->seconds))
        report_line(report, "run time", "%s if storage keeps up", show_seconds(plan->seconds).text);
}
