/*
 * A mover reads or writes one whole file of generated content, with several requests in flight.
 * A planner owns a pool of them, says which file each moves, and passes their operations through.
 */
#pragma once

#include "content.h"
#include "job.h"

/* What to do with the file. The caller puts its name in the mover's `path`. */
struct move {
    bool writes;
    bool creates; /* the file is new, not overwritten in place */
    bool syncs;   /* also implied where reads evict, which leaves dirty pages */
    uint64_t bytes;
    const struct content *content; /* NULL for a read whose bytes are not known */
    uint64_t stream;
    const uint8_t *head; /* the file's first bytes, in place of content; must outlast the move */
    size_t head_bytes;
    unsigned rank;
};

enum mover_stage {
    MOVER_IDLE,
    MOVER_OPEN,
    MOVER_ALLOCATE,
    MOVER_EVICT,
    MOVER_PROBE,
    MOVER_TRANSFER,
    MOVER_TRUNCATE,
    MOVER_SYNC,
    MOVER_CLOSE,
};

struct mover {
    char *path; /* FILE_NAME_ROOM bytes longer than the pool's folder */
    enum mover_stage stage;
    uint64_t started; /* of its first operation */

    struct move move;
    int handle;
    uint64_t position, in_flight;
    bool probes, queued;
    struct mover *next;
};

/* An engine's first tally counters, which the pool keeps. */
enum { MOVER_PROBED_BYTES, MOVER_CACHED_BYTES, MOVER_VERIFIED_BYTES, MOVER_COUNTERS };
#define MOVER_COUNTER_NAMES "probed_bytes", "probed_cached_bytes", "verified_bytes"

struct mover_pool {
    /* The caller's. */
    const struct job *job;
    uint64_t *counters;
    uint64_t count, request_bytes, depth, probe_stride;

    struct mover *movers;
    char *paths;
    struct mover *first, *last; /* those with an operation to issue */
    uint64_t reads_begun;
};

/* The requests that one mover keeps in flight at most, for `job_needs`. */
uint64_t mover_depth(uint64_t file_bytes, uint64_t request_bytes, uint64_t depth);

bool mover_pool_init(struct mover_pool *pool, const char *folder, struct fault *fault);
void mover_pool_release(struct mover_pool *pool);

void mover_begin(struct mover_pool *pool, struct mover *mover, const struct move *move);

/* Fills in the next operation, with its mover as the owner. False if there is none for now. */
bool mover_pool_plan(struct mover_pool *pool, struct op *op);

/* After a file's last operation, its mover is idle again. */
bool mover_pool_complete(struct mover_pool *pool, const struct op *op, struct fault *fault);
