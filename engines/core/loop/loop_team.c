#include "loop_team.h"

#include "numbers.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#define WATCH_INTERVAL (100 * MILLISECOND)

/* A fault is left in the crew. */
static void *run_to_end(void *context)
{
    const struct loop_config *config = context;
    struct fault fault = {0};
    struct loop *loop = loop_create(config, &fault);
    if (loop)
        loop_run(loop);
    else
        crew_stop(config->crew, &fault);
    loop_destroy(loop);
    return NULL;
}

static bool disband(struct crew *crew, struct fault *fault)
{
    crew_fault(crew, fault);
    crew_destroy(crew);
    return !fault->kind;
}

bool loop_run_alone(struct loop_config config, struct fault *fault)
{
    if (!(config.crew = crew_create(1, fault)))
        return false;
    run_to_end(&config);
    return disband(config.crew, fault);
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

bool loop_team_run(struct loop_config config, struct planner *const *planners, unsigned count,
                   loop_team_watch *watch, void *context, struct fault *fault)
{
    struct loop_config configs[LOOP_TEAM_MOST];
    pthread_t threads[LOOP_TEAM_MOST];
    if (!(config.crew = crew_create(count, fault)))
        return false;
    struct fault own = {0};
    unsigned started = 0;
    for (; started < count; started++) {
        config.planner = planners[started];
        config.member = started;
        configs[started] = config;
        int error = pthread_create(&threads[started], NULL, run_to_end, &configs[started]);
        if (error) {
            fail_io(&own, error, "cannot start a thread: %s", strerror(error));
            crew_stop(config.crew, &own);
            break;
        }
    }
    for (unsigned index = 0; index < started; index++) {
        while (!join_soon(threads[index])) {
            if (!watch(context, &own))
                crew_stop(config.crew, &own);
        }
    }
    return disband(config.crew, fault);
}
