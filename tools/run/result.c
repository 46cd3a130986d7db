/* Verdicts over jobs and over runs. */
#include "result.h"

#include "../values.h"
#include "record.h"

#include <string.h>

#define FORMAT_INTO(text, format)                                                                  \
    char text[8192];                                                                               \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(text, sizeof text, format, arguments);                                               \
    va_end(arguments)

static void lower_status(json_t *result, enum status status)
{
    if (status > record_status(result))
        report_text(result, "status", status_names[status]);
}

void result_lower(json_t *result, enum status status, const char *format, ...)
{
    FORMAT_INTO(reason, format);
    lower_status(result, status);
    append_once(json_object_get(result, "reasons"), json_text(reason));
}

void result_not_comparable(json_t *result, const char *format, ...)
{
    FORMAT_INTO(reason, format);
    json_object_set_new(result, "comparable", json_false());
    append_once(json_object_get(result, "reasons"), json_text(reason));
}

void result_fail(json_t *result, const char *kind, const char *format, ...)
{
    FORMAT_INTO(message, format);
    bool interrupted = strcmp(kind, "interrupted") == 0;
    json_array_clear(json_object_get(result, "reasons"));
    report_text(result, "status", status_names[interrupted ? STATUS_INCONCLUSIVE : STATUS_ERROR]);
    result_not_comparable(result, "%s", message);
    json_object_set_new(result, "complete", json_false());
    json_object_set_new(result, "error",
                        json_pack("{s:s, s:o}", "kind", kind, "message", json_text(message)));
}

void result_interrupt(json_t *result)
{
    json_object_set_new(result, "interrupted", json_true());
    if (result_finished(result))
        result_fail(result, "interrupted", "interrupted before the end");
}

void result_add_row(json_t *result, const char *label, const char *format, ...)
{
    FORMAT_INTO(text, format);
    json_array_append_new(json_object_get(result, "summary"),
                          json_pack("[o, o]", json_text(label), json_text(text)));
}

/* Storage's errors matter most, and an interruption may only be the echo of an error. */
static int error_rank(const json_t *result)
{
    return text_is(result, "error.kind", "io")      ? 3
           : text_is(result, "error.kind", "input") ? 2
                                                    : member_at(result, "error") != NULL;
}

void result_absorb(json_t *result, const json_t *other, const char *label)
{
    size_t index;
    json_t *reason;
    lower_status(result, record_status(other));
    if (!flag_at(other, "comparable"))
        json_object_set_new(result, "comparable", json_false());
    if (!flag_at(other, "complete"))
        json_object_set_new(result, "complete", json_false());
    if (flag_at(other, "interrupted"))
        json_object_set_new(result, "interrupted", json_true());
    if (error_rank(other) > error_rank(result))
        json_object_set(result, "error", member_at(other, "error"));
    json_array_foreach (json_object_get(other, "reasons"), index, reason) {
        if (!array_has(member_at(result, "reasons"), reason))
            append_once(json_object_get(result, "reasons"),
                        json_format("%s%s%s", label, *label ? ": " : "", text_of(reason)));
    }
}

json_t *result_of_records(const char *name, json_t *records)
{
    json_t *record,
        *result =
            json_pack("{s:i, s:s, s:s, s:o, s:s, s:b, s:[], s:b, s:b, s:b, s:[], s:o}", "schema",
                      RESULT_SCHEMA, "generator", "fio-ai", "version", FIO_AI_VERSION, "job",
                      json_text(name), "status", "pass", "comparable", true, "reasons", "complete",
                      true, "smoke", false, "interrupted", false, "summary", "jobs", records);
    size_t index;
    bool smoke = false, judged = false;
    json_array_foreach (records, index, record) {
        result_absorb(result, record, json_array_size(records) > 1 ? text_at(record, "name") : "");
        smoke |= flag_at(record, "smoke");
        judged |= !flag_at(record, "smoke") && record_status(record) != STATUS_PASS;
    }
    json_object_set_new(result, "smoke", json_boolean(smoke && !judged));
    return result;
}

json_t *result_jobs(const json_t *result)
{
    return json_object_get(result, "jobs");
}

json_t *result_job_named(const json_t *result, const char *name)
{
    size_t index;
    json_t *job;
    json_array_foreach (result_jobs(result), index, job) {
        if (text_is(job, "name", name))
            return job;
    }
    return NULL;
}

bool result_finished(const json_t *result)
{
    return flag_at(result, "complete") && record_status(result) != STATUS_ERROR;
}

int result_exit_status(const json_t *result)
{
    enum status status = record_status(result);
    if (flag_at(result, "interrupted"))
        return EXIT_INTERRUPTED;
    if (status == STATUS_ERROR)
        return text_is(result, "error.kind", "input") ? EXIT_INPUT : EXIT_IO;
    bool smoked = flag_at(result, "smoke") && result_finished(result);
    return status == STATUS_PASS || smoked ? EXIT_PASSED : EXIT_MISSED;
}
