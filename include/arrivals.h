/* Open-loop load: when requests arrive, and how a run is judged against a latency target. */
#pragma once

#include "job.h"
#include "report.h"

struct arrival_options {
    double rate; /* per second on this host; 0 is a closed loop */
    uint64_t latency_target;
    double latency_percentile;
};

/* ai_arrival_rate, ai_latency_target and ai_latency_percentile. */
extern const struct option_spec arrival_option_specs[];

/* One clone's share of a Poisson stream. Latency runs from `due`, however late a request starts. */
struct arrivals {
    uint64_t key, count;
    double mean_gap;
    uint64_t due; /* of the next request; 0 until the first call of arrivals_due */
};

struct arrivals arrivals_of(const struct arrival_options *options, const struct job *job,
                            unsigned clone);

/* When the next request is due. Only for a running job. */
uint64_t arrivals_due(struct arrivals *arrivals, const struct job *job);

/* Returns that time, and moves on to the request after it. */
uint64_t arrivals_take(struct arrivals *arrivals, const struct job *job);

/*
 * For a run that ends at `now`: takes the requests that were due and never started, and returns
 * how many of them have already waited longer than `target`.
 */
uint64_t arrivals_abandon(struct arrivals *arrivals, const struct job *job, uint64_t now,
                          uint64_t target);

/*
 * Adds the target's metrics, row and verdict. `overdue` counts unfinished requests that were past
 * the target when the run ended: an overloaded system must not pass by leaving them out.
 */
void arrivals_report(const struct arrival_options *options, const struct histogram *latency,
                     uint64_t overdue, struct report *report);
