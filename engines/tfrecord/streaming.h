/* The tfrecord engine: accelerators that stream shards of records, as tf.data does. */
#pragma once

#include "shards.h"
#include "training.h"

enum { COUNTER_RECORDS_READ, COUNTER_SHARDS_OPENED };

/* The one being read, and the two that tf.data opens early. */
enum { SHARDS_PER_LANE_MOST = 3 };

struct streaming {
    struct training training;
    struct packing packing;
    uint64_t shuffle_buffer;
    bool shuffle_files, index;
    const char *input;

    struct dataset dataset;
    struct shard_set train, valid;
    uint64_t lanes; /* shards that a data stream interleaves */
    uint64_t shards_per_lane;
    uint64_t request_bytes;
};

struct planner *streamer_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault);
