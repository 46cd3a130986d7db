/* A training job while it runs: its timeline, and the planner that keeps it around a loader. */
#include "numbers.h"
#include "text.h"
#include "training.h"

#include <inttypes.h>
#include <stdlib.h>

struct trainer {
    struct planner planner;
    struct planner *loader;
    struct timeline *timeline;
};

struct timeline *training_timeline(const struct job *job)
{
    return job->shared;
}

void *training_shared(const struct job *job)
{
    return (char *)job->shared + timeline_bytes();
}

bool training_evicts(const struct training *training, const struct job *job, uint64_t epoch)
{
    return job_evicts(job) && (training->cache_ratio == 0 || epoch == 0);
}

bool training_prepare(struct training *training, struct job *job, struct fault *fault)
{
    (void)fault;
    timeline_init(training_timeline(job), &training->schedule, job->crew);
    return true;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct planner *loader = ((struct trainer *)planner)->loader;
    return loader->next(loader, turn);
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct planner *loader = ((struct trainer *)planner)->loader;
    return loader->complete(loader, op, fault);
}

static void restart(struct planner *planner, uint64_t now)
{
    struct trainer *trainer = (struct trainer *)planner;
    timeline_restart(trainer->timeline, now);
    if (trainer->loader->restart)
        trainer->loader->restart(trainer->loader, now);
}

static void finish(struct planner *planner, uint64_t now)
{
    struct trainer *trainer = (struct trainer *)planner;
    if (trainer->loader->finish)
        trainer->loader->finish(trainer->loader, now);
    timeline_finish(trainer->timeline, now);
}

static void destroy(struct planner *planner)
{
    struct trainer *trainer = (struct trainer *)planner;
    trainer->loader->destroy(trainer->loader);
    free(trainer);
}

struct planner *training_start(const struct training *training, const struct job *job,
                               unsigned clone, struct planner *loader, struct fault *fault)
{
    (void)training;
    (void)clone;
    struct trainer *trainer = loader ? malloc(sizeof *trainer) : NULL;
    if (!trainer) {
        if (loader)
            loader->destroy(loader);
        fail_memory(fault);
        return NULL;
    }
    *trainer = (struct trainer){
        {next, complete, restart, finish, destroy}, loader, training_timeline(job)};
    return &trainer->planner;
}

void training_release(struct training *training)
{
    (void)training;
}

void training_progress(const struct training *training, const struct job *job, char *text,
                       size_t size)
{
    const struct schedule *schedule = &training->schedule;
    struct gate gate = {0};
    timeline_refresh(training_timeline(job), &gate, 0);
    struct step_place place = schedule_locate(schedule, gate.steps_done - gate.over);
    text_append(text, size, "%s %" PRIu64 ", step %" PRIu64 " of %" PRIu64,
                place.evaluation ? "evaluating after epoch" : "epoch", place.epoch + 1,
                place.index + 1, place.count);
    if (schedule->total_steps != NEVER)
        text_append(text, size, " (%.0f%% of the run)",
                    100 * (double)gate.steps_done / (double)schedule->total_steps);
}
