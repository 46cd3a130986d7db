#include "arrivals.h"

#include "numbers.h"
#include "random.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

#define FIELD(name) offsetof(struct arrival_options, name)

/* A percentile means little unless this many requests could lie beyond it. */
#define FEWEST_IN_TAIL 3

const struct option_spec arrival_option_specs[] = {
    {"ai_arrival_rate", OPTION_NUMBER, FIELD(rate), "0", .most = 1e8,
     .help = "Poisson arrivals per second on this host. 0 keeps a fixed number in flight"},
    {"ai_latency_target", OPTION_TIME, FIELD(latency_target), "0", ROLE_SCENARIO,
     .help = "The latency that passes, from a request's scheduled arrival; 0 is no target"},
    {"ai_latency_percentile", OPTION_NUMBER, FIELD(latency_percentile), "99", ROLE_SCENARIO,
     .least = 1, .most = 99.99, .help = "The percentage of requests that must meet the target"},
    {0},
};

struct arrivals arrivals_of(const struct arrival_options *options, const struct job *job,
                            unsigned clone)
{
    uint64_t host_key = random_at(hash_text(job->fio.seed, "arrivals"), job->options.first_rank);
    return (struct arrivals){
        .key = random_at(host_key, clone),
        .mean_gap = ratio((double)SECOND * job->clones, options->rate),
    };
}

static uint64_t next_gap(struct arrivals *arrivals)
{
    double fraction = random_fraction(random_at(arrivals->key, arrivals->count++));
    return (uint64_t)fmin(0x1p60, round(-arrivals->mean_gap * log1p(-fraction)));
}

uint64_t arrivals_due(struct arrivals *arrivals, const struct job *job)
{
    if (!arrivals->due)
        arrivals->due = crew_started_at(job->crew) + next_gap(arrivals);
    return arrivals->due;
}

uint64_t arrivals_take(struct arrivals *arrivals, const struct job *job)
{
    uint64_t due = arrivals_due(arrivals, job);
    arrivals->due += next_gap(arrivals);
    return due;
}

uint64_t arrivals_abandon(struct arrivals *arrivals, const struct job *job, uint64_t now,
                          uint64_t target)
{
    enum { COUNTED_ONE_BY_ONE = 1 << 20 };
    uint64_t overdue = 0, limit = now - smaller(now, target);
    while (arrivals->mean_gap > 0 && arrivals_due(arrivals, job) < limit) {
        if (overdue == COUNTED_ONE_BY_ONE)
            return overdue + (uint64_t)((double)(limit - arrivals->due) / arrivals->mean_gap);
        arrivals_take(arrivals, job);
        overdue++;
    }
    return overdue;
}

static uint64_t count_within(const struct histogram *latency, uint64_t target)
{
    uint64_t within = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        within += histogram_bucket_value(bucket) <= target ? latency->buckets[bucket] : 0;
    return within;
}

void arrivals_report(const struct arrival_options *options, const struct histogram *latency,
                     uint64_t overdue, struct report *report)
{
    report_number(report->metrics, "arrival_rate_per_second",
                  options->rate > 0 ? options->rate : NAN);
    if (!options->latency_target)
        return;
    uint64_t requests = latency->count + overdue;
    double percentile = options->latency_percentile;
    double met =
        100 * ratio((double)count_within(latency, options->latency_target), (double)requests);
    struct shown target = show_seconds(in_seconds(options->latency_target));
    report_number(report->metrics, "latency_target_ms", 1e3 * in_seconds(options->latency_target));
    report_number(report->metrics, "latency_target_percentile", percentile);
    report_number(report->metrics, "within_target_percent", met);
    report_count(report->metrics, "overdue_requests", overdue);
    report_line(report, "target", "%.2f%% within %s (%g%% wanted); %" PRIu64 " left overdue", met,
                target.text, percentile, overdue);

    double fewest = round(FEWEST_IN_TAIL * 100 / (100 - percentile));
    double missed = (100 - met) / 100 * (double)requests;
    report->kept_up = options->rate > 0 && met >= percentile;
    if ((double)requests < fewest && missed <= FEWEST_IN_TAIL)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: %" PRIu64 " requests, and p%g needs %.0f", requests,
                       percentile, fewest);
    else if (met < percentile)
        report_verdict(report, STATUS_FAIL, "%.2f%% of requests met the target of %s; %g%% must",
                       met, target.text, percentile);
}
