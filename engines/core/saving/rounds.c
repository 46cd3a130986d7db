#include "rounds.h"

#include "clone.h"
#include "numbers.h"
#include "peers.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

bool rounds_barrier(struct rounds *rounds, const struct job *job, struct barrier_ticket *ticket,
                    uint64_t now)
{
    if (!ticket->waiting) {
        ticket->waiting = true;
        ticket->barriers_reached++;
        crew_lock(job->crew);
        rounds->latest_arrival = larger(rounds->latest_arrival, now);
        bool last = ++rounds->arrived == job->clones;
        if (last) {
            rounds->arrived = 0;
            rounds->opened_at = rounds->latest_arrival;
            atomic_fetch_add(&rounds->barriers_opened, 1);
        }
        crew_unlock(job->crew);
        if (last)
            crew_announce(job->crew);
    }
    if (atomic_load(&rounds->barriers_opened) < ticket->barriers_reached)
        return false;
    ticket->waiting = false;
    ticket->opened_at = rounds->opened_at;
    return true;
}

/* Clocks differ between hosts, so each says how long it took since the meeting before. */
bool rounds_barrier_of_hosts(struct rounds *rounds, const struct job *job, enum meeting kind,
                             struct barrier_ticket *ticket, uint64_t now)
{
    if (!ticket->meeting && !rounds_barrier(rounds, job, ticket, now))
        return false;
    if (!job->peers) {
        ticket->slowest_at = ticket->opened_at;
        return true;
    }
    if (!ticket->meeting) {
        ticket->meeting = true;
        ticket->meetings++;
        uint64_t took = ticket->opened_at - smaller(ticket->opened_at, ticket->met_at);
        crew_lock(job->crew);
        if (rounds->meetings < ticket->meetings)
            peers_arrive(job->peers, kind, ++rounds->meetings, ticket->met_at ? took : 0);
        crew_unlock(job->crew);
    }
    struct passage passage = peers_passed(job->peers, kind);
    if (passage.count < ticket->meetings)
        return false;
    ticket->meeting = false;
    ticket->slowest_at = ticket->met_at + passage.value;
    ticket->met_at = ticket->opened_at = passage.at;
    return true;
}

void rounds_add_rank(struct rounds *rounds, const struct job *job, const struct rank_record *rank)
{
    struct round *round = &rounds->current;
    uint64_t index = rank->rank - job->options.first_rank;
    crew_lock(job->crew);
    round->bytes += rank->bytes;
    round->files += rank->files;
    round->sync_time = larger(round->sync_time, rank->sync_time);
    if (rank->bytes && rank->ended >= round->slowest.ended)
        round->slowest = *rank;
    if (index < ROUND_RANKS_LISTED)
        round->ranks[index] = *rank;
    crew_unlock(job->crew);
}

void rounds_close(struct rounds *rounds, const struct job *job, const struct round *times)
{
    struct round *round = &rounds->current;
    crew_lock(job->crew);
    round->number = times->number;
    round->started = times->started;
    round->ended = times->ended;
    round->stall = times->stall;
    round->incremental = times->incremental;
    if (round->started >= rounds->measured_from) {
        if (rounds->count < ROUNDS_LISTED)
            rounds->listed[rounds->count] = *round;
        rounds->count++;
        rounds->bytes += round->bytes;
        rounds->time += round->ended - round->started;
        rounds->stall += round->stall;
        rounds->sync_time += round->sync_time;
        rounds->longest_time = larger(rounds->longest_time, round->ended - round->started);
        rounds->last = *round;
    }
    *round = (struct round){0};
    crew_unlock(job->crew);
}

void rounds_add_delete(struct rounds *rounds, const struct job *job, uint64_t number, uint64_t time)
{
    crew_lock(job->crew);
    if (rounds->count && rounds->last.number == number) {
        rounds->delete_time += time;
        if (rounds->count <= ROUNDS_LISTED)
            rounds->listed[rounds->count - 1].delete_time = time;
    }
    crew_unlock(job->crew);
}

void rounds_restart(struct rounds *rounds, const struct job *job, uint64_t now)
{
    crew_lock(job->crew);
    if (!rounds->measured_from) {
        rounds->measured_from = now;
        rounds->count = rounds->bytes = rounds->time = rounds->stall = 0;
        rounds->sync_time = rounds->delete_time = rounds->longest_time = 0;
    }
    crew_unlock(job->crew);
}

static double seconds_between(uint64_t from, uint64_t to)
{
    return in_seconds(to - smaller(from, to));
}

static double seconds_of(const struct round *round)
{
    return seconds_between(round->started, round->ended);
}

static json_t *describe_rank(const struct rank_record *rank, const struct job *job, bool saves)
{
    json_t *record = json_object();
    report_count(record, "rank", rank->rank);
    report_count(record, "bytes", rank->bytes);
    report_number(record, "start_seconds", seconds_between(job->totals->began, rank->started));
    report_number(record, saves ? "write_seconds" : "read_seconds",
                  seconds_between(rank->started + rank->sync_time, rank->ended));
    report_number(record, "sync_seconds", in_seconds(rank->sync_time));
    return record;
}

static json_t *describe_round(const struct round *round, const struct job *job, bool saves)
{
    json_t *record = json_object(), *ranks = json_array();
    double rate = ratio((double)round->bytes, seconds_of(round));
    report_count(record, "number", round->number);
    report_number(record, "start_seconds", seconds_between(job->totals->began, round->started));
    report_number(record, "seconds", seconds_of(round));
    report_count(record, "bytes", round->bytes);
    report_count(record, "files", round->files);
    report_number(record, "bytes_per_second", rate);
    report_number(record, "bytes_per_second_per_accelerator",
                  rate / (double)job->options.accelerators);
    report_count(record, "slowest_rank", round->slowest.rank);
    report_number(record, "slowest_rank_seconds",
                  seconds_between(round->started, round->slowest.ended));
    if (saves) {
        report_number(record, "sync_seconds", in_seconds(round->sync_time));
        report_number(record, "stall_seconds", in_seconds(round->stall));
        report_number(record, "delete_seconds", in_seconds(round->delete_time));
        json_object_set_new(record, "incremental", json_boolean(round->incremental));
    }
    for (uint64_t index = 0; index < smaller(ROUND_RANKS_LISTED, job->options.accelerators);
         index++)
        json_array_append_new(ranks, describe_rank(&round->ranks[index], job, saves));
    json_object_set_new(record, "ranks", ranks);
    return record;
}

double rounds_rate_per_accelerator(const struct rounds *rounds, const struct job *job)
{
    return ratio((double)rounds->bytes, in_seconds(rounds->time)) /
           (double)job->options.accelerators;
}

void rounds_report(const struct rounds *rounds, const struct job *job,
                   const struct round_names *names, struct report *report)
{
    json_t *list = json_array();
    for (uint64_t index = 0; index < smaller(rounds->count, ROUNDS_LISTED); index++)
        json_array_append_new(list, describe_round(&rounds->listed[index], job, names->saves));
    json_object_set_new(report->metrics, names->list, list);

    double mean = ratio(in_seconds(rounds->time), (double)rounds->count);
    double each = rounds_rate_per_accelerator(rounds, job);
    double all = each * (double)job->options.accelerators;
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"seconds", mean},
        {"first_seconds", seconds_of(&rounds->listed[0])},
        {"last_seconds", seconds_of(&rounds->last)},
        {"longest_seconds", in_seconds(rounds->longest_time)},
        {"bytes_per_second", all},
        {"bytes_per_second_per_accelerator", each},
    };
    char key[64];
    for (size_t index = 0; index < COUNT_OF(figures); index++) {
        snprintf(key, sizeof key, "%s_%s", names->verb, figures[index].name);
        report_number(report->metrics, key, rounds->count ? figures[index].value : NAN);
    }
    snprintf(key, sizeof key, "%s_count", names->verb);
    report_count(report->metrics, key, rounds->count);
    snprintf(key, sizeof key, "%s_bytes", names->verb);
    report_count(report->metrics, key, rounds->bytes);
    if (!rounds->count)
        return;
    report_line(report, names->verb, "%" PRIu64 " x %s in %s each: %s/s, %s/s per accelerator",
                rounds->count, show_bytes((double)rounds->bytes / (double)rounds->count).text,
                show_seconds(mean).text, show_bytes(all).text, show_bytes(each).text);
    snprintf(key, sizeof key, "%s spread", names->verb);
    report_line(report, key, "first %s, last %s, longest %s; rank %" PRIu64 " ended the last",
                show_seconds(seconds_of(&rounds->listed[0])).text,
                show_seconds(seconds_of(&rounds->last)).text,
                show_seconds(in_seconds(rounds->longest_time)).text, rounds->last.slowest.rank);
}
