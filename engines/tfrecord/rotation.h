/*
 * How far the lanes of one data stream have come, in shared memory, since they run on different
 * clones. A round takes one record from each lane. Rounds are counted through all passes.
 */
#pragma once

#include "crew.h"

#include <stdatomic.h>

struct lane_progress {
    _Atomic uint64_t rounds;  /* that it has parsed its records of */
    _Atomic uint64_t awaited; /* what it last asked of all lanes */
};

struct rotation {
    struct crew *crew;
    struct lane_progress *all, *own;
    uint64_t lanes;
};

/* Tells the crew if a lane was waiting for this. */
void rotation_reach(const struct rotation *rotation, uint64_t rounds);

/* Whether every lane has come so far. If not, the crew will be told when they have. */
bool rotation_has_reached(const struct rotation *rotation, uint64_t rounds);
