/*
 * A lane is one of the places in a data stream's rotation. It delivers its part of each batch once
 * it has parsed its records up to the end of the shuffle buffer, so one slow shard holds up the
 * batch. As in tf.data, it opens its next shards early and reads their first few records.
 */
#pragma once

#include "interleave.h"
#include "rotation.h"
#include "shard_reader.h"
#include "streaming.h"

struct open_shard {
    struct shard_reader reader;
    struct lane *lane;
    uint64_t first_record; /* among the lane's */
    bool busy;             /* queued, or with an operation in flight */
    struct open_shard *next;
};

struct lane {
    struct interleave interleave;
    struct rotation rotation;
    bool awaits_round; /* which its stream's other lanes have not finished */
    uint64_t stream;   /* among all hosts' */
    uint64_t step;     /* the next to deliver */

    /* Of the pass. */
    bool in_pass, evicts;
    uint64_t first_step, end_step, batch, spacing;
    uint64_t first_round, end_round;
    uint64_t shards_ended, shards_begun, records_begun;
    struct load parsed; /* in order, and not yet delivered */
    /* Records: so far, for `step`, as far as the gate is open, and in all. */
    uint64_t delivered, needed, wanted, goal;
    uint64_t passed;       /* of `wanted`, those in whole rounds */
    uint64_t wanted_below; /* the step that `wanted` was worked out for */
    struct open_shard shards[SHARDS_PER_LANE_MOST];
};

/* What a clone's lanes share. */
struct lane_pool {
    const struct job *job;
    const struct streaming *streaming;
    struct timeline *timeline;
    struct tally *tally;
    uint64_t open_below; /* the gate's */
    struct {
        struct open_shard *first, *last;
    } ready;
    uint64_t busy_shards;
    uint64_t probe_stride, shards_begun;
};

/* `number` counts this host's lanes. False if out of memory. */
bool lane_init(struct lane *lane, const struct lane_pool *pool, uint64_t number);
void lane_release(struct lane *lane);

/*
 * After the gate has moved, one of its shards has stopped being busy, or there is news while it
 * awaits a round: delivers what the lane has, and queues the shards that have work to do.
 */
bool lane_advance(struct lane *lane, struct lane_pool *pool, uint64_t now, struct fault *fault);
