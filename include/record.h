/* The JSON record of one job section on one host. docs/results.md describes its keys. */
#pragma once

#include "job.h"
#include "report.h"

#define RECORD_SCHEMA 1
#define JSON_STYLE (JSON_INDENT(2) | JSON_REAL_PRECISION(12))

enum record_stage {
    RECORD_PENDING,  /* stands in until the run ends, so that a crash leaves an error */
    RECORD_PLANNED,  /* ai_plan */
    RECORD_PREPARED, /* create_only */
    RECORD_REFUSED,  /* failed before any timed I/O */
    RECORD_FINAL,
};

/* `fault` may be NULL. */
json_t *record_build(const struct job *job, enum record_stage stage, const struct fault *fault);

/* Writes it to ai_results and to the fio-ai command's folder, where those are set. */
bool record_store(const struct job *job, const json_t *record, struct fault *fault);

enum status record_status(const json_t *record);
/* "PASS", "smoke run worked", ... */
const char *record_verdict(const json_t *record);

/* The record as lines for a person, for the caller to free. */
char *record_summary(const json_t *record);
