/*
 * Batches for training or offline inference. As in PyTorch, each data stream has several workers,
 * which take the steps in turn; each builds its whole batch, one sample after another.
 */
#include "numbers.h"
#include "workers.h"

#include <stdlib.h>

struct loader {
    struct planner planner;
    const struct training *training;
    struct timeline *timeline;
    struct workers workers;
    struct gate gate;
    struct worker_queue waiting; /* for the gate */
    uint64_t lowest_waiting;     /* step */
};

static void admit(struct loader *loader, struct worker *worker)
{
    const struct training *training = loader->training;
    if (worker->turn >= loader->gate.open_below) {
        loader->lowest_waiting = smaller(loader->lowest_waiting, worker->turn);
        queue_push(&loader->waiting, worker);
        return;
    }
    struct step_place place = schedule_locate(&training->schedule, worker->turn);
    uint64_t batch = place.evaluation ? training->eval_batch : training->batch;
    workers_assign(&loader->workers, worker, place,
                   (place.index * training->world_streams + worker->stream) * batch, batch);
}

static void admit_waiting(struct loader *loader)
{
    struct worker_queue waiting = loader->waiting;
    loader->waiting = (struct worker_queue){0};
    loader->lowest_waiting = NEVER;
    for (struct worker *worker; (worker = queue_pop(&waiting));)
        admit(loader, worker);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct loader *loader = (struct loader *)planner;
    timeline_refresh(loader->timeline, &loader->gate, turn->now);
    if (loader->lowest_waiting < loader->gate.open_below)
        admit_waiting(loader);
    turn->wake_at = loader->gate.changes_at;
    return workers_plan(&loader->workers, loader->gate.over, turn);
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct loader *loader = (struct loader *)planner;
    struct worker *worker;
    if (!workers_complete(&loader->workers, op, &worker, fault))
        return false;
    if (worker) {
        timeline_deliver(loader->timeline, worker->turn,
                         worker->stream - loader->training->first_stream, &worker->reader.load,
                         op->finished);
        worker->turn += loader->training->readers;
        admit(loader, worker);
    }
    return true;
}

static void destroy(struct planner *planner)
{
    workers_release(&((struct loader *)planner)->workers);
    free(planner);
}

struct planner *loader_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault)
{
    const struct epoch *epoch = job->workload;
    struct loader *loader = malloc(sizeof *loader);
    if (!loader) {
        fail_memory(fault);
        return NULL;
    }
    *loader = (struct loader){
        .planner = {.next = next, .complete = complete, .destroy = destroy},
        .training = &epoch->training,
        .timeline = training_timeline(job),
        .lowest_waiting = NEVER,
    };
    if (!workers_hire(&loader->workers, job, clone, tally, fault)) {
        destroy(&loader->planner);
        return NULL;
    }
    for (uint64_t index = 0; index < loader->workers.count; index++) {
        struct worker *worker = &loader->workers.all[index];
        worker->turn = worker->index;
        admit(loader, worker);
    }
    return &loader->planner;
}
