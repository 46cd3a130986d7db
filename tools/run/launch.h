/* Running a job in fio. On one host, every command comes through `launch_job`. */
#pragma once

#include "fault.h"

#include <jansson.h>

struct launch {
    json_t *records;  /* one for each section that reached its engine */
    json_t *fio;      /* fio's JSON output; NULL if it printed none */
    json_t *messages; /* the first lines of fio's standard error */
    json_t *failure;  /* why a remote host did not report, if that is known */
    int wait_status;
    bool interrupted;
};

/*
 * Runs a job of job_file.h once. A failed run is not a fault. Progress is shown after `label`, and
 * fio's messages as they come; a NULL label shows neither.
 */
bool launch_job(const json_t *job, const char *label, struct launch *launch, struct fault *fault);
void launch_release(struct launch *launch);

/* Sets the variable by which fio finds this command's engines. */
void add_library_path(json_t *environment);

/* fio's JSON within its output, which may be NULL and is changed. A client's is like a local one.
 */
json_t *fio_output_parse(char *text);

/* Adds the records in a folder, or the one in a file, each with its file's name under this key. */
#define RECORD_FILE_KEY "file"
bool records_read(json_t *records, const char *path, struct fault *fault);
