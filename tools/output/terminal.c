#include "output.h"

#include "../run/result.h"
#include "../values.h"
#include "record.h"

#include <stdlib.h>

void print_record(const json_t *record)
{
    char *summary = record_summary(record);
    if (summary)
        print_plain(stdout, "%s", summary);
    free(summary);
}

static bool is_reason_of_a_job(const json_t *result, const json_t *reason)
{
    size_t index, at;
    json_t *job, *known;
    json_array_foreach (result_jobs(result), index, job) {
        json_array_foreach (json_object_get(job, "reasons"), at, known) {
            json_t *named = json_format("%s: %s", text_at(job, "name"), text_of(known));
            bool same = json_equal(known, reason) || json_equal(named, reason);
            json_decref(named);
            if (same)
                return true;
        }
    }
    return false;
}

void print_result(const json_t *result)
{
    size_t index;
    json_t *item, *whole = json_copy((json_t *)result), *reasons = json_array();
    json_array_foreach (result_jobs(result), index, item)
        print_record(item);
    json_array_foreach (json_object_get(result, "reasons"), index, item) {
        if (!is_reason_of_a_job(result, item))
            json_array_append(reasons, item);
    }
    json_object_set_new(whole, "reasons", reasons);
    json_object_set(whole, "name", json_object_get(result, "job"));
    report_text(whole, "engine", "in all");
    if (json_array_size(result_jobs(result)) > 1 || json_array_size(reasons) ||
        json_array_size(json_object_get(result, "summary")))
        print_record(whole);
    json_decref(whole);
}
