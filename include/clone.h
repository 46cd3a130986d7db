/* One clone's share of a prepared job: its planner and loop, from the start line to the record. */
#pragma once

#include "engine.h"
#include "loop.h"

/* A loop or a machine this busy may have held the result back. */
#define SATURATED 0.9

/* What the clones add up as they end. */
struct job_totals {
    struct io_stats io;
    struct tally tally;
    uint64_t began, ended;
    uint64_t cpu_time;
    uint64_t busiest_time; /* that the busiest clone's loop was on a core, or waiting for one */
};

struct clone;

struct clone *clone_start(const struct job *job, unsigned index,
                          void (*on_transfer)(void *context, const struct op *op), void *context,
                          struct fault *fault);
struct loop *clone_loop(struct clone *clone);

/* The crew's timed window has opened. */
void clone_begin(struct clone *clone);

/* The ramp is over: measuring starts afresh. */
void clone_restart(struct clone *clone);

/* Drains, adds the clone's measurements to the totals, and frees it. */
void clone_end(struct clone *clone);
