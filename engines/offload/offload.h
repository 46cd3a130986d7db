/* The offload engine: a model too large for memory, streamed from storage layer by layer. */
#pragma once

#include "engine.h"
#include "folder_hold.h"
#include "layout.h"
#include "model.h"
#include "mover.h"
#include "timeline.h"
#include "visits.h"

enum offload_mode { OFFLOAD_INFERENCE, OFFLOAD_TRAINING };
enum { OFFLOAD_LATENCY_LOAD, OFFLOAD_LATENCY_STORE };

struct offload {
    struct model model;
    unsigned mode;
    uint64_t resident_memory, batch, steps, step_time, prefetch, readers, queue_depth;
    double au_target;
    bool fsync;

    /* Derived. The embedding and the head count as so many more layers. */
    uint64_t parameters, layers, resident_layers;
    struct tour tour; /* of the streamed layers that ai_size leaves */
    uint64_t lanes;   /* on this host: each has its own file for every visit */
    uint64_t file_bytes, request_bytes;
    double visits_per_step; /* that would make a step of the whole model */
    uint64_t fewest_visits; /* that can be judged */
    struct schedule schedule;

    struct dataset dataset;
    struct content rewritten;
    struct folder_hold hold;
};

extern const struct file_names offload_names[STATE_KINDS];

/* Layer first, so that a larger ai_size only adds files. */
static inline uint64_t offload_file(const struct offload *offload, const struct access *access,
                                    uint64_t lane)
{
    uint64_t parts = access->kind == STATE_OPTIMIZER ? OPTIMIZER_PARTS : 1;
    return (access->layer * parts + access->part) * offload->lanes + lane;
}

/* The visits that memory holds: the one in hand, those ahead, and one more than that behind. */
static inline uint64_t offload_buffers(const struct offload *offload)
{
    return 2 * offload->prefetch + 2;
}

uint64_t offload_stream(enum state_kind kind, uint64_t file, uint64_t version);

struct planner *offload_swapper_create(const struct job *job, unsigned clone, struct tally *tally,
                                       struct fault *fault);

void offload_describe(const struct job *job, struct report *plan);
void offload_report(const struct job *job, const struct tally *tally, struct report *report);
