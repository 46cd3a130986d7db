/* What the command adds to a run's records. */
#pragma once

#include "fault.h"

#include <jansson.h>

/* The machine, and the storage under a job's directories. */
json_t *system_describe(const json_t *job);

/* Adds the text of a --describe file, unless `path` is NULL. */
bool system_add_description(json_t *system, const char *path, struct fault *fault);

/* Adds "limit" to each job that missed its target. */
void diagnose(json_t *result);

/* One run, or with `count` a warm-up and that many. */
json_t *result_of_repeats(const json_t *job, unsigned count, const char *label,
                          struct fault *fault);

/* A job's metric: its mean if the job was repeated. */
double metric_of(const json_t *job, const char *metric);

/* (highest - lowest) / mean in percent; 0 for a single run. */
double spread_of(const json_t *job, const char *metric);

/* By how many percent `value` is worse than `base`, for an entry of "headline". */
double percent_worse(const json_t *headline, double base, double value);

bool isolation_check(const json_t *job, struct fault *fault);

/* Runs each section alone, and adds "isolation" to its entry in the result of them all. */
bool isolation_add(json_t *result, const json_t *job, unsigned repeats, struct fault *fault);
