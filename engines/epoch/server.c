/*
 * An inference server. Queries arrive at random, and each loads one sample on the first free
 * worker. A query's latency runs from its arrival until its sample is loaded.
 */
#include "cache_share.h"
#include "numbers.h"
#include "units.h"
#include "workers.h"

#include <stdlib.h>

enum { QUERIES, OVERDUE, SAMPLE_BYTES, PROBED_BYTES, CACHED_BYTES };

struct server {
    struct planner planner;
    const struct job *job;
    const struct epoch *epoch;
    struct workers workers;
    struct worker_queue free;
    struct arrivals arrivals;
    uint64_t working; /* workers with queries still to take or finish */
};

/* Every worker of every host has its own positions in an epoch's order. */
static uint64_t world_workers(const struct training *training)
{
    return training->world_streams * training->readers;
}

static uint64_t queries_per_worker(const struct training *training, const struct job *job)
{
    uint64_t passes = multiply_capped(training->epochs, job->fio.loops);
    return job->fio.time_based
               ? NEVER
               : multiply_capped(training->samples / world_workers(training), passes);
}

static void take_query(struct server *server, struct worker *worker)
{
    const struct training *training = &server->epoch->training;
    uint64_t workers = world_workers(training), per_epoch = training->samples / workers;
    uint64_t position =
        worker->turn % per_epoch * workers + worker->stream * training->readers + worker->index;
    worker->due = arrivals_take(&server->arrivals, server->job);
    workers_assign(&server->workers, worker,
                   (struct step_place){.epoch = worker->turn++ / per_epoch}, position, 1);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct server *server = (struct server *)planner;
    for (struct worker *worker; arrivals_due(&server->arrivals, server->job) <= turn->now &&
                                (worker = queue_pop(&server->free));)
        take_query(server, worker);
    if (server->free.first)
        turn->wake_at = arrivals_due(&server->arrivals, server->job);
    return workers_plan(&server->workers, !server->working, turn);
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct server *server = (struct server *)planner;
    struct worker *worker;
    if (!workers_complete(&server->workers, op, &worker, fault))
        return false;
    if (!worker)
        return true;
    struct tally *tally = server->workers.tally;
    histogram_add(&tally->latencies[LATENCY_QUERY], op->finished - worker->due);
    tally->counters[QUERIES]++;
    tally->counters[SAMPLE_BYTES] += worker->reader.load.bytes;
    tally->counters[PROBED_BYTES] += worker->reader.load.probed_bytes;
    tally->counters[CACHED_BYTES] += worker->reader.load.cached_bytes;
    worker->due = 0;
    if (worker->turn < queries_per_worker(&server->epoch->training, server->job))
        queue_push(&server->free, worker);
    else
        server->working--;
    return true;
}

static void finish(struct planner *planner, uint64_t now)
{
    struct server *server = (struct server *)planner;
    uint64_t target = server->epoch->arrivals.latency_target;
    uint64_t *overdue = &server->workers.tally->counters[OVERDUE];
    if (server->working)
        *overdue += arrivals_abandon(&server->arrivals, server->job, now, target);
    for (uint64_t index = 0; index < server->workers.count; index++) {
        uint64_t due = server->workers.all[index].due;
        *overdue += due && due + target < now;
    }
}

static void destroy(struct planner *planner)
{
    workers_release(&((struct server *)planner)->workers);
    free(planner);
}

struct planner *server_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault)
{
    const struct epoch *epoch = job->workload;
    struct server *server = malloc(sizeof *server);
    if (!server) {
        fail_memory(fault);
        return NULL;
    }
    *server = (struct server){
        .planner = {.next = next, .complete = complete, .finish = finish, .destroy = destroy},
        .job = job,
        .epoch = epoch,
        .arrivals = arrivals_of(&epoch->arrivals, job, clone),
    };
    if (!workers_hire(&server->workers, job, clone, tally, fault)) {
        destroy(&server->planner);
        return NULL;
    }
    server->working = server->workers.count;
    /* A clone with more workers takes more of the load. */
    server->arrivals.mean_gap *= (double)job->needs.tasks / job->clones / (double)server->working;
    for (uint64_t index = 0; index < server->workers.count; index++)
        queue_push(&server->free, &server->workers.all[index]);
    return &server->planner;
}

bool server_check(struct epoch *epoch, const struct job *job, struct fault *fault)
{
    static const char *const serving[] = {"ai_arrival_rate", "ai_latency_percentile", NULL};
    static const char *const batching[] = {"ai_prefetch",          "ai_steps",
                                           "ai_eval_every",        "ai_eval_files",
                                           "ai_eval_batch",        "ai_eval_step_time",
                                           "ai_au_target",         "ai_cache_ratio",
                                           "ai_checkpoint_steps",  "ai_checkpoint_epochs",
                                           "ai_checkpoint_at_end", NULL};
    struct training *training = &epoch->training;
    if (!epoch_serves(epoch))
        return settings_refuse(&job->settings, serving, "without ai_latency_target", fault);
    /* A profile may describe training too, which must not reach a server's plan. */
    training->steps = training->eval_every = 0;
    training->checkpoint_steps = training->checkpoint_epochs = 0;
    training->checkpoint_at_end = false;
    training->cache_ratio = 0;
    return settings_refuse(&job->settings, batching, "with ai_latency_target", fault);
}

bool server_resolve(struct epoch *epoch, const struct job *job, struct fault *fault)
{
    struct training *training = &epoch->training;
    if (!epoch_serves(epoch))
        return true;
    training->readers =
        larger(1, smaller(training->readers, training->samples / training->world_streams));
    double per_step = (double)(training->batch * training->streams);
    if (epoch->arrivals.rate == 0 && !training->step_time)
        return fail_input(fault, "ai_latency_target needs ai_arrival_rate or ai_step_time");
    if (job->smoke)
        epoch->arrivals.rate = per_step * 100;
    else if (epoch->arrivals.rate == 0)
        epoch->arrivals.rate = per_step / in_seconds(training->step_time);
    /* The plan's rates follow from the step time. */
    training->step_time = larger(1, (uint64_t)(per_step * SECOND / epoch->arrivals.rate));
    return true;
}

void server_report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct epoch *epoch = job->workload;
    const uint64_t *counters = tally->counters;
    double rate = ratio((double)counters[QUERIES], report->seconds);
    double bandwidth = ratio((double)counters[SAMPLE_BYTES], report->seconds);
    const struct histogram *latency = &tally->latencies[LATENCY_QUERY];
    report_count(report->metrics, "queries", counters[QUERIES]);
    report_number(report->metrics, "queries_per_second", rate);
    report_number(report->metrics, "query_p99_ms",
                  1e3 * in_seconds(histogram_percentile(latency, 99)));
    report_number(report->metrics, "delivered_bytes_per_second", bandwidth);
    report_number(report->metrics, "demand_bytes_per_second",
                  epoch->arrivals.rate * epoch->training.mean_sample_bytes);
    report_headline(report, "query_p99_ms", BETTER_LOWER);
    report_headline(report, "queries_per_second", BETTER_HIGHER);
    report_line(report, "queries", "%.1f/s of %.1f/s offered, %s/s", rate, epoch->arrivals.rate,
                show_bytes(bandwidth).text);
    arrivals_report(&epoch->arrivals, latency, counters[OVERDUE], report);
    cache_share_report(report, cache_share(job, counters[PROBED_BYTES], counters[CACHED_BYTES]),
                       false);
    training_judge_size(&epoch->training, report);
}
