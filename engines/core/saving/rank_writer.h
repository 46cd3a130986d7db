/* One rank writes its shards, one after another, and makes each durable. */
#pragma once

#include "saving.h"

enum write_stage {
    WRITER_FIND,
    WRITER_OPEN,
    WRITER_ALLOCATE,
    WRITER_WRITE,
    WRITER_TRUNCATE,
    WRITER_SYNC,
    WRITER_CLOSE,
};

struct rank_writer {
    struct rank_lane lane;
    enum write_stage stage;
    struct state_shard shard;
    struct shard_image image;
    int file;
    uint64_t offset;
    char path[PATH_MAX];
};

/* What all of a clone's writers work on. */
struct write_order {
    const struct saving *saving;
    const struct job *job;
    struct commit commit;
};

/* For rank_lanes, with a write_order as the context. */
enum plan_answer rank_writer_plan(void *context, struct rank_lane *lane, bool first,
                                  struct plan_turn *turn);
void rank_writer_complete(const struct op *op);
