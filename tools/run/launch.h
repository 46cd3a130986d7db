/* Running a job in fio. Every command that runs one comes through `launch_job`. */
#pragma once

#include "fault.h"

#include <jansson.h>

struct launch {
    json_t *records;  /* one for each section that reached its engine */
    json_t *fio;      /* fio's JSON output; NULL if it printed none */
    json_t *messages; /* the first lines of fio's standard error */
    int wait_status;
    bool interrupted;
};

/*
 * Runs a job of job_file.h once. A failed run is not a fault. Progress is shown after `label`, and
 * fio's messages as they come; a NULL label shows neither.
 */
bool launch_job(const json_t *job, const char *label, struct launch *launch, struct fault *fault);
void launch_release(struct launch *launch);

/* Adds the records in a folder, or the one in a file, each with its file's name under this key. */
#define RECORD_FILE_KEY "file"
bool records_read(json_t *records, const char *path, struct fault *fault);
