/*
 * The other hosts of a job section. Hosts meet through small files in the directory that they
 * share, or under MPI through the fio-ai command, which is quick enough for every step.
 *
 * A job on one host has NULL peers. Peers live in shared memory made before fio forks.
 */
#pragma once

#include "fault.h"
#include "standing.h"

struct job;
struct peers;

/* Checks the options about hosts, and waits for the others if there are any. */
bool peers_open(struct job *job, struct fault *fault);
void peers_close(struct peers *peers);

/* Whether training steps wait for the other hosts. */
bool peers_in_lock_step(const struct job *job);

/*
 * Blocks until all hosts have made as many calls, and raises `value`, which may be NULL, to the
 * largest of theirs. For one thread, and not while the liaison runs. On one host it does nothing.
 */
bool peers_meet(const struct job *job, enum meeting kind, uint64_t *value, struct fault *fault);

/* The liaison is a thread in one clone. It does the talking, and announces news to the crew. */
bool peers_start_liaison(struct peers *peers, struct fault *fault);
void peers_stop_liaison(struct peers *peers);

/* When the liaison began an exchange that storage has not answered yet; else NEVER. */
uint64_t peers_busy_since(const struct peers *peers);

/* Neither of these blocks, so planners may call them. Counts only rise. */
void peers_arrive(struct peers *peers, enum meeting kind, uint64_t count, uint64_t value);

struct passage {
    uint64_t count, value;
    uint64_t at; /* when this host learnt of it */
};

struct passage peers_passed(const struct peers *peers, enum meeting kind);

/* Tells the others that this host has failed, so that they do not wait for it. */
void peers_abandon(struct peers *peers);
