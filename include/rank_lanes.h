/*
 * A clone's ranks during one round. Each works in a lane, and lanes take turns. Where there are
 * more ranks than lanes, the rest wait, which bounds buffers and open files.
 */
#pragma once

#include "planner.h"
#include "rounds.h"

struct rank_lane {
    bool busy;
    unsigned in_flight;
    struct rank_record record;
};

struct rank_lanes {
    const struct job *job;
    unsigned clone;
    /* An array of structs that each start with a rank_lane. */
    void *lanes;
    size_t lane_bytes, count;
    void *context;
    /* PLAN_DONE ends the lane's rank, and is given only with nothing in flight. */
    enum plan_answer (*plan)(void *context, struct rank_lane *lane, bool first,
                             struct plan_turn *turn);
    struct rounds *rounds; /* gets the ranks' records, unless NULL */

    uint64_t next_rank; /* counted from the host's first */
    size_t turn;
};

/* How a job's ranks move data. */
struct lane_plan {
    uint64_t lanes; /* of one clone */
    uint64_t depth; /* of one lane */
    uint64_t request_bytes;
};

/*
 * For a job whose `needs.tasks` is set. `queue_depth` is the user's or 0. Without `queued`, the
 * page cache overlaps one file's requests by itself.
 */
struct lane_plan rank_lanes_plan(const struct job *job, uint64_t queue_depth, bool queued);

void rank_lanes_begin(struct rank_lanes *lanes);
enum plan_answer rank_lanes_next(struct rank_lanes *lanes, struct plan_turn *turn);

/* The lane whose operation this was. */
struct rank_lane *rank_lanes_complete(const struct op *op);
