/* A clone's share of the lanes, as a planner. Lanes are dealt to clones in turn. */
#include "cache_share.h"
#include "lane.h"
#include "numbers.h"
#include "queue.h"

#include <stdlib.h>

struct streamer {
    struct planner planner;
    struct lane_pool pool;
    struct gate gate;
    uint64_t lane_count;
    struct lane lanes[];
};

static bool follow_gate(struct streamer *streamer, struct plan_turn *turn)
{
    struct lane_pool *pool = &streamer->pool;
    if (!timeline_refresh(pool->timeline, &streamer->gate, turn->now))
        return true;
    bool moved = pool->open_below != streamer->gate.open_below;
    pool->open_below = streamer->gate.open_below;
    for (uint64_t index = 0; index < streamer->lane_count; index++) {
        struct lane *lane = &streamer->lanes[index];
        if ((moved || lane->awaits_round) && !lane_advance(lane, pool, turn->now, turn->fault))
            return false;
    }
    return true;
}

/* Takes an operation's outcome, or with none inflates a slice. */
static bool work_on(struct lane_pool *pool, struct open_shard *shard, const struct op *op,
                    uint64_t now, struct fault *fault)
{
    struct shard_reader *reader = &shard->reader;
    uint64_t before = reader->counted_records;
    if (!(op ? shard_reader_complete(reader, op, fault) : shard_reader_inflate(reader, fault)))
        return false;
    pool->tally->counters[COUNTER_RECORDS_READ] += reader->counted_records - before;
    shard->busy = false;
    pool->busy_shards--;
    return lane_advance(shard->lane, pool, now, fault);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct streamer *streamer = (struct streamer *)planner;
    struct lane_pool *pool = &streamer->pool;
    if (!follow_gate(streamer, turn))
        return PLAN_FAILED;
    struct open_shard *shard = queue_pop(&pool->ready);
    if (!shard) {
        turn->wake_at = streamer->gate.changes_at;
        return streamer->gate.over && !pool->busy_shards ? PLAN_DONE : PLAN_WAIT;
    }
    if (shard->reader.stage == SHARD_INFLATE) {
        /* One slice, and then the loop looks for completions. */
        turn->wake_at = turn->now;
        return work_on(pool, shard, NULL, turn->now, turn->fault) ? PLAN_WAIT : PLAN_FAILED;
    }
    shard_reader_plan(&shard->reader, turn->op);
    turn->op->owner = shard;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    return work_on(&((struct streamer *)planner)->pool, op->owner, op, op->finished, fault);
}

static void destroy(struct planner *planner)
{
    struct streamer *streamer = (struct streamer *)planner;
    for (uint64_t index = 0; index < streamer->lane_count; index++)
        lane_release(&streamer->lanes[index]);
    free(streamer);
}

struct planner *streamer_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault)
{
    const struct streaming *streaming = job->workload;
    const struct training *training = &streaming->training;
    uint64_t lanes = training->streams * streaming->lanes;
    struct streamer *streamer =
        calloc(1, sizeof *streamer + divide_up(lanes, job->clones) * sizeof(struct lane));
    if (!streamer) {
        fail_memory(fault);
        return NULL;
    }
    uint64_t steps = smaller(training->schedule.epoch_steps, training->schedule.total_steps);
    uint64_t shards = steps * training->batch * training->streams /
                      (streaming->train.records / streaming->train.count);
    streamer->planner = (struct planner){.next = next, .complete = complete, .destroy = destroy};
    streamer->pool = (struct lane_pool){job, streaming, training_timeline(job), tally,
                                        .probe_stride = cache_probe_stride(shards)};
    for (uint64_t number = clone; number < lanes; number += job->clones) {
        if (!lane_init(&streamer->lanes[streamer->lane_count++], &streamer->pool, number)) {
            destroy(&streamer->planner);
            fail_memory(fault);
            return NULL;
        }
    }
    return &streamer->planner;
}
