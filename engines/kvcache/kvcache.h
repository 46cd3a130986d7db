/* The kvcache engine: inference servers that keep their conversations' KV cache on storage. */
#pragma once

#include "arrivals.h"
#include "conversation.h"
#include "engine.h"
#include "model.h"
#include "mover.h"
#include "npy.h"
#include "output.h"

enum {
    COUNT_TURNS = MOVER_COUNTERS,
    COUNT_CONVERSATIONS,
    COUNT_PROMPT_TOKENS,
    COUNT_HIT_TOKENS,
    COUNT_GENERATED_TOKENS,
    COUNT_LOADS,
    COUNT_STORES,
    COUNT_EVICTIONS,
    COUNT_OVERDUE,
    COUNT_BACKLOG,
};

enum { LATENCY_TURN_LOAD, LATENCY_TURN_STORE, LATENCY_LOAD, LATENCY_STORE };

struct kvcache {
    struct model model;
    struct talk talk;
    struct arrival_options arrivals;
    /* Options. The first three are per accelerator. */
    uint64_t users, store_size, readers;
    uint64_t conversations, queue_depth, token_bytes, prefill_time, decode_time;
    bool fsync;

    /* Derived, for this host. */
    uint64_t all_users, workers, capacity, most_files, request_bytes;
    uint64_t user_conversations; /* NEVER if endless */

    struct output output;
    struct file_names names;
    struct content content;
};

/* Files are named by a number below this. */
#define KVCACHE_NAMES UINT64_C(1000000000000000000)

static inline uint64_t kvcache_file_bytes(const struct kvcache *cache, uint64_t tokens)
{
    return tokens * cache->token_bytes +
           (cache->talk.format == PIECES_ENTRIES ? NPY_HEADER_BYTES : 0);
}

struct planner *kvcache_workers_create(const struct job *job, unsigned clone, struct tally *tally,
                                       struct fault *fault);

void kvcache_describe(const struct job *job, struct report *plan);
void kvcache_report(const struct job *job, const struct tally *tally, struct report *report);
