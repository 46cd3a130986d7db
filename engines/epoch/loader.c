/*
 * A clone's share of the data loaders. As in PyTorch, each data stream has several workers, and
 * each worker builds whole batches, one sample after another. Workers are dealt to clones in turn.
 */
#include "cache_share.h"
#include "epoch.h"
#include "numbers.h"
#include "reader.h"

#include <stdlib.h>

struct worker {
    struct reader reader;
    uint64_t stream; /* among all hosts' */
    uint64_t step;
    /* Of the batch in hand. */
    const struct sample_set *set;
    uint64_t order, samples, position, end;
    bool evicts;
    struct worker *next;
};

struct worker_queue {
    struct worker *first, *last;
};

struct loader {
    struct planner planner;
    const struct epoch *epoch;
    struct timeline *timeline;
    struct tally *tally;
    struct reader_pool pool;
    struct gate gate;
    struct worker_queue ready, waiting; /* for their next operation; for the gate */
    uint64_t lowest_waiting;            /* step */
    uint64_t worker_count;
    struct worker workers[];
};

static void push(struct worker_queue *queue, struct worker *worker)
{
    worker->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = worker;
    queue->last = worker;
}

static struct worker *pop(struct worker_queue *queue)
{
    struct worker *worker = queue->first;
    if (worker)
        queue->first = worker->next;
    return worker;
}

static void begin_batch(struct loader *loader, struct worker *worker)
{
    const struct training *training = &loader->epoch->training;
    const struct job *job = loader->pool.job;
    struct step_place place = schedule_locate(&training->schedule, worker->step);
    uint64_t batch = place.evaluation ? training->eval_batch : training->batch;
    worker->set = place.evaluation ? &loader->epoch->valid : &loader->epoch->train;
    worker->samples = place.evaluation ? training->eval_samples : training->samples;
    worker->order = random_at(job->fio.seed, 2 * place.epoch + place.evaluation);
    worker->position = (place.index * training->world_streams + worker->stream) * batch;
    worker->end = worker->position + batch;
    worker->evicts = training_evicts(training, job, place.epoch);
    worker->reader.load = (struct load){0};
}

static void admit(struct loader *loader, struct worker *worker)
{
    if (worker->step < loader->gate.open_below) {
        begin_batch(loader, worker);
        push(&loader->ready, worker);
    } else {
        loader->lowest_waiting = smaller(loader->lowest_waiting, worker->step);
        push(&loader->waiting, worker);
    }
}

static void admit_waiting(struct loader *loader)
{
    struct worker_queue waiting = loader->waiting;
    loader->waiting = (struct worker_queue){0};
    loader->lowest_waiting = NEVER;
    for (struct worker *worker; (worker = pop(&waiting));)
        admit(loader, worker);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct loader *loader = (struct loader *)planner;
    timeline_refresh(loader->timeline, &loader->gate, turn->now);
    if (loader->lowest_waiting < loader->gate.open_below)
        admit_waiting(loader);
    struct worker *worker = pop(&loader->ready);
    if (!worker) {
        turn->wake_at = loader->gate.changes_at;
        return loader->gate.over ? PLAN_DONE : PLAN_WAIT;
    }
    struct reader *reader = &worker->reader;
    if (reader->stage == READER_DONE &&
        !reader_begin(reader, &loader->pool, worker->set,
                      permute(worker->order, worker->samples, worker->position++), worker->evicts,
                      turn->fault))
        return PLAN_FAILED;
    reader_plan(reader, &loader->pool, turn->op);
    turn->op->owner = worker;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct loader *loader = (struct loader *)planner;
    struct worker *worker = op->owner;
    struct reader *reader = &worker->reader;
    if (!reader_complete(reader, &loader->pool, op, fault))
        return false;
    if (reader->stage == READER_DONE)
        histogram_add(&loader->tally->latencies[LATENCY_SAMPLE], op->finished - reader->started);
    if (reader->stage != READER_DONE || worker->position < worker->end) {
        push(&loader->ready, worker);
        return true;
    }
    timeline_deliver(loader->timeline, worker->step, &reader->load, op->finished);
    worker->step += loader->epoch->training.readers;
    admit(loader, worker);
    return true;
}

static void destroy(struct planner *planner)
{
    struct loader *loader = (struct loader *)planner;
    for (uint64_t index = 0; index < loader->worker_count; index++)
        reader_release(&loader->workers[index].reader);
    reader_pool_release(&loader->pool);
    free(loader);
}

static bool hire_workers(struct loader *loader, unsigned clone, struct fault *fault)
{
    const struct job *job = loader->pool.job;
    const struct training *training = &loader->epoch->training;
    /* Numbered stream first, so that each step's batches spread over the clones. */
    for (uint64_t number = clone; number < job->needs.tasks; number += job->clones) {
        struct worker *worker = &loader->workers[loader->worker_count++];
        worker->stream = training->first_stream + number % training->streams;
        worker->step = number / training->streams;
        if (!reader_init(&worker->reader, &loader->epoch->train, fault))
            return false;
        admit(loader, worker);
    }
    return true;
}

struct planner *loader_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault)
{
    const struct epoch *epoch = job->workload;
    const struct training *training = &epoch->training;
    uint64_t workers = divide_up(job->needs.tasks, job->clones);
    struct loader *loader = calloc(1, sizeof *loader + workers * sizeof(struct worker));
    if (!loader) {
        fail_memory(fault);
        return NULL;
    }
    uint64_t steps = smaller(training->schedule.epoch_steps, training->schedule.total_steps);
    *loader = (struct loader){
        .planner = {.next = next, .complete = complete, .destroy = destroy},
        .epoch = epoch,
        .timeline = training_timeline(job),
        .tally = tally,
        .pool = {job, smaller(epoch->request_bytes, job_buffer_bytes(job)),
                 cache_probe_stride(steps * training->batch * training->streams),
                 .kept_most = epoch->kept_files},
        .lowest_waiting = NEVER,
    };
    if (reader_pool_init(&loader->pool, (const struct sample_set *[]){&epoch->train, &epoch->valid},
                         fault) &&
        hire_workers(loader, clone, fault))
        return &loader->planner;
    destroy(&loader->planner);
    return NULL;
}
