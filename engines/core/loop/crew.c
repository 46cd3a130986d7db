#include "crew.h"

#include "numbers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/* A capped crew may catch up on this much time, which a late wake-up would otherwise lose. */
#define RATE_CREDIT MILLISECOND

struct member {
    _Alignas(64) atomic_bool asleep;
    atomic_bool left;
    int doorbell;
};

struct crew {
    pthread_mutex_t lock;
    unsigned size;
    atomic_uint joined, gone;
    atomic_bool stopped;
    _Atomic uint64_t started_at;
    _Alignas(64) _Atomic uint64_t news;
    _Alignas(64) _Atomic uint64_t rate_free_at;
    struct fault fault;
    struct member members[];
};

void *shared_memory_create(size_t bytes, struct fault *fault)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    fail_memory(fault);
    return NULL;
}

void shared_memory_destroy(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

static size_t crew_bytes(unsigned members)
{
    return sizeof(struct crew) + members * sizeof(struct member);
}

struct crew *crew_create(unsigned members, struct fault *fault)
{
    struct crew *crew = shared_memory_create(crew_bytes(members), fault);
    if (!crew)
        return NULL;
    crew->size = members;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&crew->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);

    int error = 0;
    for (unsigned member = 0; member < members; member++) {
        int doorbell = members > 1 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
        crew->members[member].doorbell = doorbell;
        if (members > 1 && doorbell < 0)
            error = errno;
    }
    if (!error)
        return crew;
    fail_io(fault, error, "cannot connect %u jobs: %s", members, strerror(error));
    crew_destroy(crew);
    return NULL;
}

bool crew_listen(struct crew *crew, struct fault *fault)
{
    struct member *first = crew->members;
    return first->doorbell >= 0 ||
           (first->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 ||
           fail_errno(fault, "connect", "the hosts");
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    for (unsigned member = 0; member < crew->size; member++) {
        if (crew->members[member].doorbell >= 0)
            close(crew->members[member].doorbell);
    }
    shared_memory_destroy(crew, crew_bytes(crew->size));
}

void crew_lock(struct crew *crew)
{
    /* The death itself is noticed, and ends the run, elsewhere. */
    if (pthread_mutex_lock(&crew->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&crew->lock);
}

void crew_unlock(struct crew *crew)
{
    pthread_mutex_unlock(&crew->lock);
}

void crew_announce(struct crew *crew)
{
    atomic_fetch_add(&crew->news, 1);
    for (struct member *member = crew->members; member < crew->members + crew->size; member++) {
        if (atomic_load(&member->asleep) && atomic_exchange(&member->asleep, false) &&
            member->doorbell >= 0)
            eventfd_write(member->doorbell, 1);
    }
}

uint64_t crew_news(const struct crew *crew)
{
    return atomic_load(&crew->news);
}

int crew_doorbell(const struct crew *crew, unsigned member)
{
    return crew->members[member].doorbell;
}

bool crew_may_sleep(struct crew *crew, unsigned member, uint64_t seen)
{
    atomic_store(&crew->members[member].asleep, true);
    return crew_news(crew) == seen;
}

void crew_woke(struct crew *crew, unsigned member)
{
    atomic_store_explicit(&crew->members[member].asleep, false, memory_order_relaxed);
}

void crew_join(struct crew *crew, uint64_t now)
{
    if (atomic_fetch_add(&crew->joined, 1) + 1 == crew->size)
        atomic_store(&crew->started_at, now);
}

uint64_t crew_started_at(const struct crew *crew)
{
    return atomic_load(&crew->started_at);
}

void crew_stop(struct crew *crew, const struct fault *fault)
{
    crew_lock(crew);
    if (fault && crew->fault.kind == FAULT_NONE)
        crew->fault = *fault;
    atomic_store(&crew->stopped, true);
    crew_unlock(crew);
    crew_announce(crew);
}

bool crew_is_stopped(const struct crew *crew)
{
    return atomic_load(&crew->stopped);
}

void crew_fault(struct crew *crew, struct fault *fault)
{
    crew_lock(crew);
    if (fault->kind == FAULT_NONE)
        *fault = crew->fault;
    crew_unlock(crew);
}

bool crew_leave(struct crew *crew, unsigned member)
{
    return !atomic_exchange(&crew->members[member].left, true) &&
           atomic_fetch_add(&crew->gone, 1) + 1 == crew->size;
}

bool crew_has_left(const struct crew *crew, unsigned member)
{
    return atomic_load(&crew->members[member].left);
}

uint64_t crew_reserve(struct crew *crew, uint64_t bytes, uint64_t bytes_per_second, uint64_t now)
{
    uint64_t duration = (uint64_t)((double)bytes * SECOND / (double)bytes_per_second + 0.5);
    uint64_t free_at = atomic_load(&crew->rate_free_at), start;
    do
        start = larger(free_at, now - smaller(now, RATE_CREDIT));
    while (!atomic_compare_exchange_weak(&crew->rate_free_at, &free_at, start + duration));
    return start;
}
