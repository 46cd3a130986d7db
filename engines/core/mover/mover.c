#include "mover.h"

#include "layout.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

uint64_t mover_depth(uint64_t file_bytes, uint64_t request_bytes, uint64_t depth)
{
    return smaller(depth, divide_up(file_bytes, request_bytes));
}

bool mover_pool_init(struct mover_pool *pool, const char *folder, struct fault *fault)
{
    size_t room = strlen(folder) + FILE_NAME_ROOM;
    pool->movers = calloc(pool->count, sizeof *pool->movers);
    pool->paths = calloc(pool->count, room);
    if (!pool->movers || !pool->paths)
        return fail_memory(fault);
    for (uint64_t index = 0; index < pool->count; index++)
        pool->movers[index].path = pool->paths + index * room;
    return true;
}

void mover_pool_release(struct mover_pool *pool)
{
    free(pool->movers);
    free(pool->paths);
}

static void make_ready(struct mover_pool *pool, struct mover *mover)
{
    if (mover->queued)
        return;
    mover->queued = true;
    queue_push(pool, mover);
}

void mover_begin(struct mover_pool *pool, struct mover *mover, const struct move *move)
{
    *mover = (struct mover){
        .path = mover->path,
        .stage = MOVER_OPEN,
        .move = *move,
        .probes = !move->writes && !pool->job->fio.direct &&
                  pool->reads_begun++ % pool->probe_stride == 0,
    };
    make_ready(pool, mover);
}

static bool is_wanted(const struct mover_pool *pool, const struct mover *mover)
{
    const struct job *job = pool->job;
    const struct move *move = &mover->move;
    switch (mover->stage) {
    case MOVER_ALLOCATE:
        /* Direct writes that extend a file go one at a time. */
        return move->creates && job->fio.direct && move->bytes > pool->request_bytes;
    case MOVER_EVICT:
        return !move->writes && job_evicts(job);
    case MOVER_PROBE:
        return mover->probes;
    case MOVER_TRUNCATE:
        return move->writes && move->bytes % job->alignment;
    case MOVER_SYNC:
        return move->writes && (move->syncs || job_evicts(job));
    default:
        return true;
    }
}

/* How much of the `length` bytes at `offset` belongs to the file's head. */
static size_t head_part(const struct move *move, uint64_t offset, uint64_t length)
{
    return smaller(length, move->head_bytes - smaller(offset, move->head_bytes));
}

static void plan_transfer(struct mover_pool *pool, struct mover *mover, struct op *op)
{
    const struct job *job = pool->job;
    const struct move *move = &mover->move;
    uint64_t length = smaller(pool->request_bytes, move->bytes - mover->position);
    op->kind = move->writes ? OP_WRITE : OP_READ;
    op->offset = mover->position;
    op->length = align_up(length, job->alignment);
    op->needed = length;
    op->unseen = !move->writes && !(job->options.verify && move->content);
    mover->position += length;
    if (move->writes) {
        size_t head = head_part(move, op->offset, length);
        content_fill(move->content, move->stream, op->offset, op->buffer, op->length);
        if (head)
            memcpy(op->buffer, move->head + op->offset, head);
    }
    /* Buffered writes to one file would only queue for its lock. */
    uint64_t depth = move->writes && !job->fio.direct && !job->objects ? 1 : pool->depth;
    if (mover->position < move->bytes && mover->in_flight < depth)
        make_ready(pool, mover);
}

bool mover_pool_plan(struct mover_pool *pool, struct op *op)
{
    static const enum op_kind kinds[] = {
        [MOVER_OPEN] = OP_OPEN,   [MOVER_ALLOCATE] = OP_ALLOCATE, [MOVER_EVICT] = OP_EVICT,
        [MOVER_PROBE] = OP_PROBE, [MOVER_TRUNCATE] = OP_TRUNCATE, [MOVER_SYNC] = OP_SYNC,
        [MOVER_CLOSE] = OP_CLOSE,
    };
    struct mover *mover = queue_pop(pool);
    if (!mover)
        return false;
    mover->queued = false;
    mover->in_flight++;

    const struct move *move = &mover->move;
    op->kind = kinds[mover->stage];
    op->path = mover->path;
    op->file = mover->handle;
    op->file_size = move->bytes;
    op->rank = move->rank;
    op->owner = mover;
    switch (mover->stage) {
    case MOVER_OPEN:
        op->flags = (move->writes ? OPEN_WRITE | OPEN_CREATE : 0) |
                    (pool->job->fio.direct ? OPEN_DIRECT : 0);
        break;
    case MOVER_ALLOCATE:
    case MOVER_PROBE:
        op->length = move->bytes;
        op->tolerated = mover->stage == MOVER_PROBE ? ENODATA : EOPNOTSUPP;
        break;
    case MOVER_TRANSFER:
        plan_transfer(pool, mover, op);
        break;
    case MOVER_TRUNCATE:
        op->length = move->bytes;
        break;
    default:
        break;
    }
    return true;
}

static bool verify(struct mover_pool *pool, const struct move *move, const struct op *op,
                   struct fault *fault)
{
    size_t head = head_part(move, op->offset, op->needed), same = 0;
    while (same < head && op->buffer[same] == move->head[op->offset + same])
        same++;
    if (same == head)
        same += content_match(move->content, move->stream, op->offset + head, op->buffer + head,
                              op->needed - head);
    pool->counters[MOVER_VERIFIED_BYTES] += same;
    return same == op->needed || fail_wrong_byte(fault, op->path, op->offset + same);
}

bool mover_pool_complete(struct mover_pool *pool, const struct op *op, struct fault *fault)
{
    struct mover *mover = op->owner;
    mover->in_flight--;
    if (op->kind == OP_OPEN) {
        mover->handle = (int)op->result;
        mover->started = op->started;
    } else if (op->kind == OP_PROBE && op->result >= 0) {
        pool->counters[MOVER_PROBED_BYTES] += op->length;
        pool->counters[MOVER_CACHED_BYTES] += (uint64_t)op->result;
    } else if (op->kind == OP_READ && !op->unseen && !verify(pool, &mover->move, op, fault)) {
        return false;
    } else if (op->kind == OP_CLOSE) {
        mover->stage = MOVER_IDLE;
        return true;
    }
    if (mover->in_flight && mover->position == mover->move.bytes)
        return true;
    if (mover->stage != MOVER_TRANSFER || mover->position == mover->move.bytes) {
        do
            mover->stage++;
        while (!is_wanted(pool, mover));
    }
    make_ready(pool, mover);
    return true;
}
