/*
 * run_job ENGINE DIRECTORY CLONES [ai_option=value]...: runs one job without fio, its clones as
 * threads, and prints the record. It starts in milliseconds, and every leak in it is the suite's.
 * $DIRECT stands for direct=1. Exits 0, 1 after a fault, or 2 if it left a descriptor open.
 */
#include "clone.h"
#include "host.h"
#include "record.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CLONES_MOST = 64 };

struct runner {
    const struct job *job;
    unsigned index;
    pthread_t thread;
};

static bool never(void *context)
{
    (void)context;
    return false;
}

static void say_nothing(void *context, const char *text)
{
    (void)context;
    (void)text;
}

static void *run_clone(void *context)
{
    const struct runner *runner = context;
    struct crew *crew = runner->job->crew;
    struct fault fault = {0};
    struct clone *clone = clone_start(runner->job, runner->index, NULL, NULL, &fault);
    if (!clone) {
        crew_stop(crew, &fault);
        return NULL;
    }
    crew_join(crew, host_now());
    while (!crew_started_at(crew) && !crew_is_stopped(crew))
        usleep(100);
    if (crew_started_at(crew)) {
        clone_begin(clone);
        loop_run(clone_loop(clone));
    }
    clone_end(clone);
    return NULL;
}

static void run_clones(const struct job *job, struct fault *fault)
{
    struct runner runners[CLONES_MOST];
    unsigned count = job->clones;
    for (unsigned index = 0; index < count; index++) {
        runners[index] = (struct runner){.job = job, .index = index};
        pthread_create(&runners[index].thread, NULL, run_clone, &runners[index]);
    }
    for (unsigned index = 0; index < count; index++)
        pthread_join(runners[index].thread, NULL);
    crew_fault(job->crew, fault);
}

static int count_descriptors(void)
{
    struct dirent **entries;
    int count = scandir("/proc/self/fd", &entries, NULL, NULL);
    for (int index = 0; index < count; index++)
        free(entries[index]);
    free(entries);
    return count;
}

int main(int count, char **arguments)
{
    const struct engine *const *engine = all_engines;
    while (count > 3 && *engine && strcmp((*engine)->name, arguments[1]) != 0)
        engine++;
    if (count < 4 || count > SETTINGS_MOST || !*engine || atoi(arguments[3]) > CLONES_MOST)
        return 64;
    struct option_value values[SETTINGS_MOST];
    for (int index = 4; index < count; index++) {
        const char *name = strsep(&arguments[index], "=");
        values[index - 4] = (struct option_value){name, arguments[index]};
    }

    int descriptors = count_descriptors();
    struct job_request request = {.name = "job",
                                  .directory = arguments[2],
                                  .clones = (unsigned)atoi(arguments[3]),
                                  .threads = true,
                                  .direct = getenv("DIRECT"),
                                  .invalidate = true,
                                  .loops = 1};
    struct job *job = job_create(*engine, &request, &(struct job_host){never, .say = say_nothing});
    struct fault fault = {0};
    bool prepared = job_resolve(job, values, (size_t)count - 4, &fault) && job_prepare(job, &fault);
    if (prepared)
        run_clones(job, &fault);
    json_t *record = record_build(job, prepared ? RECORD_FINAL : RECORD_REFUSED, &fault);
    json_dumpf(record, stdout, 0);
    json_decref(record);
    job_destroy(job);
    return count_descriptors() != descriptors ? 2 : fault.kind != FAULT_NONE;
}
