/* A new file that is written front to back, one operation at a time, and synced before it closes.
 */
#pragma once

#include "engine.h"
#include "layout.h"

enum sink_stage {
    SINK_CLOSED,
    SINK_UNLINK,
    SINK_OPEN,
    SINK_ALLOCATE,
    SINK_WRITABLE, /* the owner's turn: it writes, syncs or ends the file */
    SINK_TRUNCATE,
    SINK_SYNC,
    SINK_CLOSE,
};

struct sink {
    const struct job *job;
    uint64_t *counters;
    const char *folder;
    char *path;

    enum sink_stage stage;
    int handle;
    bool allocates, ending;
    uint64_t final_bytes; /* 0 if unknown */
    uint64_t bytes, padding, synced_bytes;
};

bool sink_init(struct sink *sink, const struct job *job, const char *folder, struct tally *tally);
void sink_release(struct sink *sink);

/* `replaces` first deletes the file of an earlier lap. */
void sink_begin(struct sink *sink, const struct file_names *names, uint64_t file,
                uint64_t final_bytes, bool replaces);

/* For `length` bytes in the operation's buffer. Only a file's last write may be unaligned. */
void sink_plan_write(struct sink *sink, struct op *op, size_t length);
void sink_sync(struct sink *sink);
void sink_end(struct sink *sink);

/* In any stage but SINK_CLOSED and SINK_WRITABLE. */
void sink_plan(const struct sink *sink, struct op *op);
void sink_complete(struct sink *sink, const struct op *op);
