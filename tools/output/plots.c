#include "plots.h"

#include "../run/result.h"
#include "../values.h"
#include "chart.h"
#include "metrics.h"
#include "numbers.h"
#include "text.h"

#include <math.h>
#include <string.h>

#define RAREST_PERCENT 0.01
#define FEWEST_PLOTTED 5

static void trace_series(json_t *trace, const json_t *job, const char *key, double offset)
{
    size_t index;
    json_t *value, *values = json_object_get(member_at(job, "series"), key);
    double interval = number_at(job, "series.interval_seconds");
    if (number_at(job, key) == 0)
        return;
    json_array_foreach (values, index, value) {
        if (json_is_number(value))
            trace_add(trace, offset + ((double)index + 0.5) * interval, json_number_value(value));
    }
}

static void add_level(struct chart *chart, const char *name, double level)
{
    trace_add(chart_trace(chart, name, TRACE_LEVEL), 0, level > 0 ? level : NAN);
}

static void plot_bandwidth(FILE *out, const json_t *job)
{
    struct chart chart = {
        "Bandwidth over time", {.metric = "seconds"}, .y = {.metric = "bytes_per_second"}};
    trace_series(chart_trace(&chart, "read", TRACE_LINE), job, "read_bytes_per_second", 0);
    trace_series(chart_trace(&chart, "written", TRACE_LINE), job, "write_bytes_per_second", 0);
    add_level(&chart, "read demand", number_at(job, "plan.demand_read_bytes_per_second"));
    add_level(&chart, "write demand", number_at(job, "plan.demand_write_bytes_per_second"));
    chart_write(out, &chart);
}

static void plot_utilisation(FILE *out, const json_t *job)
{
    struct chart chart = {
        "Accelerator utilisation", {.metric = "seconds"}, .y = {"percent", .most = 100}};
    trace_series(chart_trace(&chart, "AU", TRACE_LINE), job, "au_percent", 0);
    add_level(&chart, "target", number_at(job, "au_target_percent"));
    chart_write(out, &chart);
}

static void plot_latencies(FILE *out, const json_t *job)
{
    struct chart chart = {"Share of requests this slow or slower",
                          {"seconds", .logarithmic = true},
                          .y = {"percent", true, 100}};
    const char *operation;
    size_t index;
    json_t *latency, *bucket;
    json_object_foreach (member_at(job, "latency"), operation, latency) {
        if (strcmp(operation, "evict") == 0 || number_at(latency, "count") < FEWEST_PLOTTED)
            continue;
        json_t *trace = chart_trace(&chart, metric_title(operation).text, TRACE_LINE);
        double count = number_at(latency, "count"), left = count;
        json_array_foreach (member_at(latency, "histogram"), index, bucket) {
            double seconds = json_number_value(json_array_get(bucket, 0)) / SECOND;
            if (100 * left / count >= RAREST_PERCENT)
                trace_add(trace, fmax(seconds, 1e-6), 100 * left / count);
            left -= json_number_value(json_array_get(bucket, 1));
        }
    }
    chart_write(out, &chart);
}

static void add_bar(json_t *trace, double row, double start, double seconds)
{
    if (!(seconds > 0 && isfinite(start + row)))
        return;
    trace_add(trace, start, row);
    trace_add(trace, start + seconds, row);
}

static void plot_ranks(FILE *out, const json_t *job)
{
    struct chart chart = {"Checkpoints by rank", {.metric = "seconds"}, .y = {.metric = "rank"}};
    json_t *writes = chart_trace(&chart, "write", TRACE_BARS);
    json_t *syncs = chart_trace(&chart, "sync", TRACE_BARS);
    json_t *reads = chart_trace(&chart, "restore", TRACE_BARS), *round, *rank;
    size_t index, at;
    json_array_foreach (member_at(job, "checkpoints"), index, round) {
        json_array_foreach (member_at(round, "ranks"), at, rank) {
            double start = number_at(rank, "start_seconds"), row = number_at(rank, "rank");
            double writing = number_at(rank, "write_seconds");
            add_bar(writes, row, start, writing);
            add_bar(syncs, row, start + writing, number_at(rank, "sync_seconds"));
        }
    }
    json_array_foreach (member_at(job, "restores"), index, round) {
        json_array_foreach (member_at(round, "ranks"), at, rank)
            add_bar(reads, number_at(rank, "rank"), number_at(rank, "start_seconds"),
                    number_at(rank, "read_seconds"));
    }
    chart_write(out, &chart);
}

void plot_job(FILE *out, const json_t *job)
{
    plot_bandwidth(out, job);
    plot_utilisation(out, job);
    plot_ranks(out, job);
    plot_latencies(out, job);
}

void plot_search(FILE *out, const json_t *result)
{
    const json_t *search = member_at(result, "search");
    const char *metric = text_at(search, "metric");
    bool by_rate = text_is(search, "option", "ai_arrival_rate");
    struct chart chart = {by_rate ? "Search: by arrivals per second"
                                  : "Search: by the number of accelerators",
                          {.metric = "count"},
                          .y = {metric, .most = text_ends_with(metric, "percent") ? 100 : 0}};
    json_t *run, *trace = chart_trace(&chart, metric_title(metric).text, TRACE_POINTS);
    size_t index;
    /* Runs are listed as they ran, and drawn by load. */
    for (double load = 0, next; isfinite(load); load = next) {
        next = INFINITY;
        json_array_foreach (member_at(search, "runs"), index, run) {
            if (number_at(run, "load") == load)
                trace_add(trace, load, number_at(run, "value"));
            else if (number_at(run, "load") > load)
                next = fmin(next, number_at(run, "load"));
        }
    }
    add_level(&chart, "target", number_at(search, "target"));
    chart_write(out, &chart);
}

void plot_tenants(FILE *out, const json_t *result)
{
    static const char *const directions[][2] = {
        {"Read bandwidth by section", "read_bytes_per_second"},
        {"Write bandwidth by section", "write_bytes_per_second"}};
    size_t index;
    json_t *job;
    double first_start = INFINITY;
    json_array_foreach (result_jobs(result), index, job)
        first_start = fmin(first_start, number_at(job, "started_at"));
    for (size_t at = 0; at < COUNT_OF(directions); at++) {
        struct chart chart = {
            directions[at][0], {.metric = "seconds"}, .y = {.metric = "bytes_per_second"}};
        json_array_foreach (result_jobs(result), index, job) {
            trace_series(chart_trace(&chart, text_at(job, "name"), TRACE_LINE), job,
                         directions[at][1], number_at(job, "started_at") - first_start);
        }
        chart_write(out, &chart);
    }
}
