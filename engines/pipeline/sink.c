#include "sink.h"

#include "numbers.h"
#include "pipeline.h"

#include <stdlib.h>
#include <string.h>

bool sink_init(struct sink *sink, const struct job *job, const char *folder, struct tally *tally)
{
    *sink = (struct sink){job, tally->counters, folder,
                          .path = malloc(strlen(folder) + FILE_NAME_ROOM)};
    return sink->path;
}

void sink_release(struct sink *sink)
{
    free(sink->path);
}

void sink_begin(struct sink *sink, const struct file_names *names, uint64_t file,
                uint64_t final_bytes, bool replaces)
{
    file_names_path(names, sink->folder, file, sink->path);
    sink->stage = replaces ? SINK_UNLINK : SINK_OPEN;
    sink->ending = false;
    sink->final_bytes = final_bytes;
    sink->bytes = sink->padding = sink->synced_bytes = 0;
}

static void address(const struct sink *sink, struct op *op)
{
    op->path = sink->path;
    op->file = sink->handle;
    op->file_size = sink->final_bytes;
}

void sink_plan_write(struct sink *sink, struct op *op, size_t length)
{
    address(sink, op);
    op->kind = OP_WRITE;
    op->offset = sink->bytes;
    op->length = align_up(length, sink->job->alignment);
    sink->padding = op->length - length;
    memset(op->buffer + length, 0, sink->padding);
    sink->bytes += length;
}

void sink_sync(struct sink *sink)
{
    sink->stage = SINK_SYNC;
}

void sink_end(struct sink *sink)
{
    sink->ending = true;
    sink->stage = sink->padding                      ? SINK_TRUNCATE
                  : sink->synced_bytes < sink->bytes ? SINK_SYNC
                                                     : SINK_CLOSE;
}

void sink_plan(const struct sink *sink, struct op *op)
{
    static const enum op_kind kinds[] = {
        [SINK_UNLINK] = OP_UNLINK,     [SINK_OPEN] = OP_OPEN, [SINK_ALLOCATE] = OP_ALLOCATE,
        [SINK_TRUNCATE] = OP_TRUNCATE, [SINK_SYNC] = OP_SYNC, [SINK_CLOSE] = OP_CLOSE,
    };
    address(sink, op);
    op->kind = kinds[sink->stage];
    if (op->kind == OP_OPEN)
        op->flags = OPEN_WRITE | OPEN_NEW | (sink->job->fio.direct ? OPEN_DIRECT : 0);
    if (op->kind == OP_TRUNCATE)
        op->length = sink->bytes;
    if (op->kind == OP_ALLOCATE) {
        op->length = sink->final_bytes;
        op->tolerated = EOPNOTSUPP;
    }
}

void sink_complete(struct sink *sink, const struct op *op)
{
    if (op->kind == OP_WRITE) {
        sink->counters[COUNTER_PADDING_BYTES] += sink->padding;
        return;
    }
    sink->counters[COUNTER_FILE_OPERATIONS]++;
    switch (sink->stage) {
    case SINK_OPEN:
        sink->handle = (int)op->result;
        sink->stage = sink->allocates ? SINK_ALLOCATE : SINK_WRITABLE;
        break;
    case SINK_SYNC:
        sink->counters[COUNTER_SYNCED_BYTES] += sink->bytes - sink->synced_bytes;
        sink->synced_bytes = sink->bytes;
        sink->stage = sink->ending ? SINK_CLOSE : SINK_WRITABLE;
        break;
    case SINK_CLOSE:
        sink->counters[COUNTER_FILES_WRITTEN]++;
        sink->stage = SINK_CLOSED;
        break;
    default:
        sink->stage++;
    }
}
