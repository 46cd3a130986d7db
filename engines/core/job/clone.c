#include "clone.h"

#include "host.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

struct clone {
    const struct job *job;
    struct planner *planner;
    struct loop *loop;
    uint64_t began; /* 0 until it has */
    struct cpu_use cpu_before;
    struct tally tally;
};

static void discard(struct clone *clone)
{
    loop_destroy(clone->loop);
    if (clone->planner)
        clone->planner->destroy(clone->planner);
    free(clone);
}

struct clone *clone_start(const struct job *job, unsigned index,
                          void (*on_transfer)(void *context, const struct op *op), void *context,
                          struct fault *fault)
{
    struct clone *clone = calloc(1, sizeof *clone);
    if (!clone) {
        fail_memory(fault);
        return NULL;
    }
    clone->job = job;
    clone->planner = job->engine->start(job, index, &clone->tally, fault);
    struct loop_config config = {
        .planner = clone->planner,
        .transport = job->transport,
        .url = job->objects ? job->options.dataset ?: job->options.url : NULL,
        .local = job->local,
        .depth = job->depth,
        .buffer_bytes = job_buffer_bytes(job),
        .alignment = job->alignment,
        .crew = job->crew,
        .member = index,
        .bytes_per_second = job->options.rate,
        .on_transfer = on_transfer,
        .context = context,
    };
    if (clone->planner && (clone->loop = loop_create(&config, fault)))
        return clone;
    fail_unexplained(fault);
    discard(clone);
    return NULL;
}

struct loop *clone_loop(struct clone *clone)
{
    return clone->loop;
}

static void measure_from(struct clone *clone, uint64_t time)
{
    clone->began = loop_stats(clone->loop)->began = time;
    clone->cpu_before = host_cpu_use();
}

void clone_begin(struct clone *clone)
{
    measure_from(clone, crew_started_at(clone->job->crew));
    loop_wait(clone->loop, 0); /* reads the clock */
}

void clone_restart(struct clone *clone)
{
    memset(&clone->tally, 0, sizeof clone->tally);
    memset(loop_stats(clone->loop), 0, sizeof(struct io_stats));
    measure_from(clone, host_now());
    if (clone->planner->restart)
        clone->planner->restart(clone->planner, clone->began);
}

static void add_to_totals(struct clone *clone, uint64_t ended, struct job_totals *totals)
{
    const struct io_stats *io = loop_stats(clone->loop);
    for (unsigned direction = OP_READ; direction <= OP_WRITE; direction++) {
        totals->io.bytes[direction] += io->bytes[direction];
        series_merge(&totals->io.bytes_over_time[direction], &io->bytes_over_time[direction]);
    }
    for (unsigned kind = 0; kind < OP_KINDS; kind++)
        histogram_merge(&totals->io.latency[kind], &io->latency[kind]);
    histogram_merge(&totals->io.lag, &io->lag);
    transport_stats_merge(&totals->io.transport, &io->transport);
    for (unsigned slot = 0; slot < TALLY_COUNTERS; slot++)
        totals->tally.counters[slot] += clone->tally.counters[slot];
    for (unsigned slot = 0; slot < TALLY_LATENCIES; slot++)
        histogram_merge(&totals->tally.latencies[slot], &clone->tally.latencies[slot]);

    totals->began = totals->began ? smaller(totals->began, clone->began) : clone->began;
    totals->ended = larger(totals->ended, ended);
    struct cpu_use cpu = host_cpu_use();
    uint64_t process = cpu.process - clone->cpu_before.process;
    /* Threads all see the one process's time. */
    totals->cpu_time =
        clone->job->fio.threads ? larger(totals->cpu_time, process) : totals->cpu_time + process;
    totals->busiest_time = larger(totals->busiest_time, cpu.thread - clone->cpu_before.thread);
}

void clone_end(struct clone *clone)
{
    loop_stop(clone->loop);
    loop_run(clone->loop);
    if (clone->began) {
        uint64_t ended = host_now();
        /* Nothing new is asked of storage after the stop, so no stall or wait goes on past it. */
        uint64_t stopped = larger(clone->began, loop_stats(clone->loop)->stopped);
        if (clone->planner->finish)
            clone->planner->finish(clone->planner, stopped);
        crew_lock(clone->job->crew);
        add_to_totals(clone, ended, clone->job->totals);
        crew_unlock(clone->job->crew);
    }
    discard(clone);
}
