/*
 * Which records of a pass come through one lane. Shards are dealt in turn into hands, one for each
 * data stream. As in tf.data's interleave, a stream takes records from its lanes in strict
 * rotation, and a lane that finishes a shard gets the next of the hand.
 *
 * The record counts are known, so each lane works this out alone, on whichever core it runs.
 */
#pragma once

#include "shards.h"

struct interleave {
    const struct shard_set *set;
    uint64_t lanes, lane;
    uint64_t *totals, *dealt;      /* records by lane: of the whole pass, and so far */
    uint64_t first, stride, count; /* the hand's shards */
    uint64_t order;                /* 0 keeps them in order */
    uint64_t next, full_rounds;
};

bool interleave_init(struct interleave *interleave, uint64_t lanes, uint64_t lane);
void interleave_release(struct interleave *interleave);

/* An `order` other than 0 shuffles the hands among the streams, and the shards in each hand. */
void interleave_begin(struct interleave *interleave, const struct shard_set *set, uint64_t streams,
                      uint64_t stream, uint64_t order);

/* How many of the stream's first `records` are this lane's. */
uint64_t interleave_share(const struct interleave *interleave, uint64_t records);

/* The lane's next shard. Only while it has records left. */
uint64_t interleave_next_shard(struct interleave *interleave);
