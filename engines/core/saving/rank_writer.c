#include "rank_writer.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

static uint64_t data_end(const struct rank_writer *writer)
{
    return writer->image.data_at + writer->image.data_bytes;
}

/* Leaves the stage as it is if the rank has no more. */
static bool find_shard(const struct write_order *order, struct rank_writer *writer,
                       struct fault *fault)
{
    const struct sharding *sharding = &order->saving->sharding;
    for (; writer->shard.file < sharding_files_per_rank(sharding); writer->shard.file++) {
        if (!shard_render(sharding, &writer->shard, order->commit.number, &writer->image, fault))
            return false;
        if (!writer->image.header)
            continue;
        char name[SHARD_NAME_ROOM];
        shard_name(sharding, &writer->shard, name);
        store_path(&order->saving->store, order->commit.number, name, writer->path);
        writer->offset = writer->image.header_at;
        writer->stage = WRITER_OPEN;
        break;
    }
    return true;
}

static void plan_write(const struct write_order *order, struct rank_writer *writer, struct op *op)
{
    const struct shard_image *image = &writer->image;
    const struct checkpoint_store *store = &order->saving->store;
    uint64_t request = order->saving->lanes.request_bytes, start = writer->offset;
    uint64_t header_end = image->header_at + image->header_bytes;
    bool header_apart = start < header_end && header_end != image->data_at;
    uint64_t end =
        smaller(align_down(start, request) + request, header_apart ? header_end : data_end(writer));
    uint64_t text = start < header_end ? smaller(end, header_end) - start : 0;
    if (text)
        memcpy(op->buffer, image->header + (start - image->header_at), text);
    struct content content = {order->commit.seed, store->compress_percent, store->dedupe_percent};
    content_fill(&content, image->stream, start + text, op->buffer + text, end - start - text);
    op->offset = start;
    op->length = align_up(end - start, order->job->alignment);
    op->tag = end - start;
    op->file_size = image->file_bytes;
    memset(op->buffer + op->tag, 0, op->length - op->tag);
    writer->offset = end == header_end ? image->data_at : end;
}

static bool is_wanted(const struct write_order *order, const struct rank_writer *writer)
{
    const struct job *job = order->job;
    switch (writer->stage) {
    case WRITER_ALLOCATE:
        /* Direct writes that extend a file go one at a time, and a mapping cannot extend one. */
        return writer->image.data_bytes &&
               (job->transport == TRANSPORT_PMEM2 ||
                (job->fio.direct && writer->image.data_bytes > order->saving->lanes.request_bytes));
    case WRITER_WRITE:
        return writer->offset < data_end(writer);
    case WRITER_TRUNCATE:
        return data_end(writer) % job->alignment;
    default:
        return true;
    }
}

enum plan_answer rank_writer_plan(void *context, struct rank_lane *lane, bool first,
                                  struct plan_turn *turn)
{
    static const enum op_kind kinds[] = {
        [WRITER_OPEN] = OP_OPEN,         [WRITER_ALLOCATE] = OP_ALLOCATE, [WRITER_WRITE] = OP_WRITE,
        [WRITER_TRUNCATE] = OP_TRUNCATE, [WRITER_SYNC] = OP_SYNC,         [WRITER_CLOSE] = OP_CLOSE,
    };
    const struct write_order *order = context;
    struct rank_writer *writer = (struct rank_writer *)lane;
    if (first)
        writer->shard =
            (struct state_shard){lane->record.rank, 0, order->commit.base != order->commit.number};
    bool writing = writer->stage == WRITER_WRITE && is_wanted(order, writer);
    if (lane->in_flight >= (writing ? order->saving->lanes.depth : 1))
        return PLAN_WAIT;
    if (writer->stage == WRITER_FIND && !find_shard(order, writer, turn->fault))
        return PLAN_FAILED;
    if (writer->stage == WRITER_FIND)
        return PLAN_DONE;
    while (!is_wanted(order, writer))
        writer->stage++;

    struct op *op = turn->op;
    op->kind = kinds[writer->stage];
    op->path = writer->path;
    op->file = writer->file;
    if (op->kind == OP_OPEN) {
        bool shared = order->saving->sharding.layout == LAYOUT_SHARED;
        op->flags = OPEN_WRITE | (shared ? OPEN_CREATE : OPEN_NEW) |
                    (order->job->fio.direct ? OPEN_DIRECT : 0);
    } else if (op->kind == OP_ALLOCATE) {
        op->offset =
            writer->image.data_at == writer->image.header_bytes ? 0 : writer->image.data_at;
        op->length = align_up(data_end(writer), order->job->alignment) - op->offset;
        op->tolerated = EOPNOTSUPP;
    } else if (op->kind == OP_WRITE) {
        plan_write(order, writer, op);
    } else if (op->kind == OP_TRUNCATE) {
        op->length = writer->image.file_bytes;
    }
    return PLAN_ISSUE;
}

void rank_writer_complete(const struct op *op)
{
    struct rank_writer *writer = (struct rank_writer *)rank_lanes_complete(op);
    if (op->kind == OP_OPEN)
        writer->file = (int)op->result;
    if (op->kind == OP_WRITE) {
        writer->lane.record.bytes += op->tag;
    } else if (op->kind == OP_CLOSE) {
        writer->lane.record.files += !writer->image.header_at;
        free(writer->image.header);
        writer->image.header = NULL;
        writer->shard.file++;
        writer->stage = WRITER_FIND;
    } else {
        writer->stage++;
    }
}
