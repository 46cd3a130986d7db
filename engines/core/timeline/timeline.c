#include "timeline.h"

#include "numbers.h"
#include "peers.h"

#include <math.h>
#include <string.h>

enum { SLOTS = TIMELINE_WINDOW_MOST + 2 };

struct slot {
    uint64_t delivered, ready_at;
    struct load load;
};

/* A stream whose first batch is early takes its first step at once, and then waits for the rest. */
struct first_batch {
    uint64_t ready_at, wait;
};

struct timeline {
    struct schedule schedule;
    struct crew *crew;
    struct peers *peers;     /* NULL unless in lock-step */
    uint64_t loaded, agreed; /* the leading steps whose batches are ready here, and everywhere */

    uint64_t done; /* steps; the next one is running or awaited */
    struct step_place place;
    bool running, restarted, finished;
    uint64_t step_start, step_end;
    bool held; /* by a checkpoint */
    uint64_t checkpoints_due, last_due_at;

    uint64_t origin; /* of the measurement; 0 until the run begins */
    uint64_t mark;   /* time up to here is accounted for */
    struct pass_record pass;
    uint64_t counted_elapsed, counted_compute; /* of the pass, after its first step */
    struct timeline_totals totals;
    struct slot slots[SLOTS];
    struct first_batch first_batches[];
};

void load_add(struct load *sum, const struct load *part)
{
    sum->samples += part->samples;
    sum->bytes += part->bytes;
    sum->probed_bytes += part->probed_bytes;
    sum->cached_bytes += part->cached_bytes;
}

double pass_au_percent(const struct pass_record *pass)
{
    return pass->au_weight > 0 ? 100 * pass->au_sum / pass->au_weight : NAN;
}

size_t timeline_bytes(uint64_t streams)
{
    return align_up(sizeof(struct timeline) + streams * sizeof(struct first_batch), 64);
}

void timeline_init(struct timeline *timeline, const struct schedule *schedule, struct crew *crew)
{
    memset(timeline, 0, timeline_bytes(schedule->streams));
    timeline->schedule = *schedule;
    timeline->crew = crew;
    timeline->place = schedule_locate(schedule, 0);
}

void timeline_keep_step_with(struct timeline *timeline, struct peers *peers)
{
    timeline->peers = peers;
}

static bool is_loaded(const struct timeline *timeline, uint64_t step)
{
    return timeline->slots[step % SLOTS].delivered ==
           timeline->schedule.streams * timeline->schedule.parts;
}

/* Hosts tell of batches as they load them, so loaders that keep ahead hide the exchange. */
static void compare_with_peers(struct timeline *timeline)
{
    uint64_t told = timeline->loaded;
    while (timeline->loaded < timeline->done + SLOTS && is_loaded(timeline, timeline->loaded))
        timeline->loaded++;
    if (timeline->loaded > told)
        peers_arrive(timeline->peers, MEET_STEP, timeline->loaded, 0);
    struct passage passage = peers_passed(timeline->peers, MEET_STEP);
    for (; timeline->agreed < passage.count; timeline->agreed++) {
        struct slot *slot = &timeline->slots[timeline->agreed % SLOTS];
        slot->ready_at = larger(slot->ready_at, passage.at);
    }
}

/* Books the time up to `until` to the current step. */
static void account(struct timeline *timeline, uint64_t until)
{
    if (until <= timeline->mark)
        return;
    struct pass_record *pass = &timeline->pass;
    uint64_t computing_from =
        timeline->running ? smaller(until, larger(timeline->step_start, timeline->mark)) : until;
    uint64_t elapsed = until - timeline->mark, compute = until - computing_from;
    pass->elapsed += elapsed;
    pass->compute += compute;
    if (timeline->place.index) {
        timeline->counted_elapsed += elapsed;
        timeline->counted_compute += compute;
    }
    series_add_span(&timeline->totals.compute_over_time, computing_from - timeline->origin,
                    until - timeline->origin);
    timeline->mark = until;
}

static double mean_utilisation(const struct timeline *timeline)
{
    double sum = 0;
    for (uint64_t stream = 0; stream < timeline->schedule.streams; stream++)
        sum += quotient(timeline->counted_compute,
                        timeline->counted_elapsed + timeline->first_batches[stream].wait);
    return sum / (double)timeline->schedule.streams;
}

static void clear_pass(struct timeline *timeline)
{
    timeline->pass = (struct pass_record){0};
    timeline->counted_elapsed = timeline->counted_compute = 0;
    for (uint64_t stream = 0; stream < timeline->schedule.streams; stream++)
        timeline->first_batches[stream].wait = 0;
}

static void close_pass(struct timeline *timeline)
{
    struct timeline_totals *totals = &timeline->totals;
    struct pass_record *pass = &timeline->pass;
    bool evaluation = timeline->place.evaluation;
    struct pass_record *sum = evaluation ? &totals->evaluation : &totals->training;
    pass->epoch = timeline->place.epoch;
    if (timeline->counted_elapsed) {
        pass->au_weight = (double)larger(1, pass->steps) / (double)timeline->place.count;
        pass->au_sum = pass->au_weight * mean_utilisation(timeline);
    }
    sum->passes_finished += pass->passes_finished;
    sum->steps += pass->steps;
    load_add(&sum->load, &pass->load);
    sum->elapsed += pass->elapsed;
    sum->compute += pass->compute;
    sum->au_sum += pass->au_sum;
    sum->au_weight += pass->au_weight;

    if (!evaluation && pass->steps) {
        totals->longest_epoch_steps = larger(totals->longest_epoch_steps, pass->steps);
        if (totals->listed < TIMELINE_EPOCHS_LISTED)
            totals->epochs[totals->listed++] = *pass;
    }
    clear_pass(timeline);
}

static void begin_step(struct timeline *timeline)
{
    const struct schedule *schedule = &timeline->schedule;
    uint64_t start = larger(timeline->slots[timeline->done % SLOTS].ready_at, timeline->step_end);
    timeline->running = true;
    timeline->step_start = start;
    timeline->step_end =
        start + (timeline->place.evaluation ? schedule->eval_step_time : schedule->step_time);
    if (timeline->place.index)
        return;
    for (uint64_t stream = 0; stream < schedule->streams; stream++) {
        struct first_batch *batch = &timeline->first_batches[stream];
        batch->wait = start - smaller(start, larger(batch->ready_at, timeline->mark));
    }
}

static void end_step(struct timeline *timeline)
{
    struct slot *slot = &timeline->slots[timeline->done % SLOTS];
    account(timeline, timeline->step_end);
    timeline->pass.steps++;
    load_add(&timeline->pass.load, &slot->load);
    *slot = (struct slot){0};
    timeline->running = false;
    if (timeline->place.index + 1 == timeline->place.count) {
        timeline->pass.passes_finished = 1;
        close_pass(timeline);
    }
    if (schedule_checkpoints_after(&timeline->schedule, timeline->done)) {
        timeline->held = true;
        timeline->checkpoints_due++;
        timeline->last_due_at = timeline->step_end;
    }
    timeline->place = schedule_locate(&timeline->schedule, ++timeline->done);
}

static bool is_over(const struct timeline *timeline)
{
    return timeline->finished || timeline->done >= timeline->schedule.total_steps;
}

static void advance(struct timeline *timeline, uint64_t now)
{
    if (!timeline->origin)
        timeline->origin = timeline->mark = timeline->step_end = crew_started_at(timeline->crew);
    if (timeline->peers)
        compare_with_peers(timeline);
    while (!is_over(timeline) && !timeline->held) {
        if (timeline->running && now >= timeline->step_end) {
            end_step(timeline);
        } else if (!timeline->running && is_loaded(timeline, timeline->done) &&
                   (!timeline->peers || timeline->done < timeline->agreed)) {
            begin_step(timeline);
        } else {
            break;
        }
    }
}

void timeline_deliver(struct timeline *timeline, uint64_t step, uint64_t stream,
                      const struct load *load, uint64_t now)
{
    crew_lock(timeline->crew);
    struct slot *slot = &timeline->slots[step % SLOTS];
    slot->delivered++;
    slot->ready_at = larger(slot->ready_at, now);
    load_add(&slot->load, load);
    if (step == timeline->done && !timeline->place.index) {
        struct first_batch *batch = &timeline->first_batches[stream];
        batch->ready_at = larger(batch->ready_at, now);
    }
    uint64_t taken = timeline->done + timeline->running;
    advance(timeline, now);
    bool moved = taken != timeline->done + timeline->running;
    crew_unlock(timeline->crew);
    if (moved)
        crew_announce(timeline->crew);
}

bool timeline_refresh(struct timeline *timeline, struct gate *gate, uint64_t now)
{
    uint64_t news = crew_news(timeline->crew);
    if (now < gate->changes_at && news == gate->news)
        return false;
    crew_lock(timeline->crew);
    advance(timeline, now);
    const struct schedule *schedule = &timeline->schedule;
    uint64_t done = timeline->done, taken = done + timeline->running;
    uint64_t pass_end = done - timeline->place.index + timeline->place.count;
    /* A pass's loaders start with it, so a checkpoint before it gives them no lead. */
    if (timeline->held && !timeline->place.index)
        pass_end = done;
    *gate = (struct gate){
        .open_below = smaller(schedule->window ? taken + schedule->window : done + 1,
                              smaller(pass_end, schedule->total_steps)),
        .changes_at = timeline->running ? timeline->step_end : NEVER,
        .steps_done = done,
        .checkpoints_due = timeline->checkpoints_due,
        .last_due_at = timeline->last_due_at,
        .over = is_over(timeline),
        .news = news,
    };
    crew_unlock(timeline->crew);
    return true;
}

void timeline_resume(struct timeline *timeline, uint64_t time)
{
    crew_lock(timeline->crew);
    timeline->held = false;
    timeline->step_end = time;
    timeline->mark = larger(timeline->mark, time);
    crew_unlock(timeline->crew);
    crew_announce(timeline->crew);
}

void timeline_restart(struct timeline *timeline, uint64_t now)
{
    crew_lock(timeline->crew);
    advance(timeline, now);
    if (!timeline->restarted && !timeline->finished) {
        timeline->restarted = true;
        timeline->origin = now;
        timeline->mark = larger(timeline->mark, now);
        clear_pass(timeline);
        memset(&timeline->totals, 0, sizeof timeline->totals);
        timeline->totals.ramped = true;
    }
    crew_unlock(timeline->crew);
}

void timeline_finish(struct timeline *timeline, uint64_t now)
{
    crew_lock(timeline->crew);
    advance(timeline, now);
    if (!is_over(timeline) && !timeline->held)
        account(timeline, now);
    close_pass(timeline);
    timeline->finished = true;
    crew_unlock(timeline->crew);
}

const struct timeline_totals *timeline_totals(const struct timeline *timeline)
{
    return &timeline->totals;
}
