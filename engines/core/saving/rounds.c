#include "rounds.h"

#include "numbers.h"
#include "peers.h"

#include <math.h>
#include <stdatomic.h>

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
    } else {
        rounds->carried_time += round->ended - smaller(round->ended, rounds->measured_from);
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
