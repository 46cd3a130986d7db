/* A clone's planner: ai_saves saves and then ai_restores restores, as often as the job repeats. */
#include "numbers.h"
#include "rank_reader.h"

#include <stdlib.h>

enum activity { CHOOSING, SAVING, EVICTING, PAUSING, GATHERING, READING, AWAITING_READERS };

struct cycle {
    struct planner planner;
    const struct checkpoint *checkpoint;
    struct checkpoint_shared *shared;
    struct saver *saver;
    struct read_order order;
    enum activity activity;
    struct barrier_ticket ticket;
    uint64_t rounds_begun, due, started;
    struct rank_lanes lanes;
    struct rank_reader readers[];
};

static void begin_pass(struct cycle *cycle, enum activity pass)
{
    cycle->activity = pass;
    cycle->order.evicts_only = pass == EVICTING;
    cycle->lanes.rounds = pass == EVICTING ? NULL : &cycle->shared->restores;
    rank_lanes_begin(&cycle->lanes);
}

/* False when the run is over. */
static bool begin_round(struct cycle *cycle)
{
    const struct job *job = cycle->order.job;
    const struct checkpoint *checkpoint = cycle->checkpoint;
    uint64_t length = checkpoint->saves + checkpoint->restores;
    if (!job->fio.time_based && cycle->rounds_begun / length == job->fio.loops)
        return false;
    if (!cycle->rounds_begun)
        cycle->due = crew_started_at(job->crew);
    if (cycle->rounds_begun++ % length < checkpoint->saves) {
        saver_request(cycle->saver, cycle->due);
        cycle->activity = SAVING;
        return true;
    }
    if (cycle->saver)
        stored_source_follow(cycle->order.source, saver_latest(cycle->saver));
    cycle->activity = PAUSING;
    if (job_evicts(job))
        begin_pass(cycle, EVICTING);
    return true;
}

static enum plan_answer work(struct cycle *cycle, struct plan_turn *turn)
{
    switch (cycle->activity) {
    case SAVING:
        return saver_next(cycle->saver, turn);
    case EVICTING:
    case READING:
        return rank_lanes_next(&cycle->lanes, turn);
    case PAUSING:
        turn->wake_at = turn->now < cycle->due ? cycle->due : NEVER;
        return turn->now < cycle->due ? PLAN_WAIT : PLAN_DONE;
    default:
        return rounds_barrier_of_hosts(&cycle->shared->restores, cycle->order.job, MEET_RESTORE,
                                       &cycle->ticket, turn->now)
                   ? PLAN_DONE
                   : PLAN_WAIT;
    }
}

static void move_on(struct cycle *cycle)
{
    uint64_t opened_at = cycle->ticket.opened_at;
    if (cycle->activity == SAVING) {
        cycle->due = saver_resume_time(cycle->saver) + cycle->checkpoint->interval;
        cycle->activity = CHOOSING;
    } else if (cycle->activity == GATHERING) {
        cycle->started = opened_at;
        if (cycle->lanes.clone == 0)
            cycle->shared->restores.current.started = opened_at;
        begin_pass(cycle, READING);
    } else if (cycle->activity == AWAITING_READERS) {
        struct round times = {cycle->order.source->number, cycle->started,
                              .ended = cycle->ticket.slowest_at};
        if (cycle->lanes.clone == 0)
            rounds_close(&cycle->shared->restores, cycle->order.job, &times);
        cycle->due = opened_at + cycle->checkpoint->interval;
        cycle->activity = CHOOSING;
    } else {
        cycle->activity++;
    }
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct cycle *cycle = (struct cycle *)planner;
    while (cycle->activity != CHOOSING || begin_round(cycle)) {
        enum plan_answer answer = work(cycle, turn);
        if (answer != PLAN_DONE)
            return answer;
        move_on(cycle);
        /* Ranks that hold nothing would otherwise go round for ever, unseen by the loop. */
        if (cycle->activity == CHOOSING) {
            turn->wake_at = turn->now;
            return PLAN_WAIT;
        }
    }
    return PLAN_DONE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct cycle *cycle = (struct cycle *)planner;
    if (cycle->activity != SAVING)
        return rank_reader_complete(&cycle->order, op, fault);
    saver_complete(cycle->saver, op);
    return true;
}

static void restart(struct planner *planner, uint64_t now)
{
    struct cycle *cycle = (struct cycle *)planner;
    rounds_restart(&cycle->shared->saves.rounds, cycle->order.job, now);
    rounds_restart(&cycle->shared->restores, cycle->order.job, now);
}

static void destroy(struct planner *planner)
{
    struct cycle *cycle = (struct cycle *)planner;
    saver_destroy(cycle->saver);
    if (cycle->order.source)
        cycle->order.source->destroy(cycle->order.source);
    for (size_t lane = 0; lane < cycle->lanes.count; lane++)
        rank_reader_release(&cycle->readers[lane]);
    free(cycle);
}

struct planner *checkpoint_planner_create(const struct job *job, unsigned clone,
                                          struct tally *tally, struct fault *fault)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct lane_plan *lanes = &checkpoint->read_lanes;
    struct cycle *cycle = calloc(1, sizeof *cycle + lanes->lanes * sizeof(struct rank_reader));
    if (!cycle) {
        fail_memory(fault);
        return NULL;
    }
    *cycle = (struct cycle){
        .planner = {.next = next, .complete = complete, .restart = restart, .destroy = destroy},
        .checkpoint = checkpoint,
        .shared = job->shared,
        .order = {job, NULL, tally,
                  .rules = {lanes->request_bytes, job->alignment, checkpoint->coalesce}},
        .lanes = {job, clone, cycle->readers, sizeof(struct rank_reader), lanes->lanes,
                  &cycle->order, .plan = rank_reader_plan},
    };
    if (checkpoint->restores)
        cycle->order.source = job->options.dataset ? user_source_create(job, fault)
                                                   : stored_source_create(job, clone, fault);
    if (checkpoint->saves && !fault->kind)
        cycle->saver = saver_create(&checkpoint->saving, job, &cycle->shared->saves, clone, fault);
    if (!fault->kind)
        return &cycle->planner;
    destroy(&cycle->planner);
    return NULL;
}
