/* Why a job missed its target, from its record alone. docs/cli.md gives the rules in order. */
#include "analysis.h"

#include "../hosts/merge.h"
#include "../values.h"
#include "numbers.h"
#include "record.h"
#include "result.h"
#include "text.h"
#include "units.h"

#include <math.h>

#define NEAR_CAP 0.85
#define STRAGGLER_PERCENT 60.0
#define SLOW_HOST 3.0
#define TAIL_SHARE 0.01
/* Requests that take this many times the quickest one's time spend most of it in a queue. */
#define QUEUEING 3.0
#define SMALL_REQUEST (64.0 * KIB)
#define HUGE_REQUEST (4.0 * MIB)

static void name_limit(json_t *job, const char *kind, json_t *text)
{
    result_add_row(job, "limited by", "%s", text_of(text));
    json_object_set_new(job, "limit", json_pack("{s:s, s:o}", "kind", kind, "text", text));
}

static const json_t *latency_of(const json_t *job, const char *operation)
{
    return json_object_get(member_at(job, "latency"), operation);
}

static double seconds_in(const json_t *job, const char *operation)
{
    const json_t *latency = latency_of(job, operation);
    return latency ? number_at(latency, "count") * number_at(latency, "mean_ms") / 1e3 : 0;
}

static struct shown show_percentile(const json_t *latency, const char *key)
{
    return show_seconds(number_at(latency, key) / 1e3);
}

static double bucket_seconds(const json_t *bucket)
{
    return json_number_value(json_array_get(bucket, 0)) / SECOND;
}

/* The share of all the time that the slowest requests took. */
static double time_share_of_tail(const json_t *latency)
{
    const json_t *buckets = member_at(latency, "histogram");
    double left = ceil(TAIL_SHARE * number_at(latency, "count")), tail = 0, all = 0;
    for (size_t index = json_array_size(buckets); index-- > 0;) {
        const json_t *bucket = json_array_get(buckets, index);
        double count = json_number_value(json_array_get(bucket, 1)), taken = fmin(left, count);
        tail += taken * bucket_seconds(bucket);
        all += count * bucket_seconds(bucket);
        left -= taken;
    }
    return number_at(latency, "count") < 10 ? 0 : ratio(tail, all);
}

static bool blame_client(json_t *job)
{
    uint64_t cap = 0;
    double rate =
        number_at(job, "read_bytes_per_second") + number_at(job, "write_bytes_per_second");
    parse_bytes(text_at(job, "setup.options.ai_rate"), &cap);
    if (cap && rate > NEAR_CAP * (double)cap)
        name_limit(job, "bandwidth",
                   json_format("bandwidth: ai_rate caps it at %s/s", show_bytes((double)cap).text));
    else if (flag_at(job, "client.limited"))
        name_limit(
            job, "client",
            json_format("the client, not storage: its busiest job was %.0f%% busy, and it "
                        "used %.2f of %.0f cores at depth %.0f",
                        number_at(job, "client.busiest_loop_percent"),
                        ratio(number_at(job, "client.cpu_seconds"), number_at(job, "seconds")),
                        number_at(job, "client.cores"), number_at(job, "setup.depth")));
    return member_at(job, "limit");
}

/* The operation that requests spent most time in, and its share of that time. */
static const char *slowest_operation(const json_t *job, double *percent)
{
    static const char *const operations[] = {"read",   "write",  "open",  "close", "sync",
                                             "rename", "unlink", "mkdir", "rmdir", "evict"};
    const char *slowest = operations[0];
    double all = 0;
    for (size_t index = 0; index < COUNT_OF(operations); index++) {
        all += seconds_in(job, operations[index]);
        if (seconds_in(job, operations[index]) > seconds_in(job, slowest))
            slowest = operations[index];
    }
    *percent = 100 * ratio(seconds_in(job, slowest), all);
    return slowest;
}

/* A host whose requests take several times as long as those of the others together. */
static bool blame_host(json_t *job, const char *operation)
{
    size_t index;
    json_t *host;
    const json_t *slowest = NULL;
    double longest = 0;
    json_array_foreach (member_at(job, "hosts"), index, host) {
        double mean = number_at(latency_of(host, operation), "mean_ms") / 1e3;
        slowest = mean > longest ? host : slowest;
        longest = fmax(longest, mean);
    }
    double others = ratio(seconds_in(job, operation) - seconds_in(slowest, operation),
                          number_at(latency_of(job, operation), "count") -
                              number_at(latency_of(slowest, operation), "count"));
    if (others > 0 && longest > SLOW_HOST * others)
        name_limit(job, "straggler",
                   json_format("a straggler: %ss took %s on %s, and %s on the other hosts",
                               operation, show_seconds(longest).text, merge_host_name(slowest),
                               show_seconds(others).text));
    return member_at(job, "limit");
}

static bool blame_straggler(json_t *job, const char *operation)
{
    const json_t *latency = latency_of(job, operation);
    double tail = 100 * time_share_of_tail(latency);
    if (tail > STRAGGLER_PERCENT)
        name_limit(job, "straggler",
                   json_format("stragglers: the slowest 1%% of %ss took %.0f%% of their time (p50 "
                               "%s, max %s)",
                               operation, tail, show_percentile(latency, "p50_ms").text,
                               show_percentile(latency, "max_ms").text));
    return member_at(job, "limit");
}

static void blame_transfers(json_t *job, const char *operation, bool reading)
{
    const json_t *latency = latency_of(job, operation);
    double bytes = number_at(job, reading ? "bytes_read" : "bytes_written");
    double seconds = number_at(job, "seconds"), count = number_at(latency, "count");
    double quickest = bucket_seconds(json_array_get(member_at(latency, "histogram"), 0));
    double request = ratio(bytes, count), typical = number_at(latency, "p50_ms") / 1e3;
    double demand = number_at(job, reading ? "plan.demand_read_bytes_per_second"
                                           : "plan.demand_write_bytes_per_second");
    char facts[512] = "";
    text_append(facts, sizeof facts, "%s/s", show_bytes(ratio(bytes, seconds)).text);
    if (demand > 0)
        text_append(facts, sizeof facts, " of %s/s demanded", show_bytes(demand).text);
    text_append(facts, sizeof facts, "; %ss of %s took %s (the quickest %s) with %.1f in flight",
                operation, show_bytes(request).text, show_seconds(typical).text,
                show_seconds(quickest).text, ratio(seconds_in(job, operation), seconds));
    if (request >= HUGE_REQUEST || (request >= SMALL_REQUEST && typical > QUEUEING * quickest))
        name_limit(job, "bandwidth", json_format("bandwidth: %s", facts));
    else
        name_limit(job, reading ? "read_latency" : "write_latency",
                   json_format("%s latency: %s", operation, facts));
}

static void diagnose_job(json_t *job)
{
    double percent;
    const char *operation = slowest_operation(job, &percent);
    const json_t *latency = latency_of(job, operation);
    if (blame_client(job) || !latency || blame_host(job, operation) ||
        blame_straggler(job, operation))
        return;
    if (latency == latency_of(job, "read") || latency == latency_of(job, "write")) {
        blame_transfers(job, operation, latency == latency_of(job, "read"));
        return;
    }
    name_limit(job,
               latency == latency_of(job, "open")   ? "opens"
               : latency == latency_of(job, "sync") ? "syncs"
                                                    : "metadata",
               json_format("%ss: they took %.0f%% of the time in storage (p50 %s, p99 %s)",
                           operation, percent, show_percentile(latency, "p50_ms").text,
                           show_percentile(latency, "p99_ms").text));
}

void diagnose(json_t *result)
{
    size_t index;
    json_t *job;
    json_array_foreach (result_jobs(result), index, job) {
        if (record_status(job) == STATUS_FAIL)
            diagnose_job(job);
    }
}
