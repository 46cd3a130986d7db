/* One rank reads its bytes, one file after another: the header, and then its spans. */
#pragma once

#include "source.h"

enum read_stage {
    READING_FIND,
    READING_OPEN,
    READING_EVICT,
    READING_PROBE,
    READING_HEADER,
    READING_DATA,
    READING_CLOSE,
};

struct rank_reader {
    struct rank_lane lane;
    enum read_stage stage;
    uint64_t cursor, bytes_asked;
    struct visit visit;
    int file;
    uint8_t *header;
    uint64_t header_read;
};

/* What all of a clone's readers work on. */
struct read_order {
    const struct job *job;
    struct source *source;
    struct tally *tally;
    struct read_rules rules;
    bool evicts_only; /* a pass of its own, so that eviction is not timed */
};

/* For rank_lanes, with a read_order as the context. */
enum plan_answer rank_reader_plan(void *context, struct rank_lane *lane, bool first,
                                  struct plan_turn *turn);
bool rank_reader_complete(const struct read_order *order, const struct op *op, struct fault *fault);
void rank_reader_release(struct rank_reader *reader);
