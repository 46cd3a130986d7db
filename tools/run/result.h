/* A result: what result.json holds. docs/result.schema.json describes it. */
#pragma once

#include "fault.h"
#include "report.h"

#define RESULT_SCHEMA 1
#define RESULT_FILE_NAME "result.json"

enum { EXIT_PASSED, EXIT_MISSED, EXIT_INPUT, EXIT_IO, EXIT_INTERRUPTED = 130 };

/* Runs a job once. Its "fio" holds fio's own output, which is stored apart. NULL on a fault. */
json_t *result_of_run(const json_t *job, const char *label, struct fault *fault);

/* The same, but only as far as the plans of the sections that use the suite's engines. */
json_t *result_of_plan(const json_t *job, struct fault *fault);

/* Their parts: a section that only plans, the result of a run of fio, and what was changed in a
 * shipped job. */
struct launch;
void section_only_plans(json_t *section);
json_t *result_of_launch(const json_t *job, const struct launch *launch);
void result_note_changes(json_t *result, const json_t *job);

/* A signal ended the command. */
void result_interrupt(json_t *result);

/* The verdict over some records, which it takes. */
json_t *result_of_records(const char *name, json_t *records);

/* These take a result or one of its jobs. */
void result_lower(json_t *result, enum status status, const char *format, ...) PRINTF_LIKE(3);
/* `kind` is an error's. The message takes the place of all reasons. */
void result_fail(json_t *result, const char *kind, const char *format, ...) PRINTF_LIKE(3);
void result_not_comparable(json_t *result, const char *format, ...) PRINTF_LIKE(2);
void result_add_row(json_t *result, const char *label, const char *format, ...) PRINTF_LIKE(3);

/* Makes a result no better than another that it rests on, whose reasons it adds after `label`. */
void result_absorb(json_t *result, const json_t *other, const char *label);

json_t *result_jobs(const json_t *result);
json_t *result_job_named(const json_t *result, const char *name);

/* It ran to its end without an error, whatever the verdict. */
bool result_finished(const json_t *result);

int result_exit_status(const json_t *result);

/* The entry for a section of one of fio's own engines, from its statistics. */
void stock_describe(json_t *entry, const json_t *section, const json_t *statistics);
