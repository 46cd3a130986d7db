/* The planner that keeps a training job's timeline and checkpoints around a loader. */
#include "numbers.h"
#include "peers.h"
#include "text.h"
#include "training.h"

#include <inttypes.h>
#include <stdlib.h>

struct trainer {
    struct planner planner;
    struct planner *loader;
    struct timeline *timeline;

    const struct job *job;
    struct saver *saver; /* NULL without checkpoints */
    bool leads;
    struct gate gate;
    uint64_t requested, resumed; /* checkpoints */
};

struct timeline *training_timeline(const struct job *job)
{
    return job->shared;
}

struct saving_shared *training_saves(const struct job *job)
{
    return (struct saving_shared *)((char *)job->shared +
                                    timeline_bytes(job->options.accelerators));
}

void *training_shared(const struct job *job)
{
    return training_saves(job) + 1;
}

bool training_evicts(const struct training *training, const struct job *job, uint64_t epoch)
{
    return job_evicts(job) && (training->cache_ratio == 0 || epoch == 0);
}

bool training_prepare(struct training *training, struct job *job, struct fault *fault)
{
    timeline_init(training_timeline(job), &training->schedule, job->crew);
    if (peers_in_lock_step(job))
        timeline_keep_step_with(training_timeline(job), job->peers);
    return !training->checkpoints ||
           saving_prepare(&training->saving, job, training->checkpoints, fault);
}

/* PLAN_DONE if no checkpoint is due. */
static enum plan_answer save(struct trainer *trainer, struct plan_turn *turn)
{
    for (;;) {
        enum plan_answer answer = saver_next(trainer->saver, turn);
        if (trainer->leads && trainer->resumed < trainer->requested &&
            saver_resume_time(trainer->saver)) {
            trainer->resumed++;
            timeline_resume(trainer->timeline, saver_resume_time(trainer->saver));
        }
        timeline_refresh(trainer->timeline, &trainer->gate, turn->now);
        if (answer != PLAN_DONE || trainer->requested == trainer->gate.checkpoints_due)
            return answer;
        trainer->requested++;
        saver_request(trainer->saver, trainer->gate.last_due_at);
    }
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct trainer *trainer = (struct trainer *)planner;
    if (!trainer->saver)
        return trainer->loader->next(trainer->loader, turn);
    enum plan_answer saving = save(trainer, turn);
    if (saving == PLAN_ISSUE || saving == PLAN_FAILED)
        return saving;
    uint64_t wake_at = smaller(turn->wake_at, trainer->gate.changes_at);
    enum plan_answer loading = trainer->loader->next(trainer->loader, turn);
    turn->wake_at = smaller(turn->wake_at, wake_at);
    return loading == PLAN_DONE && (saving != PLAN_DONE || !trainer->gate.over) ? PLAN_WAIT
                                                                                : loading;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct trainer *trainer = (struct trainer *)planner;
    if (!trainer->saver || !saver_owns(trainer->saver, op))
        return trainer->loader->complete(trainer->loader, op, fault);
    saver_complete(trainer->saver, op);
    return true;
}

static void restart(struct planner *planner, uint64_t now)
{
    struct trainer *trainer = (struct trainer *)planner;
    timeline_restart(trainer->timeline, now);
    rounds_restart(&training_saves(trainer->job)->rounds, trainer->job, now);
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
    saver_destroy(trainer->saver);
    free(trainer);
}

struct planner *training_start(const struct training *training, const struct job *job,
                               unsigned clone, struct planner *loader, struct fault *fault)
{
    struct trainer *trainer = loader ? malloc(sizeof *trainer) : NULL;
    if (!trainer) {
        if (loader)
            loader->destroy(loader);
        fail_memory(fault);
        return NULL;
    }
    *trainer = (struct trainer){{next, complete, restart, finish, destroy},
                                loader,
                                training_timeline(job),
                                job,
                                .leads = clone == 0};
    if (!training->checkpoints ||
        (trainer->saver = saver_create(&training->saving, job, training_saves(job), clone, fault)))
        return &trainer->planner;
    destroy(&trainer->planner);
    return NULL;
}

void training_release(struct training *training)
{
    saving_release(&training->saving);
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
