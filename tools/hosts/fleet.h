/*
 * The hosts that a command drives: fio's servers, or the tasks of an MPI job, of which the first
 * runs the command and the others only run fio for it. A fleet is JSON, and a job carries it:
 *
 *   {"names": ["node1", "node2,8766"], "mpi": false, "timeout": 30.0}
 */
#pragma once

#include "../arguments.h"
#include "../run/launch.h"

#define FLEET_KEY "fleet"

/* Untimed work, and a request that storage has not answered, get so many timeouts. */
enum { FLEET_PATIENCE = 10, FLEET_HOSTS_MOST = 4096 };

/* Runs a command, on the hosts of --hosts or of the MPI job if there are any. */
int fleet_run_command(const struct command *command, struct arguments *arguments,
                      struct fault *fault);

static inline size_t fleet_size(const json_t *fleet)
{
    return json_array_size(json_object_get(fleet, "names"));
}

const char *fleet_name(const json_t *fleet, size_t host);

/*
 * Runs `jobs[n]` on host n, all at once, and fills `launches[n]`. When one host fails, the others
 * are interrupted. Returns whether a signal came.
 */
bool fleet_launch(const json_t *fleet, const json_t *jobs, const char *label,
                  struct launch *launches, struct fault *fault);

/* result_of_run, for a job that carries a fleet. */
json_t *result_of_fleet(const json_t *job, const char *label, struct fault *fault);
