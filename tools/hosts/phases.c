/* A host's saves and its restores ran as two jobs, and are reported as the one that was asked for.
 */
#include "merge.h"

#include "../job/job_file.h"
#include "../run/result.h"
#include "../values.h"
#include "numbers.h"
#include "record.h"

#include <math.h>

static void add_count(json_t *joined, const json_t *other, const char *name)
{
    json_object_set_new(joined, name,
                        json_integer(json_integer_value(json_object_get(joined, name)) +
                                     json_integer_value(json_object_get(other, name))));
}

static void delay_starts(json_t *list, double seconds)
{
    size_t index;
    json_t *item;
    json_array_foreach (list, index, item) {
        report_number(item, "start_seconds", number_at(item, "start_seconds") + seconds);
        delay_starts(member_at(item, "ranks"), seconds);
    }
}

static void join_figures(json_t *joined, json_t *saves, json_t *restores)
{
    const struct engine *engine = engine_named(text_at(saves, "engine"));
    json_t *both = json_pack("[O, O]", saves, restores), *side_by_side = json_object();
    double seconds = number_at(saves, "seconds") + number_at(restores, "seconds");
    delay_starts(member_at(restores, "restores"), number_at(saves, "seconds"));
    json_object_update_missing(joined, restores);
    json_array_extend(member_at(joined, "headline"), member_at(restores, "headline"));
    json_array_extend(member_at(joined, "summary"), member_at(restores, "summary"));
    add_count(joined, restores, "bytes_read");
    add_count(joined, restores, "bytes_written");
    for (const char *const *counter = engine->counters; *counter; counter++)
        add_count(joined, restores, *counter);
    report_number(joined, "seconds", seconds);
    report_number(joined, "read_bytes_per_second", ratio(number_at(joined, "bytes_read"), seconds));
    report_number(joined, "write_bytes_per_second",
                  ratio(number_at(joined, "bytes_written"), seconds));

    merge_figures(side_by_side, both);
    json_object_set(member_at(side_by_side, "client"), "cores", member_at(saves, "client.cores"));
    json_object_set(joined, "client", member_at(side_by_side, "client"));
    json_object_del(joined, "latency");
    struct report report = {joined, json_array(), .seconds = seconds};
    merge_latencies(&report, both);
    merge_series(&report, both, true);
    json_decref(report.summary);
    json_decref(side_by_side);
    json_decref(both);
}

json_t *merge_phases(json_t *saves, json_t *restores, const json_t *plan)
{
    bool restores_failed =
        !result_finished(restores) &&
        (result_finished(saves) || record_status(restores) > record_status(saves));
    json_t *joined = json_deep_copy(restores_failed ? restores : saves);
    json_object_set(joined, "name", member_at(restores, "name"));
    if (!result_finished(joined))
        return joined;
    result_absorb(joined, restores, "");
    join_figures(joined, saves, restores);
    json_object_set(member_at(joined, "setup"), "workload_hash",
                    member_at(plan, "setup.workload_hash"));
    json_object_set(member_at(joined, "setup.options"), "ai_mode",
                    member_at(plan, "setup.options.ai_mode"));
    report_number(member_at(joined, "plan"), "demand_read_bytes_per_second", NAN);
    report_number(member_at(joined, "plan"), "demand_iops", NAN);
    return joined;
}
