/*
 * Accelerators as arithmetic on times. A step starts when its batch is ready in every data stream
 * and the step before is over, and lasts the step time. Nothing sleeps, so nothing oversleeps.
 *
 * Steps are numbered through all passes: each epoch, and after some of them an evaluation pass.
 * The timeline lives in a job's shared memory, and its functions take the crew's lock.
 */
#pragma once

#include "crew.h"
#include "series.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    TIMELINE_WINDOW_MOST = 2046,
    TIMELINE_EPOCHS_LISTED = 1000, /* later ones count in the totals only */
};

struct schedule {
    uint64_t streams; /* on this host: batches that make one step */
    uint64_t parts;   /* of a batch, each delivered on its own */
    uint64_t epoch_steps, step_time;
    uint64_t eval_steps, eval_step_time, eval_every; /* no evaluation if eval_steps is 0 */
    uint64_t total_steps;                            /* of both kinds; NEVER if endless */
    uint64_t window; /* batches a loader may be ahead; 0 loads only while the accelerator waits */
    uint64_t checkpoint_steps, checkpoint_epochs; /* between checkpoints; 0 is never */
    bool checkpoint_at_end;
};

struct step_place {
    bool evaluation;
    uint64_t epoch;        /* from 0; for an evaluation pass, the epoch before it */
    uint64_t index, count; /* within its pass */
};

struct step_place schedule_locate(const struct schedule *schedule, uint64_t step);

/* The steps up to the last of `training_steps`, and the evaluation pass that is then due. */
uint64_t schedule_total_steps(const struct schedule *schedule, uint64_t training_steps);

bool schedule_checkpoints_after(const struct schedule *schedule, uint64_t step);

/* What went into batches. */
struct load {
    uint64_t samples, bytes;
    uint64_t probed_bytes, cached_bytes;
};

void load_add(struct load *sum, const struct load *part);

/* One pass, or the sum of several. */
struct pass_record {
    uint64_t epoch;
    uint64_t passes_finished, steps;
    struct load load;
    uint64_t elapsed, compute;
    double au_sum, au_weight; /* for the mean over passes; an unfinished one weighs less */
};

/* Each stream's compute over its time, both from the end of its own first step. NAN if none. */
double pass_au_percent(const struct pass_record *pass);

struct timeline_totals {
    struct pass_record training, evaluation;
    uint64_t longest_epoch_steps;
    bool ramped; /* the measurement began with batches in hand */
    struct series compute_over_time;
    uint64_t listed;
    struct pass_record epochs[TIMELINE_EPOCHS_LISTED];
};

struct peers;
struct timeline;

size_t timeline_bytes(uint64_t streams);
void timeline_init(struct timeline *timeline, const struct schedule *schedule, struct crew *crew);

/* Makes every step wait for the batches of the other hosts too. */
void timeline_keep_step_with(struct timeline *timeline, struct peers *peers);

/* A part of the batch for `step` is loaded. `stream` counts this host's. */
void timeline_deliver(struct timeline *timeline, uint64_t step, uint64_t stream,
                      const struct load *load, uint64_t now);

/* A loader's view of the timeline. It starts as all zero. */
struct gate {
    uint64_t open_below; /* batches of steps below this may be loaded */
    uint64_t changes_at; /* NEVER if that depends on a delivery, which the crew announces */
    uint64_t steps_done;
    uint64_t checkpoints_due, last_due_at;
    bool over;
    uint64_t news;
};

/* Brings the view up to date. False, at almost no cost, if nothing can have changed. */
bool timeline_refresh(struct timeline *timeline, struct gate *gate, uint64_t now);

/* Steps stop when a checkpoint falls due, and go on at `time`. That stop is in no pass's time. */
void timeline_resume(struct timeline *timeline, uint64_t time);

/* Every clone may call these; the first call of each counts. */
void timeline_restart(struct timeline *timeline, uint64_t now);
void timeline_finish(struct timeline *timeline, uint64_t now);

const struct timeline_totals *timeline_totals(const struct timeline *timeline);
