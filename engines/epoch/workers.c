#include "workers.h"

#include "cache_share.h"
#include "numbers.h"

#include <stdlib.h>

bool workers_hire(struct workers *workers, const struct job *job, unsigned clone,
                  struct tally *tally, struct fault *fault)
{
    const struct epoch *epoch = job->workload;
    const struct training *training = &epoch->training;
    uint64_t steps = smaller(training->schedule.epoch_steps, training->schedule.total_steps);
    *workers = (struct workers){
        .pool = {job, smaller(epoch->request_bytes, job_buffer_bytes(job)),
                 cache_probe_stride(steps * training->batch * training->streams),
                 .reads_as_numpy = epoch->reads_as_numpy, .kept_most = epoch->kept_files},
        .log = {job, &epoch->log, clone, .stage = LOG_UNLINK},
        .tally = tally,
        .all = calloc(divide_up(job->needs.tasks, job->clones), sizeof *workers->all),
    };
    if (!workers->all)
        return fail_memory(fault);
    /* Numbered stream first, so that each step's batches spread over the clones. */
    for (uint64_t number = clone; number < job->needs.tasks; number += job->clones) {
        struct worker *worker = &workers->all[workers->count++];
        worker->stream = training->first_stream + number % training->streams;
        worker->index = number / training->streams;
        if (!reader_init(&worker->reader, &epoch->train, fault))
            return false;
    }
    return reader_pool_init(&workers->pool,
                            (const struct sample_set *[]){&epoch->train, &epoch->valid}, fault);
}

void workers_release(struct workers *workers)
{
    for (uint64_t index = 0; index < workers->count; index++)
        reader_release(&workers->all[index].reader);
    reader_pool_release(&workers->pool);
    free(workers->all);
}

void workers_assign(struct workers *workers, struct worker *worker, struct step_place place,
                    uint64_t position, uint64_t count)
{
    const struct job *job = workers->pool.job;
    const struct epoch *epoch = job->workload;
    const struct training *training = &epoch->training;
    worker->set = place.evaluation ? &epoch->valid : &epoch->train;
    worker->samples = place.evaluation ? training->eval_samples : training->samples;
    worker->order = random_at(job->fio.seed, 2 * place.epoch + place.evaluation);
    worker->position = position;
    worker->end = position + count;
    worker->evicts = training_evicts(training, job, place.epoch);
    worker->reader.load = (struct load){0};
    queue_push(&workers->ready, worker);
}

enum plan_answer workers_plan(struct workers *workers, bool ending, struct plan_turn *turn)
{
    if (inference_log_plan(&workers->log, ending, turn->op))
        return PLAN_ISSUE;
    struct worker *worker =
        inference_log_is_behind(&workers->log) ? NULL : queue_pop(&workers->ready);
    if (!worker)
        return ending && inference_log_is_closed(&workers->log) ? PLAN_DONE : PLAN_WAIT;
    struct reader *reader = &worker->reader;
    if (reader->stage == READER_DONE &&
        !reader_begin(reader, &workers->pool, worker->set,
                      permute(worker->order, worker->samples, worker->position++), worker->evicts,
                      turn->fault))
        return PLAN_FAILED;
    reader_plan(reader, &workers->pool, turn->op);
    const struct epoch *epoch = workers->pool.job->workload;
    turn->op->owner = worker;
    turn->op->rank = (unsigned)(worker->stream * epoch->training.model_parallel);
    return PLAN_ISSUE;
}

bool workers_complete(struct workers *workers, const struct op *op, struct worker **finished,
                      struct fault *fault)
{
    *finished = NULL;
    if (inference_log_complete(&workers->log, op))
        return true;
    struct worker *worker = op->owner;
    struct reader *reader = &worker->reader;
    if (!reader_complete(reader, &workers->pool, op, fault))
        return false;
    if (reader->stage == READER_DONE)
        histogram_add(&workers->tally->latencies[LATENCY_SAMPLE], op->finished - reader->started);
    if (reader->stage != READER_DONE || worker->position < worker->end) {
        queue_push(&workers->ready, worker);
    } else {
        inference_log_add(&workers->log, reader->load.samples);
        *finished = worker;
    }
    return true;
}
