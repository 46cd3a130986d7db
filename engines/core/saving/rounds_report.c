/* Saves and restores in a record. */
#include "clone.h"
#include "numbers.h"
#include "rounds.h"
#include "units.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

uint64_t rounds_unfinished_time(const struct rounds *rounds, const struct job *job)
{
    uint64_t started = rounds->current.started;
    return started ? job->totals->ended - smaller(job->totals->ended, started) : 0;
}

uint64_t rounds_working_time(const struct rounds *rounds, const struct job *job)
{
    return rounds->time + rounds->delete_time + rounds->carried_time +
           rounds_unfinished_time(rounds, job);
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
