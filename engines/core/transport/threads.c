/* The `sync` transport: a thread per operation in flight, each making blocking calls. */
#include "backends.h"

#include "numbers.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STACK_BYTES (256 * KIB)

struct worker {
    struct threads *threads;
    pthread_t thread;
    sem_t has_work;
    struct op *op; /* NULL ends the thread */
    struct worker *next;
};

struct threads {
    struct transport transport;
    struct executor executor;
    int doorbell, wakeup;

    /* The owner's. The most recently used worker is on top, with its caches warm. */
    struct worker *idle;
    unsigned started;

    /* Shared with the workers. */
    _Atomic(struct worker *) finished;
    atomic_bool owner_asleep;

    struct worker workers[];
};

static void *work(void *context)
{
    struct worker *worker = context;
    struct threads *threads = worker->threads;
    for (;;) {
        while (sem_wait(&worker->has_work) != 0)
            continue;
        if (!worker->op)
            return NULL;
        threads->executor.execute(threads->executor.context, worker->op,
                                  (unsigned)(worker - threads->workers));
        worker->next = atomic_load(&threads->finished);
        while (!atomic_compare_exchange_weak(&threads->finished, &worker->next, worker))
            continue;
        if (atomic_exchange(&threads->owner_asleep, false))
            eventfd_write(threads->wakeup, 1);
    }
}

static void threads_submit(struct transport *transport, struct op *op)
{
    struct threads *threads = (struct threads *)transport;
    struct worker *worker = threads->idle;
    threads->idle = worker->next;
    worker->op = op;
    sem_post(&worker->has_work);
}

static bool reap(struct threads *threads, struct op_queue *finished)
{
    if (!atomic_load(&threads->finished))
        return false;
    struct worker *oldest = NULL, *next;
    for (struct worker *worker = atomic_exchange(&threads->finished, NULL); worker; worker = next) {
        next = worker->next;
        worker->next = oldest;
        oldest = worker;
    }
    for (struct worker *worker = oldest; worker; worker = next) {
        next = worker->next;
        queue_push(finished, worker->op);
        worker->next = threads->idle;
        threads->idle = worker;
    }
    return true;
}

static int threads_collect(struct transport *transport, uint64_t deadline,
                           struct op_queue *finished)
{
    struct threads *threads = (struct threads *)transport;
    if (reap(threads, finished) || !deadline)
        return 0;

    struct pollfd bells[] = {{threads->wakeup, POLLIN, 0}, {threads->doorbell, POLLIN, 0}};
    struct timespec timeout = time_until(deadline);
    atomic_store(&threads->owner_asleep, true);
    if (!atomic_load(&threads->finished) && ppoll(bells, COUNT_OF(bells), &timeout, NULL) < 0 &&
        errno != EINTR)
        return errno;
    atomic_store(&threads->owner_asleep, false);
    for (size_t bell = 0; bell < COUNT_OF(bells); bell++) {
        eventfd_t rings;
        if (bells[bell].revents)
            eventfd_read(bells[bell].fd, &rings);
    }
    reap(threads, finished);
    return 0;
}

static void threads_destroy(struct transport *transport)
{
    struct threads *threads = (struct threads *)transport;
    for (unsigned index = 0; index < threads->started; index++) {
        threads->workers[index].op = NULL;
        sem_post(&threads->workers[index].has_work);
    }
    for (unsigned index = 0; index < threads->started; index++)
        pthread_join(threads->workers[index].thread, NULL);
    if (threads->wakeup >= 0)
        close(threads->wakeup);
    if (threads->executor.destroy)
        threads->executor.destroy(threads->executor.context);
    free(threads);
}

/* Signals stay with fio's own threads. Returns 0 or an errno. */
static int start_workers(struct threads *threads, unsigned count)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = 0;
    while (!error && threads->started < count) {
        struct worker *worker = &threads->workers[threads->started];
        *worker = (struct worker){.threads = threads, .next = threads->idle};
        sem_init(&worker->has_work, 0, 0);
        error = pthread_create(&worker->thread, &attributes, work, worker);
        threads->idle = worker;
        threads->started += !error;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

struct transport *threads_create_with(const struct transport_config *config,
                                      struct executor executor, struct fault *fault)
{
    struct threads *threads = calloc(1, sizeof *threads + config->depth * sizeof(struct worker));
    if (!threads) {
        fail_memory(fault);
        if (executor.destroy)
            executor.destroy(executor.context);
        return NULL;
    }
    threads->transport = (struct transport){threads_submit, threads_collect, threads_destroy};
    threads->executor = executor;
    threads->doorbell = config->doorbell;
    threads->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int error = threads->wakeup < 0 ? errno : start_workers(threads, config->depth);
    if (error) {
        fail_io(fault, error, "cannot start %u I/O threads: %s; lower iodepth or raise ulimit -u",
                config->depth, strerror(error));
        threads_destroy(&threads->transport);
        return NULL;
    }
    return &threads->transport;
}

static void execute_plainly(void *context, struct op *op, unsigned worker)
{
    (void)context, (void)worker;
    posix_execute(op);
}

struct transport *threads_create(const struct transport_config *config, struct fault *fault)
{
    return threads_create_with(config, (struct executor){.execute = execute_plainly}, fault);
}
