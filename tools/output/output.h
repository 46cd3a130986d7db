/* The output folder, and the forms that a result takes. */
#pragma once

#include "fault.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

struct output_file {
    const char *name; /* NULL ends a list */
    void (*write)(FILE *out, const json_t *result);
};

/*
 * Makes the folder `asked`, or a new one under ./fio-ai-results. An earlier result there gives way
 * to one that says that the run never ended; anything else in the way is refused.
 */
bool output_open(char folder[PATH_MAX], const char *asked, const json_t *job, struct fault *fault);

/* Writes the result and its reports, prints its summary, and returns its exit status. */
int output_publish(const char *folder, json_t *result, const json_t *job, struct fault *fault);

void print_record(const json_t *record);
void print_result(const json_t *result);

/* "PASS", "smoke run worked", ... for a result or one of its jobs. */
const char *verdict_of(const json_t *result);
