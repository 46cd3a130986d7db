#include "merge.h"

#include "../output/metrics.h"
#include "../run/result.h"
#include "../values.h"
#include "numbers.h"
#include "record.h"
#include "text.h"

#include <math.h>

/* The share of the longest window for which all hosts must have run. */
#define OVERLAP_LEAST_PERCENT 80.0
/* Hosts that meet through files start a round some milliseconds apart. */
#define ROUND_LEAST_SECONDS 0.5

enum { HOSTS_SHOWN = 16 };

const char *merge_host_name(const json_t *entry)
{
    return text_at(entry, member_at(entry, HOST_ADDRESS_KEY) ? HOST_ADDRESS_KEY : "host");
}

static bool all_give_reason(const json_t *entries, const json_t *reason)
{
    size_t host = 0;
    while (array_has(member_at(json_array_get(entries, host), "reasons"), reason))
        host++;
    return host == json_array_size(entries);
}

/* Every host must pass. A reason that not all of them give names its host. */
static void absorb_verdicts(json_t *merged, const json_t *entries)
{
    size_t host, index;
    json_t *entry, *reason;
    json_array_foreach (entries, host, entry) {
        json_array_foreach (member_at(entry, "reasons"), index, reason) {
            if (!host && all_give_reason(entries, reason))
                json_array_append(member_at(merged, "reasons"), reason);
        }
        result_absorb(merged, entry, merge_host_name(entry));
    }
}

/* The host whose failure ended the others, or one that was interrupted, or NULL. */
static const json_t *culprit_of(const json_t *entries)
{
    size_t host;
    json_t *entry;
    const json_t *culprit = NULL;
    json_array_foreach (entries, host, entry) {
        bool worse = !culprit || record_status(entry) > record_status(culprit);
        if (!result_finished(entry) && worse)
            culprit = entry;
    }
    return culprit;
}

/* The part that some hosts did is not the whole, so such an entry has no figures. */
static void blame(json_t *merged, const json_t *entries, const json_t *culprit)
{
    size_t host;
    json_t *entry;
    const char *kind = member_at(culprit, "error") ? text_at(culprit, "error.kind") : "io";
    const char *message = text_of(json_array_get(member_at(culprit, "reasons"), 0));
    json_object_set(merged, "stage", member_at(culprit, "stage"));
    if (record_status(culprit) != STATUS_ERROR) {
        result_fail(merged, kind, "%s", message);
        return;
    }
    result_fail(merged, kind, "%s: %s", merge_host_name(culprit), message);
    json_array_foreach (entries, host, entry) {
        if (record_status(entry) == STATUS_ERROR)
            result_absorb(merged, entry, merge_host_name(entry));
    }
}

static bool check_agreement(json_t *merged, const json_t *entries)
{
    static const char *const shared[] = {
        "setup.version", "setup.workload_hash", "setup.seed",           "setup.world",
        "setup.direct",  "plan.dataset_bytes",  "plan.checkpoint_bytes"};
    size_t host;
    json_t *entry, *first = json_array_get(entries, 0);
    double next_rank = number_at(first, "setup.first_rank");
    json_array_foreach (entries, host, entry) {
        for (size_t at = 0; at < COUNT_OF(shared); at++) {
            if (!same_at(entry, first, shared[at]))
                result_fail(merged, "input", "%s: its %s differs from that of %s",
                            merge_host_name(entry), shared[at], merge_host_name(first));
        }
        if (number_at(entry, "setup.first_rank") != next_rank)
            result_fail(merged, "input", "%s: its ranks start at %.0f, and rank %.0f is the next",
                        merge_host_name(entry), number_at(entry, "setup.first_rank"), next_rank);
        if (!text_is(entry, "setup.transport", text_at(first, "setup.transport")))
            result_not_comparable(merged, "%s: its transport differs from that of %s",
                                  merge_host_name(entry), merge_host_name(first));
        next_rank = number_at(entry, "setup.first_rank") + number_at(entry, "setup.accelerators");
    }
    return result_finished(merged);
}

static double sum_of(const json_t *entries, const char *path)
{
    size_t host;
    json_t *entry;
    double sum = 0;
    json_array_foreach (entries, host, entry)
        sum += number_at(entry, path);
    return sum;
}

static json_t *merge_setup(const json_t *entries)
{
    static const char *const of_one_host[] = {"ai_host", "ai_first_rank", "ai_relay"};
    json_t *setup = json_deep_copy(member_at(json_array_get(entries, 0), "setup"));
    json_t *options = member_at(setup, "options");
    double accelerators = sum_of(entries, "setup.accelerators");
    report_count(setup, "hosts", json_array_size(entries));
    report_count(setup, "accelerators", (uint64_t)accelerators);
    report_count(setup, "clones", (uint64_t)sum_of(entries, "setup.clones"));
    uint64_t memory = (uint64_t)sum_of(entries, "setup.memory_bytes");
    parse_bytes(text_at(options, "ai_world_memory"), &memory);
    report_count(setup, "memory_bytes", memory);
    json_object_set_new(options, "ai_accelerators", json_format("%.0f", accelerators));
    for (size_t at = 0; at < COUNT_OF(of_one_host); at++)
        json_object_del(options, of_one_host[at]);
    return setup;
}

/* Hosts share some of their space and not the rest, so it has no total. */
static json_t *merge_plan(const json_t *entries)
{
    static const char *const of_all[] = {
        "seconds",           "search_option",    "samples",          "steps_per_epoch",
        "mean_sample_bytes", "dataset_bytes",    "documented_bytes", "rule_bytes",
        "checkpoint_bytes",  "checkpoint_ranks", "parameters",       "model_bytes"};
    const json_t *first = member_at(json_array_get(entries, 0), "plan");
    json_t *value, *plan = json_object(), *summary = json_deep_copy(member_at(first, "summary"));
    const char *name;
    for (size_t at = 0; at < COUNT_OF(of_all); at++)
        json_object_set(plan, of_all[at], json_object_get(first, of_all[at]));
    json_object_foreach ((json_t *)first, name, value) {
        char path[96];
        snprintf(path, sizeof path, "plan.%s", name);
        if (starts_with(name, "demand_"))
            report_number(plan, name, sum_of(entries, path));
    }
    json_object_set(plan, "first_host_space_bytes", member_at(first, "space_bytes"));
    json_array_insert_new(
        summary, 0,
        json_pack("[s, o]", "hosts",
                  json_format("%zu; this is the plan of the first", json_array_size(entries))));
    json_object_set_new(plan, "summary", summary);
    return plan;
}

/* Hosts start together, so their windows overlap until the first of them ends. */
static void judge_togetherness(json_t *merged, const json_t *entries)
{
    static const char *const rounds[] = {"save_seconds", "restore_seconds", "load_seconds"};
    size_t host;
    json_t *entry, *shortest = json_array_get(entries, 0);
    json_array_foreach (entries, host, entry) {
        if (number_at(entry, "seconds") < number_at(shortest, "seconds"))
            shortest = entry;
    }
    double overlap = 100 * ratio(number_at(shortest, "seconds"), number_at(merged, "seconds"));
    report_number(merged, "overlap_percent", overlap);
    if (flag_at(merged, "smoke"))
        return;
    if (overlap < OVERLAP_LEAST_PERCENT)
        result_not_comparable(merged, "the hosts' windows overlap by only %.0f%%: %s ended early",
                              overlap, merge_host_name(shortest));
    for (size_t at = 0; at < COUNT_OF(rounds) && !flag_at(merged, "lock_step"); at++) {
        if (number_at(merged, rounds[at]) < ROUND_LEAST_SECONDS)
            result_not_comparable(merged,
                                  "saves or restores of less than %g s are too short to be "
                                  "sure that the hosts ran them at once",
                                  ROUND_LEAST_SECONDS);
    }
}

static void describe_host(char *text, size_t size, const json_t *entry)
{
    double first = number_at(entry, "setup.first_rank");
    text_append(text, size, "%s: ranks %.0f to %.0f; %s/s read, %s/s written",
                merge_host_name(entry), first, first + number_at(entry, "setup.accelerators") - 1,
                show_bytes(number_at(entry, "read_bytes_per_second")).text,
                show_bytes(number_at(entry, "write_bytes_per_second")).text);
    if (isfinite(number_at(entry, "au_percent")))
        text_append(text, size, "; AU %s",
                    show_metric("au_percent", number_at(entry, "au_percent")).text);
}

static void summarise(json_t *merged, const json_t *entries)
{
    size_t index;
    json_t *item;
    result_add_row(merged, "hosts", "%zu with %.0f accelerators, %s", json_array_size(entries),
                   number_at(merged, "setup.accelerators"),
                   !flag_at(merged, "lock_step") ? "started together, not in lock-step"
                   : member_at(merged, "steps")  ? "in lock-step"
                                                 : "joined through MPI");
    json_array_foreach (member_at(merged, "headline"), index, item) {
        const char *metric = text_at(item, "metric");
        result_add_row(merged, metric_title(metric).text, "%s",
                       show_metric(metric, number_at(merged, metric)).text);
    }
    result_add_row(merged, "in all", "%s/s read and %s/s written over %s",
                   show_bytes(number_at(merged, "read_bytes_per_second")).text,
                   show_bytes(number_at(merged, "write_bytes_per_second")).text,
                   show_seconds(number_at(merged, "seconds")).text);
    for (index = 0; index < smaller(HOSTS_SHOWN, json_array_size(entries)); index++) {
        char text[1024] = "";
        describe_host(text, sizeof text, json_array_get(entries, index));
        result_add_row(merged, index ? "" : "each host", "%s", text);
    }
}

static void merge_run(json_t *merged, const json_t *entries)
{
    const json_t *first = json_array_get(entries, 0);
    merge_figures(merged, entries);
    struct report report = {merged, json_array(), .seconds = number_at(merged, "seconds")};
    merge_latencies(&report, entries);
    merge_series(&report, entries, false);
    if (member_at(first, "query_p99_ms"))
        report_number(merged, "query_p99_ms", number_at(merged, "latency.query.p99_ms"));
    size_t index;
    json_t *item, *headline = json_array();
    json_array_foreach (member_at(first, "headline"), index, item) {
        if (member_at(merged, text_at(item, "metric")))
            json_array_append(headline, item);
    }
    json_object_set_new(merged, "headline", headline);
    judge_togetherness(merged, entries);
    summarise(merged, entries);
    json_array_extend(member_at(merged, "summary"), report.summary);
    json_decref(report.summary);
}

static json_t *new_entry(const json_t *entries)
{
    const json_t *first = json_array_get(entries, 0);
    return json_pack("{s:i, s:O, s:O, s:O, s:s, s:b, s:[], s:b, s:b, s:b, s:[]}", "schema",
                     RECORD_SCHEMA, "stage", member_at(first, "stage"), "name",
                     member_at(first, "name"), "engine", member_at(first, "engine"), "status",
                     "pass", "comparable", true, "reasons", "complete", true, "smoke",
                     flag_at(first, "smoke"), "lock_step",
                     member_at(first, "setup.options.ai_link") != NULL, "summary");
}

json_t *merge_without(json_t *entries, size_t absent)
{
    json_t *merged = new_entry(entries);
    result_fail(merged, "io", "ai_host=%zu left no record of this run", absent);
    json_object_set_new(merged, "hosts", entries);
    return merged;
}

json_t *merge_hosts(json_t *entries)
{
    json_t *first = json_array_get(entries, 0);
    const json_t *culprit = culprit_of(entries);
    if (json_array_size(entries) == 1 && !culprit) {
        json_incref(first);
        json_decref(entries);
        return first;
    }
    json_t *merged = new_entry(entries);
    /* In a survey the hosts plan different jobs, and have no ranks yet. */
    bool surveyed =
        text_is(first, "stage", "planned") && !member_at(first, "setup.options.ai_world_memory");
    if (culprit) {
        blame(merged, entries, culprit);
    } else if (!surveyed && check_agreement(merged, entries)) {
        absorb_verdicts(merged, entries);
        json_object_set_new(merged, "plan", merge_plan(entries));
        json_object_set_new(merged, "setup", merge_setup(entries));
        if (text_is(first, "stage", "final"))
            merge_run(merged, entries);
    }
    json_object_set_new(merged, "hosts", entries);
    return merged;
}
