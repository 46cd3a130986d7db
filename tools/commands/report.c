/* A result from the records of a plain fio run. */
#include "commands.h"

#include "../hosts/merge.h"
#include "../output/output.h"
#include "../run/launch.h"
#include "../run/result.h"
#include "../values.h"
#include "storage.h"

#include <stdlib.h>
#include <string.h>

#define MEETING_KEY "setup.options.ai_meeting"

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

/* Host names can repeat. */
static bool same_host(const json_t *record, const json_t *other)
{
    return same_at(record, other, "host") &&
           (same_at(record, other, "setup.options.ai_host") || !member_at(record, "setup") ||
            !member_at(other, "setup"));
}

/* By a later fio on its host. In a container, that fio may have had the same process id. */
static bool is_superseded(const json_t *record, const json_t *records)
{
    size_t index;
    json_t *other;
    json_array_foreach (records, index, other) {
        if (same_host(record, other) && is_newer(other, record) &&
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

static double option_of(const json_t *record, const char *name)
{
    return strtod(text_at(member_at(record, "setup.options"), name), NULL);
}

/* Takes the records of the hosts that met for one section out of `left`, and merges them. */
static json_t *take_meeting(json_t *left)
{
    json_t *hosts = json_array(), *first = json_incref(json_array_get(left, 0));
    for (size_t index = json_array_size(left); index-- > 0;) {
        json_t *record = json_array_get(left, index);
        if (!same_at(record, first, "name") || !same_at(record, first, MEETING_KEY))
            continue;
        size_t place = 0;
        while (place < json_array_size(hosts) &&
               option_of(json_array_get(hosts, place), "ai_host") < option_of(record, "ai_host"))
            place++;
        json_array_insert(hosts, place, record);
        json_array_remove(left, index);
    }
    json_decref(first);
    size_t present = 0, expected = (size_t)option_of(json_array_get(hosts, 0), "ai_hosts");
    while (present < json_array_size(hosts) &&
           option_of(json_array_get(hosts, present), "ai_host") == (double)present)
        present++;
    return present < expected ? merge_without(hosts, present) : merge_hosts(hosts);
}

static json_t *entries_of(const json_t *records)
{
    json_t *record, *entries = json_array(), *left = json_copy((json_t *)records);
    while ((record = json_array_get(left, 0))) {
        if (member_at(record, MEETING_KEY)) {
            json_array_append_new(entries, take_meeting(left));
        } else {
            json_array_append(entries, record);
            json_array_remove(left, 0);
        }
    }
    json_decref(left);
    return entries;
}

static json_t *result_of_last_run(json_t *records)
{
    size_t index;
    json_t *record, *last = last_run_of(records), *first = json_array_get(last, 0);
    json_t *result = result_of_records(text_at(first, "name"), entries_of(last));
    json_array_foreach (last, index, record) {
        json_object_del(record, RECORD_FILE_KEY);
        if (!same_host(record, first) && !member_at(record, MEETING_KEY))
            result_not_comparable(result, "the records are from several hosts that did not start "
                                          "together, and are not merged: set ai_meeting");
    }
    if (json_array_size(records) > json_array_size(last))
        result_add_row(result, "records", "%zu from earlier runs are left out",
                       json_array_size(records) - json_array_size(last));
    json_decref(last);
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
