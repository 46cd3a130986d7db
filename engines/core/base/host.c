#include "host.h"

#include "numbers.h"
#include "random.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t host_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t host_memory_bytes(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

unsigned host_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)CPU_COUNT(&allowed);
}

uint64_t host_nonce(void)
{
    uint64_t entropy = 0;
    while (getrandom(&entropy, sizeof entropy, 0) < 0 && errno == EINTR)
        continue;
    return random_at(entropy, read_clock(CLOCK_REALTIME));
}

uint64_t host_raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

bool host_pins_freely(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return true;
    /* Root in a container may lack the privilege, so the kernel is asked. This takes no memory. */
    size_t beyond = limit.rlim_cur + 1;
    void *trial = mmap(NULL, beyond, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return trial != MAP_FAILED && munmap(trial, beyond) == 0;
}

/* The second field of schedstat. Kernels built without it count as never waiting. */
static uint64_t time_waiting_for_core(void)
{
    char line[96] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    if (!rest)
        return 0;
    strtoull(line, &rest, 10);
    return strtoull(rest, NULL, 10);
}

struct cpu_use host_cpu_use(void)
{
    return (struct cpu_use){
        .process = read_clock(CLOCK_PROCESS_CPUTIME_ID),
        .thread = read_clock(CLOCK_THREAD_CPUTIME_ID) + time_waiting_for_core(),
    };
}
