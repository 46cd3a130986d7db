/* The tfrecord engine: accelerators that stream shards of records, as tf.data does. */
#pragma once

#include "shards.h"
#include "training.h"

enum { COUNTER_RECORDS_READ, COUNTER_SHARDS_OPENED };

struct streaming {
    struct training training;
    unsigned compression;
    uint64_t compressibility, shuffle_buffer;
    bool shuffle_files, index;
    const char *input;

    struct dataset dataset;
    struct shard_set train, valid;
    uint64_t lanes; /* shards that a data stream reads at once */
    uint64_t request_bytes;
};

struct planner *streamer_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault);
