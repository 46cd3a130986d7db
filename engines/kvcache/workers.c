/* A clone's share of the workers, each of which loads or stores one file at a time. */
#include "numbers.h"
#include "random.h"
#include "server.h"

#include <stdlib.h>

struct worker {
    struct task task;
    uint64_t started; /* a store's first unlink, or 0 */
    uint8_t head[NPY_HEADER_BYTES];
    struct worker *next;
};

struct workers {
    struct planner planner;
    const struct job *job;
    struct server *server;
    struct tally *tally;
    struct mover_pool pool;
    struct worker *idle, *evicting; /* stacks */
    /* The server had no task, and has none before this time or newer news. */
    uint64_t wake_at, news;
    struct worker all[];
};

static void push(struct worker **stack, struct worker *worker)
{
    worker->next = *stack;
    *stack = worker;
}

static struct worker *pop(struct worker **stack)
{
    struct worker *worker = *stack;
    *stack = worker->next;
    return worker;
}

static struct mover *mover_of(struct workers *workers, const struct worker *worker)
{
    return &workers->pool.movers[worker - workers->all];
}

/* Names are scattered like the hashes in LMCache's, which matters to a folder's index. */
static const char *name_file(struct workers *workers, const struct worker *worker, uint64_t serial)
{
    const struct kvcache *cache = workers->job->workload;
    char *path = mover_of(workers, worker)->path;
    file_names_path(&cache->names, cache->output.folder,
                    permute(workers->job->nonce, KVCACHE_NAMES, serial), path);
    return path;
}

static void go_on(struct workers *workers, struct worker *worker)
{
    const struct job *job = workers->job;
    const struct kvcache *cache = job->workload;
    const struct task *task = &worker->task;
    if (task->lease.victims) {
        push(&workers->evicting, worker);
        return;
    }
    bool entries = cache->talk.format == PIECES_ENTRIES;
    if (entries)
        npy_header(worker->head, task->tokens, cache->token_bytes);
    name_file(workers, worker, task->serial);
    struct move move = {
        .writes = task->stores,
        .creates = task->stores,
        .syncs = cache->fsync,
        .bytes = kvcache_file_bytes(cache, task->tokens),
        .content = &cache->content,
        .stream = task->serial,
        .head = worker->head,
        .head_bytes = entries ? NPY_HEADER_BYTES : 0,
        .rank = (unsigned)(job->options.first_rank + task->user % job->options.accelerators),
    };
    mover_begin(&workers->pool, mover_of(workers, worker), &move);
}

/* False once every user has left. */
static bool find_work(struct workers *workers, uint64_t now)
{
    struct crew *crew = workers->job->crew;
    uint64_t news = crew_news(crew);
    if (!workers->idle || (now < workers->wake_at && news == workers->news))
        return true;
    crew_lock(crew);
    uint64_t woke_at = server_wake_at(workers->server);
    bool taken = server_take(workers->server, now, workers->tally, &workers->idle->task);
    uint64_t wake_at = server_wake_at(workers->server);
    bool over = server_is_over(workers->server);
    crew_unlock(crew);
    workers->wake_at = taken ? 0 : wake_at;
    workers->news = news;
    /* Other clones' timers were set for what has now happened, or for something later. */
    if (over || wake_at < woke_at)
        crew_announce(crew);
    if (taken) {
        workers->idle->started = 0;
        go_on(workers, pop(&workers->idle));
    }
    return !over;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct workers *workers = (struct workers *)planner;
    struct op *op = turn->op;
    if (!find_work(workers, turn->now))
        return PLAN_DONE;
    if (workers->evicting) {
        struct worker *worker = pop(&workers->evicting);
        /* A victim's entry is this worker's alone, so it needs no lock. */
        uint64_t serial = server_store(workers->server)->entries[worker->task.lease.victims].serial;
        op->kind = OP_UNLINK;
        op->path = name_file(workers, worker, serial);
        op->owner = mover_of(workers, worker);
        return PLAN_ISSUE;
    }
    if (mover_pool_plan(&workers->pool, op))
        return PLAN_ISSUE;
    turn->wake_at = workers->idle ? workers->wake_at : NEVER;
    return PLAN_WAIT;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct workers *workers = (struct workers *)planner;
    struct crew *crew = workers->job->crew;
    struct mover *mover = op->owner;
    struct worker *worker = &workers->all[mover - workers->pool.movers];
    bool evicted = op->kind == OP_UNLINK;
    if (!worker->started)
        worker->started = op->started;
    if (!evicted && !mover_pool_complete(&workers->pool, op, fault))
        return false;
    if (mover->stage != MOVER_IDLE)
        return true;

    crew_lock(crew);
    if (evicted)
        store_drop_victim(server_store(workers->server), &worker->task.lease);
    else
        server_finish(workers->server, &worker->task, op->finished, workers->tally);
    crew_unlock(crew);
    crew_announce(crew);
    if (evicted) {
        workers->tally->counters[COUNT_EVICTIONS]++;
        go_on(workers, worker);
    } else {
        histogram_add(
            &workers->tally->latencies[worker->task.stores ? LATENCY_STORE : LATENCY_LOAD],
            op->finished - worker->started);
        push(&workers->idle, worker);
    }
    return true;
}

static void finish(struct planner *planner, uint64_t now)
{
    struct workers *workers = (struct workers *)planner;
    crew_lock(workers->job->crew);
    server_abandon(workers->server, now, workers->tally);
    crew_unlock(workers->job->crew);
}

static void destroy(struct planner *planner)
{
    struct workers *workers = (struct workers *)planner;
    mover_pool_release(&workers->pool);
    free(workers);
}

struct planner *kvcache_workers_create(const struct job *job, unsigned clone, struct tally *tally,
                                       struct fault *fault)
{
    enum { PROBE_STRIDE = 4 };
    const struct kvcache *cache = job->workload;
    uint64_t count = divide_up(cache->workers - clone, job->clones);
    struct workers *workers = calloc(1, sizeof *workers + count * sizeof(struct worker));
    if (!workers) {
        fail_memory(fault);
        return NULL;
    }
    *workers = (struct workers){
        .planner = {.next = next, .complete = complete, .finish = finish, .destroy = destroy},
        .job = job,
        .server = job->shared,
        .tally = tally,
        .pool = {.job = job,
                 .counters = tally->counters,
                 .count = count,
                 .request_bytes = cache->request_bytes,
                 .depth = cache->queue_depth,
                 .probe_stride = PROBE_STRIDE},
    };
    for (uint64_t index = 0; index < count; index++)
        push(&workers->idle, &workers->all[index]);
    if (mover_pool_init(&workers->pool, cache->output.folder, fault))
        return &workers->planner;
    destroy(&workers->planner);
    return NULL;
}
