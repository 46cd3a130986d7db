#include "outcome.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *remedy(const struct op *op, int error)
{
    if (error == EINVAL && op->kind == OP_OPEN && (op->flags & OPEN_DIRECT))
        return " (this file system may not take direct=1)";
    if (error == EMFILE)
        return " (raise ulimit -n)";
    bool looks = op->kind == OP_OPEN && !(op->flags & (OPEN_CREATE | OPEN_NEW));
    if (error == ENOENT && (looks || op->kind == OP_READ))
        return " (the dataset should have this file)";
    return "";
}

static enum outcome refuse(const struct op *op, int error, struct fault *fault)
{
    char place[64] = "";
    if (op_is_transfer(op))
        snprintf(place, sizeof place, " at offset %" PRIu64, op->offset + op->moved);
    fail_io(fault, error, "cannot %s %s%s: %s%s", op_kind_name(op->kind), op->path, place,
            op->reason ?: strerror(error), remedy(op, error));
    return OUTCOME_FAILED;
}

enum outcome outcome_judge(struct op *op, uint64_t alignment, struct fault *fault)
{
    if (op->result < 0) {
        int error = (int)-op->result;
        /* Linux has released a descriptor even when its close was interrupted. */
        if (error == EINTR)
            return op->kind == OP_CLOSE ? OUTCOME_DONE : OUTCOME_RETRY;
        return op_tolerates(op, error) ? OUTCOME_DONE : refuse(op, error, fault);
    }
    if (!op_is_transfer(op))
        return OUTCOME_DONE;

    bool progressed = op->result > 0;
    op->moved += (uint64_t)op->result;
    op->result = (int64_t)op->moved;
    if (op->moved >= (op->kind == OP_WRITE ? op->length : op->needed))
        return OUTCOME_DONE;
    if (op->kind == OP_WRITE)
        return progressed ? OUTCOME_RETRY : refuse(op, ENOSPC, fault);
    /* A direct read stops off a boundary only at the end of the file. */
    if (progressed && op->moved % alignment == 0)
        return OUTCOME_RETRY;
    fail_io(fault, ENODATA,
            "%s is short: it has nothing at offset %" PRIu64 ", expected %" PRIu64 " bytes",
            op->path, op->offset + op->moved,
            op->file_size ? op->file_size : op->offset + op->needed);
    return OUTCOME_FAILED;
}
