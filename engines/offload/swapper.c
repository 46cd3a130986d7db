/*
 * A clone's share of the lanes. A lane reads its file of one visit after another, as far ahead as
 * the timeline lets it, and meanwhile writes back what the visits before have changed.
 */
#include "cache_share.h"
#include "numbers.h"
#include "offload.h"

#include <stdlib.h>

enum { READER, WRITER, DIRECTIONS };

struct lane {
    uint64_t number;
    uint64_t done[DIRECTIONS]; /* visits loaded; write-backs finished */
};

struct swapper {
    struct planner planner;
    const struct job *job;
    const struct offload *offload;
    struct timeline *timeline;
    struct tally *tally;
    struct gate gate;
    struct mover_pool pool; /* a mover for each lane and direction */
    uint64_t moving, lane_count;
    struct lane lanes[];
};

static struct mover *mover_of(struct swapper *swapper, const struct lane *lane, unsigned direction)
{
    return &swapper->pool.movers[(lane - swapper->lanes) * DIRECTIONS + direction];
}

static void begin_move(struct swapper *swapper, const struct lane *lane, unsigned direction,
                       const struct access *access)
{
    const struct offload *offload = swapper->offload;
    struct mover *mover = mover_of(swapper, lane, direction);
    uint64_t file = offload_file(offload, access, lane->number);
    file_names_path(&offload_names[access->kind], offload->dataset.folder, file, mover->path);
    struct move move = {
        .writes = direction == WRITER,
        .syncs = offload->fsync,
        .bytes = offload->file_bytes,
        /* What training finds at first is whatever an earlier run left. */
        .content = access->version        ? &offload->rewritten
                   : offload->tour.trains ? NULL
                                          : &offload->dataset.content,
        .stream = offload_stream(access->kind, file, access->version),
        .rank = (unsigned)(swapper->job->options.first_rank + lane->number / offload->readers),
    };
    mover_begin(&swapper->pool, mover, &move);
    swapper->moving++;
}

static void resume(struct swapper *swapper, const struct lane *lane)
{
    const struct tour *tour = &swapper->offload->tour;
    uint64_t unwritten = NEVER; /* the first visit with a write-back left */
    if (tour->trains) {
        struct access write = tour_write(tour, lane->done[WRITER]);
        unwritten = write.after;
        if (mover_of(swapper, lane, WRITER)->stage == MOVER_IDLE &&
            write.after < swapper->gate.steps_done)
            begin_move(swapper, lane, WRITER, &write);
    }
    uint64_t visit = lane->done[READER];
    if (mover_of(swapper, lane, READER)->stage != MOVER_IDLE || visit >= swapper->gate.open_below)
        return;
    uint64_t buffers = offload_buffers(swapper->offload);
    struct access read = tour_read(tour, visit);
    if (visit - smaller(visit, unwritten) < buffers && (!read.version || read.after < unwritten))
        begin_move(swapper, lane, READER, &read);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct swapper *swapper = (struct swapper *)planner;
    if (timeline_refresh(swapper->timeline, &swapper->gate, turn->now)) {
        for (uint64_t index = 0; index < swapper->lane_count; index++)
            resume(swapper, &swapper->lanes[index]);
    }
    if (mover_pool_plan(&swapper->pool, turn->op))
        return PLAN_ISSUE;
    turn->wake_at = swapper->gate.changes_at;
    return swapper->gate.over && !swapper->moving ? PLAN_DONE : PLAN_WAIT;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct swapper *swapper = (struct swapper *)planner;
    const struct mover *mover = op->owner;
    if (!mover_pool_complete(&swapper->pool, op, fault))
        return false;
    if (mover->stage != MOVER_IDLE)
        return true;
    struct lane *lane = &swapper->lanes[(mover - swapper->pool.movers) / DIRECTIONS];
    bool wrote = mover->move.writes;
    histogram_add(&swapper->tally->latencies[wrote ? OFFLOAD_LATENCY_STORE : OFFLOAD_LATENCY_LOAD],
                  op->finished - mover->started);
    if (!wrote)
        timeline_deliver(swapper->timeline, lane->done[READER], 0,
                         &(struct load){.bytes = mover->move.bytes}, op->finished);
    lane->done[wrote ? WRITER : READER]++;
    swapper->moving--;
    resume(swapper, lane);
    return true;
}

static void restart(struct planner *planner, uint64_t now)
{
    timeline_restart(((struct swapper *)planner)->timeline, now);
}

static void finish(struct planner *planner, uint64_t now)
{
    timeline_finish(((struct swapper *)planner)->timeline, now);
}

static void destroy(struct planner *planner)
{
    struct swapper *swapper = (struct swapper *)planner;
    mover_pool_release(&swapper->pool);
    free(swapper);
}

struct planner *offload_swapper_create(const struct job *job, unsigned clone, struct tally *tally,
                                       struct fault *fault)
{
    const struct offload *offload = job->workload;
    uint64_t count = divide_up(offload->lanes - clone, job->clones);
    struct swapper *swapper = calloc(1, sizeof *swapper + count * sizeof(struct lane));
    if (!swapper) {
        fail_memory(fault);
        return NULL;
    }
    *swapper = (struct swapper){
        .planner = {next, complete, restart, finish, destroy},
        .job = job,
        .offload = offload,
        .timeline = job->shared,
        .tally = tally,
        .pool = {.job = job,
                 .counters = tally->counters,
                 .count = count * DIRECTIONS,
                 .request_bytes = offload->request_bytes,
                 .depth = offload->queue_depth,
                 .probe_stride = cache_probe_stride(count * tour_reads(&offload->tour))},
        .lane_count = count,
    };
    for (uint64_t index = 0; index < count; index++)
        swapper->lanes[index].number = clone + index * job->clones;
    if (mover_pool_init(&swapper->pool, offload->dataset.folder, fault))
        return &swapper->planner;
    destroy(&swapper->planner);
    return NULL;
}
