/*
 * A planner is a workload as a state machine. It is told the time and what completed, and says what
 * comes next. It makes no system call and sees no fio type, so a fake clock can test it exactly.
 *
 * All calls come from one thread. Each should take well under a millisecond: until it returns,
 * completions go unnoticed and look like storage latency.
 */
#pragma once

#include "fault.h"
#include "op.h"

enum plan_answer {
    PLAN_ISSUE,  /* `op` is filled in */
    PLAN_WAIT,   /* ask again after a completion, after news from the crew, or at `wake_at` */
    PLAN_DONE,   /* nothing more will be issued */
    PLAN_FAILED, /* with the turn's fault set */
};

struct plan_turn {
    uint64_t now;
    struct op *op;    /* zeroed, with a buffer that a write's bytes go into */
    uint64_t wake_at; /* starts as NEVER */
    struct fault *fault;
};

/* The first member of a workload's state, which `destroy` frees. */
struct planner {
    enum plan_answer (*next)(struct planner *planner, struct plan_turn *turn);
    /* Sees only successes and tolerated errors. A write is whole; a read has what it `needed`. */
    bool (*complete)(struct planner *planner, const struct op *op, struct fault *fault);
    /* Optional. The ramp is over: forget what was measured outside the tally. */
    void (*restart)(struct planner *planner, uint64_t now);
    /* Optional. The run ended at `now`, perhaps early, and nothing is in flight. */
    void (*finish)(struct planner *planner, uint64_t now);
    /* Files that are still open are closed by the loop. */
    void (*destroy)(struct planner *planner);
};
