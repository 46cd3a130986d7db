/* How each metric of the hosts gives that of them all. A metric without a rule is left out. */
#include "merge.h"

#include "../job/job_file.h"
#include "../values.h"
#include "numbers.h"

#include <math.h>
#include <string.h>

enum rule {
    LEFT_OUT,
    SUM,
    LOWEST,
    HIGHEST,
    ANY,
    SAME,    /* kept if all hosts agree */
    RATE,    /* the summed amount over the longest time; `by` is the amount, else over "seconds" */
    MEAN,    /* weighted `by` a metric */
    OF_MOST, /* that of the host which is highest `by` a metric */
    INSIDE,  /* an object, or a list whose items are merged one by one */
};

static const struct row {
    enum rule rule;
    const char *by, *names;
} rows[] = {
    {SUM, NULL,
     "bytes_read bytes_written samples sample_bytes accelerators queries overdue_requests "
     "arrival_rate_per_second demand_bytes_per_second target_bytes_per_second bytes files "
     "save_bytes restore_bytes load_bytes ingested_documents segments_written commits raw_samples "
     "records shard_bytes cpu_seconds cores"},
    /* Every host times a round until the slowest has ended it. */
    {SUM, NULL,
     "bytes_per_second save_bytes_per_second restore_bytes_per_second load_bytes_per_second"},
    {LOWEST, NULL,
     "started_at start_seconds au_percent au_with_first_steps_percent within_target_percent steps "
     "layer_visits epochs_finished dropped_samples save_count restore_count load_count"},
    {HIGHEST, NULL,
     "seconds stall_seconds step_seconds sync_seconds delete_seconds slowest_rank_seconds "
     "save_seconds save_first_seconds save_last_seconds save_longest_seconds save_sync_seconds "
     "restore_seconds restore_first_seconds restore_last_seconds restore_longest_seconds "
     "load_seconds load_first_seconds load_last_seconds load_longest_seconds "
     "time_to_deploy_seconds checkpoint_stall_seconds training_time_lost_percent "
     "unfinished_save_seconds ingest_lag_seconds busiest_loop_percent lag_p99_ms"},
    {ANY, NULL, "limited"},
    {SAME, NULL,
     "au_target_percent latency_target_ms latency_target_percentile checkpoint_folder "
     "target_bytes_per_second_per_accelerator epoch number incremental"},
    {RATE, "samples", "samples_per_second"},
    {RATE, "sample_bytes", "delivered_bytes_per_second"},
    {RATE, "generated_tokens", "tokens_per_second"},
    {RATE, NULL,
     "read_bytes_per_second write_bytes_per_second queries_per_second prompt_tokens_per_second "
     "turns_per_second commits_per_second file_operations_per_second "
     "ingested_documents_per_second ingested_bytes_per_second"},
    {MEAN, "setup.accelerators",
     "bytes_per_second_per_accelerator save_bytes_per_second_per_accelerator "
     "restore_bytes_per_second_per_accelerator load_bytes_per_second_per_accelerator"},
    {MEAN, "queries", "reads_per_query hops_per_query index_bytes_per_query cache_hits_per_query"},
    {MEAN, "returned_bytes", "bytes_read_per_byte_returned"},
    {MEAN, "prompt_tokens", "hit_percent"},
    {MEAN, "tensor_bytes_read", "read_amplification"},
    {MEAN, "bytes_read", "cache_share_percent"},
    {OF_MOST, "slowest_rank_seconds", "slowest_rank"},
    {INSIDE, NULL, "client evaluation epochs checkpoints restores"},
};

static bool is_among(const char *name, const char *names)
{
    size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at, name)); at += length) {
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    }
    return false;
}

static struct row row_of(const char *name, const json_t *entry)
{
    const struct engine *engine = engine_named(text_at(entry, "engine"));
    for (size_t at = 0; engine && engine->counters && engine->counters[at]; at++) {
        if (strcmp(engine->counters[at], name) == 0)
            return (struct row){.rule = SUM};
    }
    for (size_t at = 0; at < COUNT_OF(rows); at++) {
        if (is_among(name, rows[at].names))
            return rows[at];
    }
    return (struct row){.rule = LEFT_OUT};
}

/* The objects being merged, one for each host, and the entries in which they lie. */
struct level {
    const json_t *objects, *entries;
};

static json_t *value_of(struct level level, size_t host, const char *name)
{
    return json_object_get(json_array_get(level.objects, host), name);
}

static double figure_by(struct level level, size_t host, const char *path)
{
    const json_t *object = json_array_get(level.objects, host);
    return number_at(member_at(object, path) ? object : json_array_get(level.entries, host), path);
}

static json_t *merge_rate(struct level level, const char *name, const char *by)
{
    double amount = 0, longest = 0;
    for (size_t host = 0; host < json_array_size(level.objects); host++) {
        double rate = json_number_value(value_of(level, host, name));
        double seconds = by && value_of(level, host, by) && rate > 0
                             ? figure_by(level, host, by) / rate
                             : figure_by(level, host, "seconds");
        amount += rate * seconds;
        longest = fmax(longest, seconds);
    }
    return json_real(ratio(amount, longest));
}

static json_t *merge_numbers(struct level level, const char *name, struct row row)
{
    json_t *chosen = value_of(level, 0, name);
    json_int_t count = 0;
    double sum = 0, weights = 0, most = -INFINITY;
    for (size_t host = 0; host < json_array_size(level.objects); host++) {
        json_t *value = value_of(level, host, name);
        double number = json_number_value(value);
        double weight = row.rule == MEAN ? figure_by(level, host, row.by) : 1;
        double rank = row.rule == OF_MOST  ? figure_by(level, host, row.by)
                      : row.rule == LOWEST ? -number
                                           : number;
        if (!json_is_number(value))
            return json_null();
        count += json_integer_value(value);
        sum += weight * number;
        weights += weight;
        if (rank > most)
            chosen = value;
        most = fmax(most, rank);
    }
    if (row.rule == RATE)
        return merge_rate(level, name, row.by);
    if (row.rule == SUM)
        return json_is_integer(chosen) ? json_integer(count) : json_real(sum);
    if (row.rule == MEAN)
        return weights > 0 ? json_real(sum / weights) : json_null();
    return json_incref(chosen);
}

static void merge_level(json_t *merged, struct level level);

/* The hosts' objects under `name`, or the items at `index` of their lists. NULL if one lacks it. */
static json_t *merge_inside(struct level level, const char *name, size_t index)
{
    json_t *inner = json_array(), *merged = NULL;
    for (size_t host = 0; host < json_array_size(level.objects); host++) {
        json_t *value = value_of(level, host, name);
        json_array_append(inner, json_is_array(value) ? json_array_get(value, index) : value);
    }
    if (json_array_size(inner) == json_array_size(level.objects))
        merge_level(merged = json_object(), (struct level){inner, level.entries});
    /* The end of a ramp can fall between two hosts' starts of one epoch or round. */
    const json_t *first = json_array_get(inner, 0);
    if ((member_at(first, "number") && !member_at(merged, "number")) ||
        (member_at(first, "epoch") && !member_at(merged, "epoch"))) {
        json_decref(merged);
        merged = NULL;
    }
    json_decref(inner);
    return merged;
}

static json_t *merge_value(struct level level, const char *name)
{
    json_t *first = value_of(level, 0, name);
    struct row row = row_of(name, json_array_get(level.entries, 0));
    bool same = true, any = false;
    for (size_t host = 0; host < json_array_size(level.objects); host++) {
        same &= json_equal(first, value_of(level, host, name));
        any |= json_is_true(value_of(level, host, name));
    }
    if (row.rule == LEFT_OUT || row.rule == SAME)
        return row.rule == SAME && same ? json_incref(first) : NULL;
    if (row.rule == ANY)
        return json_boolean(any);
    if (row.rule != INSIDE)
        return merge_numbers(level, name, row);
    if (!json_is_array(first))
        return merge_inside(level, name, 0);
    json_t *list = json_array();
    for (size_t index = 0; index < json_array_size(first); index++)
        json_array_append_new(list, merge_inside(level, name, index));
    return list;
}

static void merge_level(json_t *merged, struct level level)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_array_get(level.objects, 0), name, value)
        json_object_set_new(merged, name, merge_value(level, name));
}

void merge_figures(json_t *merged, const json_t *entries)
{
    merge_level(merged, (struct level){entries, entries});
}
