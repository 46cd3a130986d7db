#include "timeline.h"

#include "numbers.h"
#include "peers.h"

#include <string.h>

enum { SLOTS = TIMELINE_WINDOW_MOST + 2 };

struct slot {
    uint64_t delivered, ready_at;
    struct load load;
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
    struct timeline_totals totals;
    struct slot slots[SLOTS];
};

void load_add(struct load *sum, const struct load *part)
{
    sum->samples += part->samples;
    sum->bytes += part->bytes;
    sum->probed_bytes += part->probed_bytes;
    sum->cached_bytes += part->cached_bytes;
}

size_t timeline_bytes(void)
{
    return align_up(sizeof(struct timeline), 64);
}

void timeline_init(struct timeline *timeline, const struct schedule *schedule, struct crew *crew)
{
    memset(timeline, 0, sizeof *timeline);
    timeline->schedule = *schedule;
    timeline->crew = crew;
    timeline->place = schedule_locate(schedule, 0);
}

void timeline_keep_step_with(struct timeline *timeline, struct peers *peers)
{
    timeline->peers = peers;
}

/* Hosts tell of batches as they load them, so loaders that keep ahead hide the exchange. */
static void compare_with_peers(struct timeline *timeline)
{
    uint64_t told = timeline->loaded;
    while (timeline->loaded < timeline->done + SLOTS &&
           timeline->slots[timeline->loaded % SLOTS].delivered == timeline->schedule.streams)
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
        pass->counted_elapsed += elapsed;
        pass->counted_compute += compute;
    }
    series_add_span(&timeline->totals.compute_over_time, computing_from - timeline->origin,
                    until - timeline->origin);
    timeline->mark = until;
}

static void close_pass(struct timeline *timeline)
{
    struct timeline_totals *totals = &timeline->totals;
    struct pass_record *pass = &timeline->pass;
    bool evaluation = timeline->place.evaluation;
    struct pass_record *sum = evaluation ? &totals->evaluation : &totals->training;
    pass->epoch = timeline->place.epoch;
    sum->passes_finished += pass->passes_finished;
    sum->steps += pass->steps;
    load_add(&sum->load, &pass->load);
    sum->elapsed += pass->elapsed;
    sum->compute += pass->compute;
    sum->counted_elapsed += pass->counted_elapsed;
    sum->counted_compute += pass->counted_compute;

    if (!evaluation && pass->counted_elapsed) {
        double weight = (double)larger(1, pass->steps) / (double)timeline->place.count;
        totals->au_sum += weight * (double)pass->counted_compute / (double)pass->counted_elapsed;
        totals->au_weight += weight;
    }
    if (!evaluation && pass->steps) {
        totals->longest_epoch_steps = larger(totals->longest_epoch_steps, pass->steps);
        if (totals->listed < TIMELINE_EPOCHS_LISTED)
            totals->epochs[totals->listed++] = *pass;
    }
    *pass = (struct pass_record){0};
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
    const struct schedule *schedule = &timeline->schedule;
    if (!timeline->origin)
        timeline->origin = timeline->mark = timeline->step_end = crew_started_at(timeline->crew);
    if (timeline->peers)
        compare_with_peers(timeline);
    while (!is_over(timeline) && !timeline->held) {
        const struct slot *slot = &timeline->slots[timeline->done % SLOTS];
        if (timeline->running && now >= timeline->step_end) {
            end_step(timeline);
        } else if (!timeline->running && slot->delivered == schedule->streams &&
                   (!timeline->peers || timeline->done < timeline->agreed)) {
            timeline->running = true;
            timeline->step_start = larger(slot->ready_at, timeline->step_end);
            timeline->step_end =
                timeline->step_start +
                (timeline->place.evaluation ? schedule->eval_step_time : schedule->step_time);
        } else {
            break;
        }
    }
}

void timeline_deliver(struct timeline *timeline, uint64_t step, const struct load *load,
                      uint64_t now)
{
    crew_lock(timeline->crew);
    struct slot *slot = &timeline->slots[step % SLOTS];
    slot->delivered++;
    slot->ready_at = larger(slot->ready_at, now);
    load_add(&slot->load, load);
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
        timeline->pass = (struct pass_record){0};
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
