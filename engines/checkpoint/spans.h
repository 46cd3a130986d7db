/* The bytes of one file that a rank wants, and the fewest reads that fetch them. */
#pragma once

#include "sharding.h"

/* From `start` to before `end`, the offsets x for which (x + phase) % period < run. */
struct span {
    uint64_t start, end, phase, period, run;
};

static inline struct span span_whole(uint64_t start, uint64_t end)
{
    return (struct span){start, end, 0, 1, 1};
}

/* What `wanted` shares with `stored`, a piece of the same tensor that starts at `offset`. */
struct span span_between(const struct piece *stored, uint64_t offset, const struct piece *wanted);

uint64_t span_bytes(const struct span *span);

/* In the file's order, without overlap. */
struct spans {
    struct span *all;
    size_t count, room;
    bool out_of_memory;
    uint64_t bytes;

    size_t current;
    uint64_t position; /* every wanted byte below it has been asked for */
};

void spans_clear(struct spans *spans);

/* Leaves out an empty one. */
void spans_add(struct spans *spans, struct span span);

struct read_rules {
    uint64_t request_bytes, alignment;
    uint64_t gap; /* the most unwanted bytes that are read to save a request */
};

struct span_read {
    uint64_t offset, length; /* aligned, so it may pass the end of the file */
    uint64_t wanted;
};

bool spans_are_read(struct spans *spans);

/* Only while they are not. */
struct span_read spans_next_read(struct spans *spans, const struct read_rules *rules);
