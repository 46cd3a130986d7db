/* The steps of a save. Every clone takes them all; the first also does the keeper's chores. */
#include "keeper.h"
#include "numbers.h"
#include "rank_writer.h"

#include <stdlib.h>

enum save_step {
    AWAIT_DUE,
    GATHER,
    SNAPSHOT,
    BEGIN,
    AWAIT_BEGUN,
    WRITE,
    AWAIT_WRITTEN,
    COMMIT,
    AWAIT_COMMITTED,
    PRUNE,
    IDLE,
};

struct saver {
    struct write_order order;
    struct saving_shared *shared;
    bool leads;
    struct keeper keeper;
    enum save_step step;
    struct barrier_ticket ticket;
    uint64_t requests, due, started, committed, resume;
    struct rank_lanes lanes;
    struct rank_writer writers[];
};

struct saver *saver_create(const struct saving *saving, const struct job *job,
                           struct saving_shared *shared, unsigned clone, struct fault *fault)
{
    size_t lanes = saving->lanes.lanes;
    struct saver *saver = calloc(1, sizeof *saver + lanes * sizeof(struct rank_writer));
    if (!saver) {
        fail_memory(fault);
        return NULL;
    }
    uint64_t first = job->options.first_rank;
    *saver = (struct saver){
        .order = {saving, job, {0, first, first + job->options.accelerators, true, job->nonce, 0}},
        .shared = shared,
        .leads = clone == 0,
        .step = IDLE,
        .lanes = {job, clone, saver->writers, sizeof(struct rank_writer), lanes, &saver->order,
                  rank_writer_plan, .rounds = &shared->rounds},
    };
    if (!saver->leads || keeper_start(&saver->keeper, saving, job, &shared->first_number, fault))
        return saver;
    saver_destroy(saver);
    return NULL;
}

void saver_destroy(struct saver *saver)
{
    if (!saver)
        return;
    if (saver->leads)
        keeper_release(&saver->keeper);
    for (size_t lane = 0; lane < saver->lanes.count; lane++)
        free(saver->writers[lane].image.header);
    free(saver);
}

void saver_request(struct saver *saver, uint64_t due)
{
    struct commit *commit = &saver->order.commit;
    commit->number = saver->shared->first_number + saver->requests;
    commit->base = commit->number - saver->requests++ % saver->order.saving->full_every;
    saver->due = due;
    saver->resume = 0;
    saver->step = AWAIT_DUE;
}

static enum plan_answer wait_until(uint64_t time, struct plan_turn *turn)
{
    if (turn->now >= time)
        return PLAN_DONE;
    turn->wake_at = smaller(turn->wake_at, time);
    return PLAN_WAIT;
}

static enum plan_answer take_step(struct saver *saver, struct plan_turn *turn)
{
    struct planner *chores = &saver->keeper.chores.planner;
    switch (saver->step) {
    case AWAIT_DUE:
        return wait_until(saver->due, turn);
    case SNAPSHOT:
        return wait_until(saver->resume, turn);
    case WRITE:
        return rank_lanes_next(&saver->lanes, turn);
    case BEGIN:
    case COMMIT:
    case PRUNE:
        return saver->leads ? chores->next(chores, turn) : PLAN_DONE;
    case GATHER:
    case AWAIT_COMMITTED:
        return rounds_barrier_of_hosts(&saver->shared->rounds, saver->order.job, MEET_SAVE,
                                       &saver->ticket, turn->now)
                   ? PLAN_DONE
                   : PLAN_WAIT;
    default:
        return rounds_barrier(&saver->shared->rounds, saver->order.job, &saver->ticket, turn->now)
                   ? PLAN_DONE
                   : PLAN_WAIT;
    }
}

static uint64_t snapshot_time(const struct saver *saver)
{
    const struct saving *saving = saver->order.saving;
    const struct commit *commit = &saver->order.commit;
    uint64_t bytes = saving->sizes[commit->base != commit->number].largest_rank_bytes;
    return (uint64_t)((double)bytes / (double)saving->snapshot_rate * SECOND);
}

static bool lead_step(struct saver *saver, uint64_t now, struct fault *fault)
{
    const struct commit *commit = &saver->order.commit;
    struct rounds *rounds = &saver->shared->rounds;
    if (saver->step == SNAPSHOT)
        rounds->current.started = saver->started;
    if (saver->step == BEGIN)
        keeper_begin(&saver->keeper, commit);
    if (saver->step == COMMIT)
        return keeper_commit(&saver->keeper, commit, fault);
    if (saver->step == PRUNE) {
        rounds_close(rounds, saver->order.job,
                     &(struct round){commit->number, saver->started, saver->ticket.slowest_at,
                                     saver->resume - saver->due,
                                     .incremental = commit->base != commit->number});
        keeper_prune(&saver->keeper);
        if (!saver->keeper.chores.first)
            saver->committed = now;
    }
    if (saver->step == IDLE)
        rounds_add_delete(rounds, saver->order.job, commit->number,
                          now - smaller(now, saver->committed));
    return true;
}

static bool enter_step(struct saver *saver, uint64_t now, struct fault *fault)
{
    bool async = saver->order.saving->async;
    if (saver->step == SNAPSHOT) {
        saver->started = saver->ticket.opened_at;
        saver->resume = async ? saver->started + snapshot_time(saver) : 0;
    } else if (saver->step == WRITE) {
        rank_lanes_begin(&saver->lanes);
    } else if (saver->step == PRUNE) {
        saver->committed = saver->ticket.opened_at;
        saver->resume = async ? saver->resume : saver->committed;
    }
    return !saver->leads || lead_step(saver, now, fault);
}

enum plan_answer saver_next(struct saver *saver, struct plan_turn *turn)
{
    while (saver->step != IDLE) {
        enum plan_answer answer = take_step(saver, turn);
        if (answer != PLAN_DONE)
            return answer;
        saver->step++;
        if (!enter_step(saver, turn->now, turn->fault))
            return PLAN_FAILED;
    }
    return PLAN_DONE;
}

bool saver_owns(const struct saver *saver, const struct op *op)
{
    uintptr_t owner = (uintptr_t)op->owner;
    return owner >= (uintptr_t)saver && owner < (uintptr_t)(saver->writers + saver->lanes.count);
}

void saver_complete(struct saver *saver, const struct op *op)
{
    struct planner *chores = &saver->keeper.chores.planner;
    if (op->owner == chores)
        chores->complete(chores, op, NULL);
    else
        rank_writer_complete(op);
}

uint64_t saver_resume_time(const struct saver *saver)
{
    return saver->resume;
}

const struct commit *saver_latest(const struct saver *saver)
{
    return &saver->order.commit;
}
