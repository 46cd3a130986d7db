#include "rank_lanes.h"

#include "numbers.h"

enum { LANES_MOST = 128, QUEUED_DEPTH = 8 };

struct lane_plan rank_lanes_plan(const struct job *job, uint64_t queue_depth, bool queued)
{
    uint64_t ranks = divide_up(job->options.accelerators, job_working_clones(job));
    uint64_t lanes = smaller(ranks, LANES_MOST);
    if (!queue_depth)
        queue_depth = queued ? smaller(QUEUED_DEPTH, LANES_MOST / lanes) : 1;
    return (struct lane_plan){lanes, queue_depth, job_stream_bytes(job, MIB)};
}

void rank_lanes_begin(struct rank_lanes *lanes)
{
    lanes->next_rank = lanes->clone;
}

/* Goes on to the next rank for as long as ranks end without an operation. */
static enum plan_answer plan_lane(struct rank_lanes *lanes, struct rank_lane *lane,
                                  struct plan_turn *turn)
{
    const struct job *job = lanes->job;
    while (lane->busy || lanes->next_rank < job->options.accelerators) {
        bool first = !lane->busy;
        if (first) {
            uint64_t rank = job->options.first_rank + lanes->next_rank;
            *lane = (struct rank_lane){true, 0, {rank, turn->now, .ended = turn->now}};
            lanes->next_rank += job->clones;
        }
        enum plan_answer answer = lanes->plan(lanes->context, lane, first, turn);
        if (answer != PLAN_DONE)
            return answer;
        lane->busy = false;
        if (lanes->rounds)
            rounds_add_rank(lanes->rounds, job, &lane->record);
    }
    return PLAN_DONE;
}

enum plan_answer rank_lanes_next(struct rank_lanes *lanes, struct plan_turn *turn)
{
    enum plan_answer all = PLAN_DONE;
    for (size_t asked = 0; asked < lanes->count; asked++) {
        struct rank_lane *lane = (void *)((char *)lanes->lanes + lanes->turn * lanes->lane_bytes);
        lanes->turn = lanes->turn + 1 < lanes->count ? lanes->turn + 1 : 0;
        enum plan_answer answer = plan_lane(lanes, lane, turn);
        if (answer == PLAN_ISSUE) {
            lane->in_flight++;
            turn->op->owner = lane;
            turn->op->rank = (unsigned)lane->record.rank;
        }
        if (answer == PLAN_ISSUE || answer == PLAN_FAILED)
            return answer;
        if (answer == PLAN_WAIT)
            all = PLAN_WAIT;
    }
    return all;
}

struct rank_lane *rank_lanes_complete(const struct op *op)
{
    struct rank_lane *lane = op->owner;
    lane->in_flight--;
    lane->record.ended = larger(lane->record.ended, op->finished);
    if (op->kind == OP_SYNC)
        lane->record.sync_time += op->finished - op->started;
    return lane;
}
