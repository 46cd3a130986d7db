#include "layout_team.h"

#include "host.h"
#include "loop.h"
#include "numbers.h"
#include "units.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WATCH_INTERVAL (100 * MILLISECOND)
#define SAVE_INTERVAL (2 * SECOND)

enum { THREADS_MOST = 32, LANES_MOST = 32 };

struct worker {
    struct loop_config config;
    pthread_t thread;
};

struct team {
    const struct job *job;
    struct part_supply *supply;
    struct manifest *manifest;
    struct crew *crew;
    uint64_t first_part, began, saved_at;
    unsigned started;
    struct worker workers[THREADS_MOST];
};

static void *work(void *context)
{
    struct worker *worker = context;
    struct fault fault = {0};
    struct loop *loop = loop_create(&worker->config, &fault);
    if (loop)
        loop_run(loop);
    else
        crew_stop(worker->config.crew, &fault);
    loop_destroy(loop);
    return NULL;
}

static uint64_t durable_parts(const struct team *team)
{
    uint64_t durable = smaller(atomic_load(&team->supply->next), team->supply->end);
    for (unsigned index = 0; index < team->started; index++)
        durable = smaller(durable, part_writer_oldest(team->workers[index].config.planner));
    return durable;
}

static bool save_progress(struct team *team, struct fault *fault)
{
    if (!team->manifest)
        return true;
    json_object_set_new(json_object_get(team->manifest->json, "written"),
                        team->supply->family->name, json_integer((json_int_t)durable_parts(team)));
    team->saved_at = host_now();
    return manifest_save(team->manifest, fault);
}

static void watch(struct team *team)
{
    const struct job *job = team->job;
    const struct part_supply *supply = team->supply;
    struct fault fault = {0};
    double written = (double)atomic_load(&supply->bytes_written);
    double expected = (double)(supply->end - team->first_part) *
                      (double)supply->family->mean_bytes / (double)supply->parts_per_file;
    job_progress(job, "laying out %s of %s, %s/s", show_bytes(written).text,
                 show_bytes(expected).text,
                 show_bytes(ratio(written, in_seconds(host_now() - team->began))).text);
    if (job->host.interrupted(job->host.context))
        fail_interrupted(&fault);
    else if (host_now() - team->saved_at >= SAVE_INTERVAL)
        save_progress(team, &fault);
    if (fault.kind)
        crew_stop(team->crew, &fault);
}

static bool join_soon(pthread_t thread)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    uint64_t nanoseconds = (uint64_t)deadline.tv_nsec + WATCH_INTERVAL;
    deadline.tv_sec += (time_t)(nanoseconds / SECOND);
    deadline.tv_nsec = (long)(nanoseconds % SECOND);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static bool start_worker(struct team *team, unsigned lanes, struct fault *fault)
{
    struct part_supply *supply = team->supply;
    struct worker *worker = &team->workers[team->started];
    worker->config = (struct loop_config){
        .planner = part_writer_create(supply, lanes, fault),
        .transport = transport_for_untimed_work(team->job->transport),
        .local = team->job->local,
        .depth = (unsigned)larger(lanes, smaller(lanes * WRITES_PER_PART, LANES_MOST)),
        .buffer_bytes = supply->request_bytes,
        .alignment = supply->alignment,
        .crew = team->crew,
        .member = team->started,
    };
    if (!worker->config.planner)
        return false;
    int error = pthread_create(&worker->thread, NULL, work, worker);
    if (error) {
        worker->config.planner->destroy(worker->config.planner);
        return fail_io(fault, error, "cannot start a thread: %s", strerror(error));
    }
    team->started++;
    return true;
}

bool layout_team_run(const struct job *job, struct part_supply *supply, struct manifest *manifest,
                     struct fault *fault)
{
    struct team team = {.job = job, .supply = supply, .manifest = manifest};
    team.first_part = atomic_load(&supply->next);
    team.began = team.saved_at = host_now();
    uint64_t parts = supply->end - team.first_part, descriptors = job->descriptor_limit / 2;
    unsigned threads =
        (unsigned)smaller(smaller(parts, host_cores()), smaller(THREADS_MOST, descriptors / 8 + 1));
    unsigned lanes = (unsigned)smaller(smaller(LANES_MOST, divide_up(parts, threads)),
                                       larger(1, descriptors / threads / 2));
    if (!(team.crew = crew_create(threads, fault)))
        return false;
    while (team.started < threads && start_worker(&team, lanes, fault))
        continue;
    if (fault->kind)
        crew_stop(team.crew, fault);
    for (unsigned index = 0; index < team.started; index++) {
        while (!join_soon(team.workers[index].thread))
            watch(&team);
    }
    crew_fault(team.crew, fault);
    save_progress(&team, fault);
    for (unsigned index = 0; index < team.started; index++)
        team.workers[index].config.planner->destroy(team.workers[index].config.planner);
    crew_destroy(team.crew);
    return !fault->kind;
}
