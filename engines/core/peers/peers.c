#include "peers.h"

#include "board.h"
#include "host.h"
#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Waiting hosts read the board some 4000 times a second in all, and none more than 500 times. */
#define BOARD_PAUSE (2 * MILLISECOND)
#define BOARD_PAUSE_PER_HOST (250 * MICROSECOND)
#define LONG_PAUSE (50 * MILLISECOND)

/* A value is stored before its count, and read after it. */
struct mark {
    _Atomic uint64_t count, value, at;
};

struct peers {
    const struct job *job;
    int link; /* to the fio-ai command; -1 where there is a board */
    int bell; /* rung on arriving */
    struct mark arrived[MEETINGS], passed[MEETINGS];
    _Atomic uint64_t busy_since;
    atomic_bool dismissed;

    /* Of whichever thread does the talking. */
    struct board *board;
    struct standing sent, agreed;
    bool has_liaison;
    pthread_t liaison;
};

static void set_mark(struct mark *mark, uint64_t count, uint64_t value, uint64_t at)
{
    atomic_store(&mark->value, value);
    atomic_store(&mark->at, at);
    atomic_store(&mark->count, count);
}

void peers_arrive(struct peers *peers, enum meeting kind, uint64_t count, uint64_t value)
{
    set_mark(&peers->arrived[kind], count, value, 0);
    eventfd_write(peers->bell, 1);
}

struct passage peers_passed(const struct peers *peers, enum meeting kind)
{
    const struct mark *mark = &peers->passed[kind];
    uint64_t count = atomic_load(&mark->count);
    return (struct passage){count, atomic_load(&mark->value), atomic_load(&mark->at)};
}

static bool exchange_on_link(struct peers *peers, const struct standing *own, struct fault *fault)
{
    struct standing news;
    ssize_t bytes;
    if (standing_is_ahead(own, &peers->sent) &&
        send(peers->link, own, sizeof *own, MSG_NOSIGNAL) == sizeof *own)
        peers->sent = *own;
    while ((bytes = recv(peers->link, &news, sizeof news, MSG_DONTWAIT)) == sizeof news)
        peers->agreed = news;
    return (bytes < 0 && (errno == EAGAIN || errno == EINTR)) ||
           fail_io(fault, EPIPE, "the fio-ai command, which joins the hosts, is gone");
}

/* Returns how long to pause before the next exchange, or 0 on a fault. */
static uint64_t exchange(struct peers *peers, struct fault *fault)
{
    struct standing own;
    eventfd_t rings;
    eventfd_read(peers->bell, &rings);
    for (unsigned kind = 0; kind < MEETINGS; kind++) {
        own.counts[kind] = atomic_load(&peers->arrived[kind].count);
        own.values[kind] = atomic_load(&peers->arrived[kind].value);
    }
    atomic_store(&peers->busy_since, host_now());
    bool exchanged = peers->board ? board_exchange(peers->board, &own, &peers->agreed, fault)
                                  : exchange_on_link(peers, &own, fault);
    atomic_store(&peers->busy_since, NEVER);
    if (!exchanged)
        return 0;
    bool news = false;
    for (unsigned kind = 0; kind < MEETINGS; kind++) {
        if (peers->agreed.counts[kind] == atomic_load(&peers->passed[kind].count))
            continue;
        set_mark(&peers->passed[kind], peers->agreed.counts[kind], peers->agreed.values[kind],
                 host_now());
        news = true;
    }
    if (news && peers->job->crew)
        crew_announce(peers->job->crew);
    return peers->board && standing_is_ahead(&own, &peers->agreed)
               ? larger(BOARD_PAUSE, BOARD_PAUSE_PER_HOST * peers->job->options.hosts)
               : LONG_PAUSE;
}

static void pause_for(const struct peers *peers, uint64_t time)
{
    struct pollfd sources[] = {{peers->bell, POLLIN, 0}, {peers->link, POLLIN, 0}};
    ppoll(sources, COUNT_OF(sources),
          &(struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)}, NULL);
}

static bool refuse_absence(const struct peers *peers, struct fault *fault)
{
    const struct job *job = peers->job;
    struct shown waited = show_seconds(in_seconds(job->options.host_timeout));
    if (job->options.host)
        return fail_io(fault, ETIMEDOUT,
                       "this host does not see the same directory as the first: that one's files "
                       "did not appear in %s within %s, or another run has replaced them",
                       peers->board->folder, waited.text);
    return fail_io(fault, ETIMEDOUT,
                   "ai_host=%" PRIu64
                   " did not start, or does not see the same directory: its file "
                   "did not appear in %s",
                   peers->board->absent, peers->board->folder);
}

bool peers_meet(const struct job *job, enum meeting kind, uint64_t *value, struct fault *fault)
{
    struct peers *peers = job->peers;
    if (!peers)
        return true;
    uint64_t count = atomic_load(&peers->arrived[kind].count) + 1, began = host_now();
    /* The first host waits longer, so that one which cannot see it says so itself. */
    uint64_t patience = job->options.host_timeout * (job->options.host ? 1 : 2);
    peers_arrive(peers, kind, count, value ? *value : 0);
    for (uint64_t pause; (pause = exchange(peers, fault)); pause_for(peers, pause)) {
        struct passage passage = peers_passed(peers, kind);
        if (passage.count >= count) {
            if (value)
                *value = passage.value;
            return true;
        }
        if (job->host.interrupted(job->host.context))
            return fail_interrupted(fault);
        if (patience && peers->board && board_is_waiting_for_contact(peers->board) &&
            host_now() - began > patience)
            return refuse_absence(peers, fault);
        /* Another host's layout may take hours. */
        pause = larger(pause, smaller(LONG_PAUSE, (host_now() - began) / 16));
    }
    return false;
}

static void *liaise(void *context)
{
    struct peers *peers = context;
    struct fault fault = {0};
    for (uint64_t pause; (pause = exchange(peers, &fault)); pause_for(peers, pause)) {
        if (atomic_load(&peers->dismissed))
            return NULL;
    }
    crew_stop(peers->job->crew, &fault);
    return NULL;
}

bool peers_start_liaison(struct peers *peers, struct fault *fault)
{
    int error = pthread_create(&peers->liaison, NULL, liaise, peers);
    peers->has_liaison = !error;
    return !error || fail_io(fault, error, "cannot start a thread: %s", strerror(error));
}

void peers_stop_liaison(struct peers *peers)
{
    atomic_store(&peers->dismissed, true);
    eventfd_write(peers->bell, 1);
    if (peers->has_liaison)
        pthread_join(peers->liaison, NULL);
    peers->has_liaison = false;
}

uint64_t peers_busy_since(const struct peers *peers)
{
    return peers ? atomic_load(&peers->busy_since) : NEVER;
}

void peers_abandon(struct peers *peers)
{
    if (peers && peers->board && !peers->has_liaison)
        board_abandon(peers->board);
}

bool peers_in_lock_step(const struct job *job)
{
    return job->options.link;
}

static bool find_link(struct peers *peers, uint64_t number, struct fault *fault)
{
    const char *list = getenv(LINKS_VARIABLE);
    for (; list && number > 1; number--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    peers->link = list ? (int)strtol(list, NULL, 10) : -1;
    return list || fail_input(fault, "ai_link is set by the fio-ai command alone: remove it");
}

bool peers_open(struct job *job, struct fault *fault)
{
    const struct job_options *options = &job->options;
    if (options->hosts && options->host >= options->hosts)
        return fail_input(fault, "ai_host=%" PRIu64 ": expected less than ai_hosts=%" PRIu64,
                          options->host, options->hosts);
    if (!options->hosts && (options->host || options->meeting || options->link))
        return fail_input(fault, "ai_host and ai_meeting need ai_hosts");
    if (options->hosts < 2 || (!options->meeting && !options->link))
        return true;
    struct peers *peers = job->peers = shared_memory_create(sizeof *peers, fault);
    if (!peers)
        return false;
    peers->job = job;
    peers->link = -1;
    peers->busy_since = NEVER;
    if ((peers->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail_errno(fault, "connect", "the hosts");
    bool opened = options->link ? find_link(peers, options->link, fault)
                                : (peers->board = shared_memory_create(board_bytes(job), fault)) &&
                                      board_open(peers->board, job, fault);
    return opened && peers_meet(job, MEET_SETUP, NULL, fault);
}

void peers_close(struct peers *peers)
{
    if (!peers)
        return;
    if (peers->bell >= 0)
        close(peers->bell);
    shared_memory_destroy(peers->board, board_bytes(peers->job));
    shared_memory_destroy(peers, sizeof *peers);
}
