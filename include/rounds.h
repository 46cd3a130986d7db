/*
 * A round is one save or one restore by all of a host's ranks, from one barrier to another. Rounds
 * live in a job's shared memory, and their functions take the crew's lock.
 */
#pragma once

#include "job.h"
#include "report.h"
#include "standing.h"

/* Later rounds and ranks count in the totals only. */
enum { ROUNDS_LISTED = 100, ROUND_RANKS_LISTED = 32 };

struct rank_record {
    uint64_t rank;
    uint64_t started, ended, sync_time;
    uint64_t bytes, files;
};

struct round {
    uint64_t number;
    uint64_t started, ended, stall, delete_time;
    uint64_t bytes, files, sync_time; /* the last is the longest of any rank */
    bool incremental;
    struct rank_record slowest, ranks[ROUND_RANKS_LISTED];
};

struct rounds {
    unsigned arrived;
    uint64_t latest_arrival, opened_at;
    _Atomic uint64_t barriers_opened;
    uint64_t meetings; /* with other hosts, that this one has come to */

    uint64_t measured_from;
    uint64_t carried_time; /* that a round which began before then went on for */
    struct round current;
    uint64_t count, bytes, time, stall, sync_time, delete_time, longest_time;
    struct round last, listed[ROUNDS_LISTED];
};

/* A clone's place at the barrier. It starts as all zero. */
struct barrier_ticket {
    uint64_t barriers_reached;
    bool waiting;
    uint64_t opened_at; /* when the last clone arrived, or this host learnt that all hosts had */

    /* Only from rounds_barrier_of_hosts. */
    uint64_t meetings, met_at;
    uint64_t slowest_at; /* the slowest host's arrival, without the time that the news took */
    bool meeting;
};

/*
 * The only point at which ranks wait for each other. The first call arrives; each call says
 * whether all have. The crew's news tells when to ask again.
 */
bool rounds_barrier(struct rounds *rounds, const struct job *job, struct barrier_ticket *ticket,
                    uint64_t now);

/* The same for the ranks of all hosts, at the start and at the end of a round. */
bool rounds_barrier_of_hosts(struct rounds *rounds, const struct job *job, enum meeting kind,
                             struct barrier_ticket *ticket, uint64_t now);

void rounds_add_rank(struct rounds *rounds, const struct job *job, const struct rank_record *rank);

/* By one clone, after the closing barrier. `times` gives what the ranks' records do not. */
void rounds_close(struct rounds *rounds, const struct job *job, const struct round *times);
void rounds_add_delete(struct rounds *rounds, const struct job *job, uint64_t number,
                       uint64_t time);

/* The ramp is over: only rounds that start from now on count. The first call decides. */
void rounds_restart(struct rounds *rounds, const struct job *job, uint64_t now);

/* How long the round that the run's end cut short had lasted; 0 if there was none. */
uint64_t rounds_unfinished_time(const struct rounds *rounds, const struct job *job);
/* All of the measurement that was no pause: also deletes, and rounds that count only in part. */
uint64_t rounds_working_time(const struct rounds *rounds, const struct job *job);

/* How rounds appear in a record: `list` is their array, and other keys start with `verb`. */
struct round_names {
    const char *list, *verb;
    bool saves;
};

void rounds_report(const struct rounds *rounds, const struct job *job,
                   const struct round_names *names, struct report *report);
double rounds_rate_per_accelerator(const struct rounds *rounds, const struct job *job);
