/* The io_uring transport: one ring, ordinary descriptors, and a kernel worker per blocked call. */
#include "backends.h"

#include "host.h"
#include "numbers.h"

#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* From Linux 6.9, and so missing in the headers of most distributions. */
enum { OPCODE_FTRUNCATE = 55 };

/* Evicting this much of a local file is quicker than waking a worker for it. */
#define INLINE_EVICTION_BYTES MIB

struct uring {
    struct transport transport;
    struct transport_config config;
    struct io_uring ring;
    bool can_truncate, pinned, doorbell_armed;
    struct op_queue unsent; /* in the ring, not yet seen by the kernel */
    struct op_queue done_inline;
};

static bool supports(struct io_uring *ring, int opcode)
{
    struct io_uring_probe *probe = io_uring_get_probe_ring(ring);
    bool supported = probe && io_uring_opcode_supported(probe, opcode);
    io_uring_free_probe(probe);
    return supported;
}

int uring_unavailable(void)
{
    struct io_uring ring;
    int result = io_uring_queue_init(2, &ring, 0);
    if (result < 0)
        return -result;
    bool recent = supports(&ring, IORING_OP_MKDIRAT);
    io_uring_queue_exit(&ring);
    return recent ? 0 : EOPNOTSUPP;
}

static bool runs_inline(const struct uring *uring, const struct op *op)
{
    switch (op->kind) {
    case OP_PROBE:
        return true;
    case OP_TRUNCATE:
        return !uring->can_truncate;
    case OP_EVICT:
        /* The ring's length field has 32 bits. */
        return op->length > UINT32_MAX ||
               (uring->config.local && op->length && op->length <= INLINE_EVICTION_BYTES);
    default:
        return false;
    }
}

static void describe(struct io_uring_sqe *sqe, const struct op *op)
{
    uint64_t offset = op->offset + op->moved, length = op->length - op->moved;
    switch (op->kind) {
    case OP_READ:
        io_uring_prep_read(sqe, op->file, op->buffer + op->moved, (unsigned)length, offset);
        break;
    case OP_WRITE:
        io_uring_prep_write(sqe, op->file, op->buffer + op->moved, (unsigned)length, offset);
        break;
    case OP_OPEN:
        io_uring_prep_openat(sqe, AT_FDCWD, op->path, posix_open_flags(op->flags), POSIX_FILE_MODE);
        break;
    case OP_CLOSE:
        io_uring_prep_close(sqe, op->file);
        break;
    case OP_SYNC:
        io_uring_prep_fsync(sqe, op->file, 0);
        break;
    case OP_RENAME:
        io_uring_prep_renameat(sqe, AT_FDCWD, op->path, AT_FDCWD, op->target, 0);
        break;
    case OP_UNLINK:
    case OP_RMDIR:
        io_uring_prep_unlinkat(sqe, AT_FDCWD, op->path, op->kind == OP_RMDIR ? AT_REMOVEDIR : 0);
        break;
    case OP_MKDIR:
        io_uring_prep_mkdirat(sqe, AT_FDCWD, op->path, POSIX_FOLDER_MODE);
        break;
    case OP_ALLOCATE:
        io_uring_prep_fallocate(sqe, op->file, 0, (off_t)offset, (off_t)length);
        break;
    case OP_TRUNCATE:
        io_uring_prep_rw(OPCODE_FTRUNCATE, sqe, op->file, NULL, 0, length);
        break;
    case OP_EVICT:
        io_uring_prep_fadvise(sqe, op->file, offset, (off_t)length, POSIX_FADV_DONTNEED);
        break;
    default:
        io_uring_prep_nop(sqe);
    }
}

static void uring_submit(struct transport *transport, struct op *op)
{
    struct uring *uring = (struct uring *)transport;
    if (runs_inline(uring, op)) {
        posix_execute(op);
        queue_push(&uring->done_inline, op);
        return;
    }
    struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);
    describe(sqe, op);
    if (uring->pinned && op_is_transfer(op))
        sqe->opcode = op->kind == OP_READ ? IORING_OP_READ_FIXED : IORING_OP_WRITE_FIXED;
    /*
     * A remote file system blocks the submitter in an open whose name is cached. Buffered writes
     * that the kernel hands on by itself share one worker, whatever their files.
     */
    if (!uring->config.local || (op->kind == OP_WRITE && !uring->config.direct))
        sqe->flags |= IOSQE_ASYNC;
    io_uring_sqe_set_data(sqe, op);
    queue_push(&uring->unsent, op);
}

static int send_all(struct uring *uring)
{
    uint64_t now = uring->unsent.first ? host_now() : 0;
    for (struct op *op; (op = queue_pop(&uring->unsent));) {
        if (!op->started)
            op->started = now;
    }
    while (io_uring_sq_ready(&uring->ring)) {
        int sent = io_uring_submit(&uring->ring);
        if (sent < 0 && sent != -EINTR && sent != -EAGAIN)
            return -sent;
    }
    return 0;
}

static bool reap(struct uring *uring, struct op_queue *finished)
{
    bool any = uring->done_inline.first;
    for (struct op *op; (op = queue_pop(&uring->done_inline));)
        queue_push(finished, op);

    unsigned ready = io_uring_cq_ready(&uring->ring);
    uint64_t now = ready ? host_now() : 0;
    struct io_uring_cqe *cqe;
    for (; ready && io_uring_peek_cqe(&uring->ring, &cqe) == 0; ready--) {
        struct op *op = io_uring_cqe_get_data(cqe);
        if (op) {
            op->result = cqe->res;
            op->finished = now;
            if (op->kind == OP_OPEN && cqe->res >= 0)
                posix_after_open(op, cqe->res);
            queue_push(finished, op);
        } else {
            eventfd_t rings;
            eventfd_read(uring->config.doorbell, &rings);
            uring->doorbell_armed = false;
        }
        io_uring_cqe_seen(&uring->ring, cqe);
        any = true;
    }
    return any;
}

static int uring_collect(struct transport *transport, uint64_t deadline, struct op_queue *finished)
{
    struct uring *uring = (struct uring *)transport;
    if (deadline && uring->config.doorbell >= 0 && !uring->doorbell_armed) {
        struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);
        io_uring_prep_poll_add(sqe, uring->config.doorbell, POLLIN);
        io_uring_sqe_set_data(sqe, NULL);
        uring->doorbell_armed = true;
    }
    /* Stamp what is there first: sending may copy a lot of cached data. */
    bool any = reap(uring, finished);
    int error = send_all(uring);
    if (error || reap(uring, finished) || any || !deadline)
        return error;

    struct timespec left = time_until(deadline);
    struct __kernel_timespec timeout = {left.tv_sec, left.tv_nsec};
    struct io_uring_cqe *cqe;
    int result = io_uring_wait_cqe_timeout(&uring->ring, &cqe, &timeout);
    reap(uring, finished);
    return result == -ETIME || result == -EINTR || result == -EAGAIN ? 0 : -result;
}

static void uring_destroy(struct transport *transport)
{
    struct uring *uring = (struct uring *)transport;
    io_uring_queue_exit(&uring->ring);
    free(uring);
}

/*
 * Spares direct I/O the pinning of each request's pages. Under a limit on locked memory, one job's
 * buffers could leave none for the next one's ring. Not every remote file system takes them.
 */
static bool pin_buffers(struct uring *uring)
{
    const struct transport_config *config = &uring->config;
    return config->direct && config->local && host_pins_freely() &&
           io_uring_register_buffers(&uring->ring, &config->pool, 1) == 0;
}

struct transport *uring_create(const struct transport_config *config, struct fault *fault)
{
    struct uring *uring = calloc(1, sizeof *uring);
    if (!uring) {
        fail_memory(fault);
        return NULL;
    }
    uring->transport = (struct transport){uring_submit, uring_collect, uring_destroy};
    uring->config = *config;
    int result = io_uring_queue_init(config->depth + 1, &uring->ring, 0);
    if (result < 0) {
        fail_io(fault, -result, "cannot make an io_uring of depth %u: %s (see ulimit -l)",
                config->depth, strerror(-result));
        free(uring);
        return NULL;
    }
    /* By default four workers per core serve blocking calls, which would cap the depth. */
    unsigned workers[2] = {config->depth, config->depth};
    result = io_uring_register_iowq_max_workers(&uring->ring, workers);
    if (result < 0) {
        fail_io(fault, -result, "cannot allow io_uring %u workers: %s; try ai_io=sync",
                config->depth, strerror(-result));
        uring_destroy(&uring->transport);
        return NULL;
    }
    uring->can_truncate = supports(&uring->ring, OPCODE_FTRUNCATE);
    uring->pinned = pin_buffers(uring);
    return &uring->transport;
}
