/*
 * One storage operation: what a planner asks for and a transport carries out.
 *
 * On object storage (job->objects) a file is written once, through one handle, by writes of any
 * size issued in order from offset 0. Its first sync or close makes it appear, whole and durable,
 * and ends the writing. There is no rename. Folders, allocation and eviction cost nothing. An open
 * looks for the object only if it tolerates ENOENT or EEXIST, and an unlink never misses.
 */
#pragma once

#include "numbers.h"
#include "queue.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum op_kind {
    OP_READ,
    OP_WRITE,
    OP_OPEN, /* result: the file's handle */
    OP_CLOSE,
    OP_SYNC,
    OP_RENAME, /* `path` becomes `target` */
    OP_UNLINK,
    OP_MKDIR,
    OP_RMDIR,
    OP_ALLOCATE, /* reserves a range, extending the file */
    OP_TRUNCATE, /* to `length` */
    OP_EVICT,    /* drops a range from the page cache; `length` 0 is the whole file */
    /* A range that passes the file's end is judged by the part before it. */
    OP_PROBE, /* result: the bytes of a range in the page cache, or -ENODATA if unknowable */
    OP_KINDS,
};

/* OP_EVICT skips pages that its range covers only in part; this is the largest page in use. */
#define EVICTION_GRAIN UINT64_C(65536)

enum open_flag {
    OPEN_WRITE = 1 << 0,  /* for reading too; never through a symbolic link */
    OPEN_CREATE = 1 << 1, /* an existing file keeps its content */
    OPEN_NEW = 1 << 2,    /* fails if the file exists */
    OPEN_DIRECT = 1 << 3,
    OPEN_RANDOM = 1 << 4,   /* no readahead */
    OPEN_FOLDER = 1 << 5,   /* to sync it */
    CLOSE_ABANDON = 1 << 6, /* the run has ended: an unfinished object is dropped, not stored */
};

/* As `tolerated`: every errno reaches the planner. */
enum { TOLERATE_ANY = -1 };

/* The way by which a transfer's bytes went, where a transport has several. */
enum route {
    ROUTE_PLAIN,
    ROUTE_PMEM_BYTE, /* libpmem2's store granularities */
    ROUTE_PMEM_CACHE_LINE,
    ROUTE_PMEM_PAGE,
    ROUTE_GPU_DIRECT,
    ROUTE_GPU_EITHER, /* cuFile may use its compatibility mode, and does not say when */
    ROUTE_GPU_COMPATIBILITY,
    ROUTES,
};

enum retry_cause { RETRY_THROTTLED, RETRY_SERVER_ERROR, RETRY_CONNECTION, RETRY_CAUSES };

/* What a transport tells the record about an operation. */
struct op_notes {
    uint8_t route, gpu;
    uint16_t requests, retries[RETRY_CAUSES]; /* HTTP's; `requests` includes the retries */
    uint64_t uploaded;                        /* bytes that the store acknowledged */
};

struct op {
    /* The planner's. Strings must last until the operation completes. */
    enum op_kind kind;
    const char *path; /* always set: it names the file in errors */
    const char *target;
    unsigned flags;
    int file; /* the result of its OP_OPEN */
    uint64_t offset, length;
    uint64_t needed;    /* a read that ends before this many bytes is a fault */
    uint64_t file_size; /* what the file should have, for that fault's message */
    int tolerated;      /* an errno that reaches the planner instead of ending the run */
    unsigned rank;      /* whose transfer it is, which picks the GPU under cuFile */
    bool unseen;        /* the planner will not look at this read's bytes: they may stay on a GPU */
    void *owner;
    uint64_t tag;

    /* The loop's. The buffer is lent from `next` until `complete` returns. */
    uint8_t *buffer;
    uint64_t moved; /* by earlier attempts: a transport starts this far into the transfer */
    uint64_t not_before;
    void *token;
    struct op *next;

    /* The transport's. The planner sees a transfer's total in `result`. */
    int64_t result;             /* -errno on failure */
    uint64_t started, finished; /* a retry leaves `started` as it is */
    const char *reason;         /* of a failure, where there is more to say than the errno */
    struct op_notes notes;
};

static inline bool op_is_transfer(const struct op *op)
{
    return op->kind == OP_READ || op->kind == OP_WRITE;
}

static inline bool op_tolerates(const struct op *op, int error)
{
    return op->tolerated == error || op->tolerated == TOLERATE_ANY;
}

/* Makes `op` the first read of a range: aligned, and of at most `most` bytes. */
static inline void op_read_range(struct op *op, uint64_t offset, uint64_t end, uint64_t alignment,
                                 uint64_t most)
{
    op->kind = OP_READ;
    op->offset = align_down(offset, alignment);
    op->length = smaller(align_up(end, alignment) - op->offset, most);
    op->needed = smaller(op->length, end - op->offset);
}

const char *op_kind_name(enum op_kind kind);

/* For queue.h. */
struct op_queue {
    struct op *first, *last;
};
