/* A result from the records of a plain fio run. */
#include "commands.h"

#include "../output/output.h"
#include "../run/launch.h"
#include "../run/result.h"
#include "../values.h"
#include "storage.h"

#include <string.h>

/* A record's file name ends in -<UTC time of its set-up>-<nonce>.json. */
static const char *stamp_of(const json_t *record)
{
    const char *name = text_at(record, RECORD_FILE_KEY);
    size_t length = strlen("20240101T000000Z-00000000.json");
    return strlen(name) > length ? name + strlen(name) - length : "";
}

static bool is_newer(const json_t *record, const json_t *other)
{
    int order = strncmp(stamp_of(record), stamp_of(other), strlen("20240101T000000Z"));
    double lead = number_at(record, "started_at") - number_at(other, "started_at");
    return order > 0 || (order == 0 && lead > 0);
}

static bool same_at(const json_t *record, const json_t *other, const char *key)
{
    return json_equal(member_at(record, key), member_at(other, key));
}

/* By a later fio on its host. In a container, that fio may have had the same process id. */
static bool is_superseded(const json_t *record, const json_t *records)
{
    size_t index;
    json_t *other;
    json_array_foreach (records, index, other) {
        if (same_at(record, other, "host") && is_newer(other, record) &&
            (!same_at(record, other, "fio_process") || same_at(record, other, "section")))
            return true;
    }
    return false;
}

static json_t *last_run_of(json_t *records)
{
    size_t index;
    json_t *record, *last = json_array();
    for (index = json_array_size(records); index-- > 0;) {
        record = json_array_get(records, index);
        if (text_is(record, "stage", "planned") || text_is(record, "stage", "prepared"))
            json_array_remove(records, index);
    }
    json_array_foreach (records, index, record) {
        size_t place = 0;
        while (number_at(json_array_get(last, place), "section") <= number_at(record, "section"))
            place++;
        if (!is_superseded(record, records))
            json_array_insert(last, place, record);
    }
    return last;
}

static json_t *result_of_last_run(json_t *records)
{
    size_t index;
    json_t *record, *last = last_run_of(records), *first = json_array_get(last, 0);
    json_t *result = result_of_records(text_at(first, "name"), last);
    json_array_foreach (last, index, record) {
        json_object_del(record, RECORD_FILE_KEY);
        if (!same_at(record, first, "host"))
            result_not_comparable(result, "the records are from several hosts, and are not merged");
    }
    if (json_array_size(records) > json_array_size(last))
        result_add_row(result, "records", "%zu from earlier runs are left out",
                       json_array_size(records) - json_array_size(last));
    return result;
}

int command_report(const struct arguments *arguments, struct fault *fault)
{
    json_t *records = json_array();
    for (size_t index = 0; index < arguments->operand_count && !fault->kind; index++) {
        if (!storage_exists(arguments->operands[index]))
            fail_input(fault, "%s: %s", arguments->operands[index], strerror(errno));
        else
            records_read(records, arguments->operands[index], fault);
    }
    json_t *result = result_of_last_run(records);
    if (!json_array_size(result_jobs(result)))
        fail_input(fault, "%s holds no record of a run: run fio with ai_results=FOLDER",
                   arguments->operands[0]);
    struct output output = {0};
    json_t *job = json_pack("{s:O}", "name", member_at(result, "job"));
    if (!fault->kind)
        output_open(&output, arguments, job, fault);
    int status = output_publish(&output, result, job, fault);
    json_decref(job);
    json_decref(result);
    json_decref(records);
    return status;
}
