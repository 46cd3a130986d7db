/* The output folder, and the forms that a result takes. */
#pragma once

#include "../arguments.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

struct output {
    char folder[PATH_MAX];
    json_t *described; /* what --describe adds to "system" */
};

/*
 * Makes the folder --out, or a new one under ./fio-ai-results. An earlier result there gives way to
 * one that says that the run never ended; anything else in the way is refused. A job with a name
 * and no sections stands for a run that happened elsewhere.
 */
bool output_open(struct output *output, const struct arguments *arguments, const json_t *job,
                 struct fault *fault);

/*
 * Unless there was a fault: completes the result, writes it and its reports, and prints its
 * summary. Releases the output, and returns the exit status.
 */
int output_publish(struct output *output, json_t *result, const json_t *job, struct fault *fault);

void write_html(FILE *out, const json_t *result);
void write_junit(FILE *out, const json_t *result);
void write_csv(FILE *out, const json_t *result);
void write_markdown(FILE *out, const json_t *result);

void print_record(const json_t *record);
void print_result(const json_t *result);
