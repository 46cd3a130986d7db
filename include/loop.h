/*
 * The loop joins one planner to one transport. It lends buffers, applies the rate cap, retries
 * interrupted and short transfers, counts, and turns failed operations into faults.
 *
 * Reads and writes wait to be issued by the caller, so that fio can account for each one. All other
 * operations go out by themselves.
 */
#pragma once

#include "crew.h"
#include "histogram.h"
#include "planner.h"
#include "series.h"
#include "transport.h"

struct io_stats {
    uint64_t bytes[2]; /* by OP_READ and OP_WRITE */
    uint64_t began;    /* what the series count from */
    uint64_t stopped;  /* from then on it only waited for what was in flight */
    struct series bytes_over_time[2];
    struct histogram latency[OP_KINDS];
    struct histogram lag; /* how long a completion or a due timer may have gone unnoticed */
    struct transport_stats transport;
};

struct loop_config {
    struct planner *planner;
    enum transport_kind transport;
    const char *url; /* see transport_config */
    bool local;
    unsigned depth;
    size_t buffer_bytes;
    uint64_t alignment; /* of direct transfers; 1 when buffered */
    struct crew *crew;
    unsigned member;
    uint64_t bytes_per_second; /* the crew's cap, or 0 */
    /* Optional. Called once for every issued transfer, even a failed one. */
    void (*on_transfer)(void *context, const struct op *op);
    void *context;
};

struct loop;

struct loop *loop_create(const struct loop_config *config, struct fault *fault);

/* Waits for what is in flight. The planner stays the caller's. */
void loop_destroy(struct loop *loop);

/* The transfer to issue next, or NULL if loop_wait should come first. */
const struct op *loop_peek(struct loop *loop);
void loop_issue(struct loop *loop, void *token);

/* Delivers completions, sleeping at most `longest` and only if there is nothing to do. */
void loop_wait(struct loop *loop, uint64_t longest);

/* Issues nothing more. A fault, or the crew's stop, does the same. */
void loop_stop(struct loop *loop);

/* Done or stopped, with nothing in flight. A fault is found in the crew. */
bool loop_is_over(const struct loop *loop);

/* Runs until it is over, for callers with no accounting of their own. */
void loop_run(struct loop *loop);

struct io_stats *loop_stats(struct loop *loop);

/* Since when operations have been in flight and none has completed; else NEVER. */
uint64_t loop_unanswered_since(const struct loop *loop);

/* The last time the loop read the clock. */
uint64_t loop_time(const struct loop *loop);
