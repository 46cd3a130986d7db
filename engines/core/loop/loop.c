#include "loop.h"

#include "host.h"
#include "numbers.h"
#include "open_files.h"
#include "outcome.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/*
 * Operations go to the kernel in batches no larger than this. Larger ones would save few system
 * calls, and the first of a batch would seem to take as long as all of it. Completions reach the
 * planner in such batches too, or storage would run dry while a long queue of them is worked off.
 */
#define BATCH_OPS 8
#define BATCH_BYTES (256 * KIB)

/* After this much planner work, completions are stamped before any more is done. */
#define SLICE (25 * MICROSECOND)

#define HUGE_PAGE (2 * MIB)

struct loop {
    struct loop_config config;
    struct transport *transport;
    struct op *slots;
    uint8_t *mapping;
    size_t mapping_bytes;

    struct op *spare;        /* a stack, so that the buffer in the CPU's cache is used next */
    struct op_queue held;    /* transfers waiting for their turn */
    struct op_queue arrived; /* stamped, not yet shown to the planner */
    unsigned in_flight, batch_ops;
    uint64_t batch_bytes;
    struct open_files open_files;

    uint64_t now, collected_at, wake_at, seen_news, answered_at;
    bool idle;         /* the last look for work found none */
    bool delivery_due; /* planning yields to completions that were stamped meanwhile */
    bool planned_all, stopping;
    struct fault fault;
    struct io_stats stats;
};

static void release_slot(struct loop *loop, struct op *op)
{
    op->next = loop->spare;
    loop->spare = op;
}

static bool make_slots(struct loop *loop, struct iovec *pool, struct fault *fault)
{
    const struct loop_config *config = &loop->config;
    size_t stride = align_up(larger(1, config->buffer_bytes), larger(4 * KIB, config->alignment));
    loop->mapping_bytes = stride * config->depth + HUGE_PAGE;
    loop->slots = calloc(config->depth, sizeof *loop->slots);
    void *mapping =
        mmap(NULL, loop->mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    loop->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (!loop->slots || !loop->mapping)
        return fail_io(fault, ENOMEM, "no memory for %u buffers of %zu bytes: lower iodepth or bs",
                       config->depth, stride);
    /* Direct I/O pins huge pages faster, and devices take them in fewer segments. */
    madvise(mapping, loop->mapping_bytes, MADV_HUGEPAGE);
    uint8_t *buffers = loop->mapping + (HUGE_PAGE - (uintptr_t)mapping % HUGE_PAGE);
    *pool = (struct iovec){buffers, stride * config->depth};
    /* Faulted in now, so that no request is charged for it. */
    for (size_t touched = 0; touched < pool->iov_len; touched += 4 * KIB)
        buffers[touched] = 0;
    for (unsigned slot = config->depth; slot-- > 0;) {
        loop->slots[slot].buffer = buffers + slot * stride;
        release_slot(loop, &loop->slots[slot]);
    }
    return true;
}

struct loop *loop_create(const struct loop_config *config, struct fault *fault)
{
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        fail_memory(fault);
        return NULL;
    }
    loop->config = *config;
    struct transport_config transport = {
        .depth = config->depth,
        .buffer_bytes = config->buffer_bytes,
        .url = config->url,
        .local = config->local,
        .direct = config->alignment > 1,
        .doorbell = crew_doorbell(config->crew, config->member),
    };
    if (make_slots(loop, &transport.pool, fault))
        loop->transport = transport_create(config->transport, &transport, fault);
    loop->stats.began = loop->now = host_now();
    if (loop->transport)
        return loop;
    loop_destroy(loop);
    return NULL;
}

void loop_stop(struct loop *loop)
{
    if (!loop->stopping)
        loop->stats.stopped = host_now();
    loop->stopping = true;
    for (struct op *op; (op = queue_pop(&loop->held));)
        release_slot(loop, op);
}

static void stop_with_fault(struct loop *loop)
{
    fail_unexplained(&loop->fault);
    crew_stop(loop->config.crew, &loop->fault);
    loop_stop(loop);
}

static void send(struct loop *loop, struct op *op)
{
    if (!loop->in_flight++)
        loop->answered_at = loop->now;
    loop->batch_ops++;
    loop->batch_bytes += op_is_transfer(op) ? op->length : 0;
    loop->transport->submit(loop->transport, op);
}

static void collect(struct loop *loop, uint64_t deadline)
{
    if (loop->in_flight > loop->batch_ops)
        histogram_add(&loop->stats.lag, loop->now - loop->collected_at);
    int error = loop->transport->collect(loop->transport, deadline, &loop->arrived);
    loop->collected_at = loop->now = host_now();
    loop->batch_ops = 0;
    loop->batch_bytes = 0;
    loop->delivery_due = loop->arrived.first;
    if (deadline && loop->now > deadline)
        histogram_add(&loop->stats.lag, loop->now - deadline);
    if (error) {
        fail_io(&loop->fault, error, "the %s transport failed: %s",
                transport_names[loop->config.transport], strerror(error));
        stop_with_fault(loop);
    }
}

/* Follows the planner's work on a transfer; other operations cost less than reading the clock. */
static void end_slice(struct loop *loop)
{
    loop->now = host_now();
    if (loop->now - loop->collected_at >= SLICE && loop->in_flight)
        collect(loop, 0);
}

static bool ask_planner(struct loop *loop)
{
    loop->wake_at = NEVER;
    loop->seen_news = crew_news(loop->config.crew);
    if (crew_is_stopped(loop->config.crew))
        loop_stop(loop);
    struct op *op = loop->spare;
    if (!op || loop->stopping || loop->planned_all)
        return false;

    loop->spare = op->next;
    *op = (struct op){.buffer = op->buffer};
    struct plan_turn turn = {.now = loop->now, .op = op, .wake_at = NEVER, .fault = &loop->fault};
    enum plan_answer answer = loop->config.planner->next(loop->config.planner, &turn);
    if (answer != PLAN_ISSUE) {
        release_slot(loop, op);
        loop->wake_at = turn.wake_at;
        loop->planned_all = answer == PLAN_DONE;
        if (answer == PLAN_FAILED)
            stop_with_fault(loop);
        return false;
    }
    if (op->kind == OP_CLOSE)
        open_files_remove(&loop->open_files, op->file);
    if (!op_is_transfer(op)) {
        send(loop, op);
    } else {
        uint64_t cap = loop->config.bytes_per_second;
        op->not_before = cap ? crew_reserve(loop->config.crew, op->length, cap, loop->now) : 0;
        queue_push(&loop->held, op);
        end_slice(loop);
    }
    return true;
}

const struct op *loop_peek(struct loop *loop)
{
    loop->idle = false;
    while (loop->batch_ops < BATCH_OPS && loop->batch_bytes < BATCH_BYTES && !loop->delivery_due) {
        if (loop->held.first && loop->held.first->not_before <= loop->now)
            return loop->held.first;
        if (!ask_planner(loop)) {
            loop->idle = true;
            break;
        }
    }
    return NULL;
}

void loop_issue(struct loop *loop, void *token)
{
    struct op *op = queue_pop(&loop->held);
    op->token = token;
    send(loop, op);
}

static void deliver(struct loop *loop, struct op *op)
{
    loop->in_flight--;
    loop->answered_at = loop->now;
    if (loop->config.transport > TRANSPORT_SYNC) {
        transport_stats_add(&loop->stats.transport, op);
        op->notes = (struct op_notes){0};
    }
    enum outcome outcome = outcome_judge(op, loop->config.alignment, &loop->fault);
    if (outcome == OUTCOME_RETRY) {
        send(loop, op);
        return;
    }
    if (op->kind == OP_OPEN && op->result >= 0 &&
        !open_files_add(&loop->open_files, (int)op->result))
        fail_memory(&loop->fault);
    if (op_is_transfer(op)) {
        struct io_stats *stats = &loop->stats;
        stats->bytes[op->kind] += op->moved;
        series_add(&stats->bytes_over_time[op->kind],
                   op->finished - smaller(op->finished, stats->began), op->moved);
        if (loop->config.on_transfer)
            loop->config.on_transfer(loop->config.context, op);
    }
    if (outcome == OUTCOME_DONE)
        histogram_add(&loop->stats.latency[op->kind], op->finished - op->started);
    if (loop->fault.kind || !loop->config.planner->complete(loop->config.planner, op, &loop->fault))
        stop_with_fault(loop);
    release_slot(loop, op);
}

void loop_wait(struct loop *loop, uint64_t longest)
{
    struct crew *crew = loop->config.crew;
    uint64_t deadline = 0;
    loop->now = host_now();
    if (loop->stopping) {
        deadline = loop->in_flight ? loop->now + longest : 0;
    } else if (loop->idle && !loop_is_over(loop) &&
               crew_may_sleep(crew, loop->config.member, loop->seen_news)) {
        deadline = smaller(loop->now + longest, loop->wake_at);
        if (loop->held.first)
            deadline = smaller(deadline, loop->held.first->not_before);
    }
    collect(loop, deadline > loop->now && !loop->arrived.first ? deadline : 0);
    crew_woke(crew, loop->config.member);
    loop->idle = false;
    for (unsigned count = 0; count < BATCH_OPS && loop->arrived.first; count++) {
        struct op *op = queue_pop(&loop->arrived);
        bool had_data = op_is_transfer(op);
        deliver(loop, op);
        if (had_data)
            end_slice(loop);
    }
    loop->delivery_due = false;
}

bool loop_is_over(const struct loop *loop)
{
    return (loop->stopping || loop->planned_all) && !loop->in_flight && !loop->held.first;
}

void loop_run(struct loop *loop)
{
    while (!loop_is_over(loop)) {
        while (loop_peek(loop))
            loop_issue(loop, NULL);
        loop_wait(loop, SECOND);
    }
}

void loop_destroy(struct loop *loop)
{
    if (!loop)
        return;
    if (loop->transport) {
        loop_stop(loop);
        loop_run(loop);
        open_files_close(&loop->open_files, loop->transport);
        loop->transport->destroy(loop->transport);
    }
    if (loop->mapping)
        munmap(loop->mapping, loop->mapping_bytes);
    free(loop->slots);
    free(loop);
}

struct io_stats *loop_stats(struct loop *loop)
{
    return &loop->stats;
}

uint64_t loop_unanswered_since(const struct loop *loop)
{
    return loop->in_flight ? loop->answered_at : NEVER;
}

uint64_t loop_time(const struct loop *loop)
{
    return loop->now;
}
