#include "merge.h"

#include "../values.h"
#include "numbers.h"

#include <math.h>

static void add_latency(struct histogram *histogram, const json_t *latency)
{
    size_t index;
    unsigned bucket = 0;
    json_t *pair;
    json_array_foreach (member_at(latency, "histogram"), index, pair) {
        uint64_t duration = (uint64_t)json_integer_value(json_array_get(pair, 0));
        uint64_t count = (uint64_t)json_integer_value(json_array_get(pair, 1));
        while (bucket + 1 < HISTOGRAM_BUCKETS && histogram_bucket_value(bucket) < duration)
            bucket++;
        histogram->buckets[bucket] += count;
        histogram->count += count;
    }
    double mean = json_number_value(member_at(latency, "mean_ms"));
    double longest = json_number_value(member_at(latency, "max_ms"));
    histogram->sum += (uint64_t)(mean * json_number_value(member_at(latency, "count")) * 1e6 + 0.5);
    histogram->longest = larger(histogram->longest, (uint64_t)(longest * 1e6 + 0.5));
}

void merge_latencies(struct report *report, const json_t *entries)
{
    size_t index, other_index;
    const char *name;
    json_t *entry, *other, *latency;
    json_array_foreach (entries, index, entry) {
        json_object_foreach (member_at(entry, "latency"), name, latency) {
            if (json_object_get(member_at(report->metrics, "latency"), name))
                continue;
            struct histogram histogram = {0};
            json_array_foreach (entries, other_index, other)
                add_latency(&histogram, json_object_get(member_at(other, "latency"), name));
            report_latency(report, name, &histogram);
        }
    }
}

/* Adds the amounts behind an entry's rates, which begin at `offset` seconds. */
static void add_amounts(struct series *series, const json_t *entry, const char *name, double offset,
                        double scale)
{
    size_t index;
    json_t *rate;
    double interval = number_at(entry, "series.interval_seconds");
    json_array_foreach (json_object_get(member_at(entry, "series"), name), index, rate) {
        double start = (double)index * interval;
        double length = fmin(interval, number_at(entry, "seconds") - start);
        /* The merged intervals are no shorter than any entry's. */
        if (length > 0)
            series_add(series, (uint64_t)((offset + start + length / 2) * (double)SECOND),
                       (uint64_t)(scale * length * json_number_value(rate) + 0.5));
    }
}

void merge_series(struct report *report, const json_t *entries, bool in_turn)
{
    static const char *const rates[] = {"read_bytes_per_second", "write_bytes_per_second"};
    size_t index;
    json_t *entry;
    for (size_t at = 0; at < COUNT_OF(rates); at++) {
        struct series series = {0};
        double offset = 0;
        json_array_foreach (entries, index, entry) {
            add_amounts(&series, entry, rates[at], offset, 1);
            offset += in_turn ? number_at(entry, "seconds") : 0;
        }
        report_series(report, rates[at], &series, 1);
    }
    json_array_foreach (entries, index, entry) {
        if (member_at(entry, "series.au_percent") &&
            number_at(entry, "au_percent") == number_at(report->metrics, "au_percent")) {
            struct series series = {0};
            add_amounts(&series, entry, "au_percent", 0, (double)SECOND);
            report_series(report, "au_percent", &series, 1.0 / (double)SECOND);
            break;
        }
    }
}
