/* From one job to a job for each host. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * Jobs that run nothing. The first host plans the whole job; all say what they are, and show that
 * they see one directory.
 */
json_t *deal_survey(const json_t *job);

/* The jobs to run, given the first host's plans and the memory of the first n + 1 hosts at n. */
json_t *deal_job(const json_t *job, const json_t *plans, const json_t *memory);

/* A section that saves and then restores becomes two. The first has this after its name. */
#define SAVES_SUFFIX " (saves)"
