/* Why something failed, in words for the user. The first fault recorded is the one kept. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>

enum fault_kind {
    FAULT_NONE,
    FAULT_INPUT, /* the user can mend an option or a file they typed */
    FAULT_IO,    /* an operation failed, or stored data is wrong */
    FAULT_INTERRUPTED,
};

struct fault {
    enum fault_kind kind;
    int error_number;
    char message[5120]; /* room for the longest path and a sentence */
};

struct fault *fault_set(struct fault *fault, enum fault_kind kind, int error_number,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Inline, so that analysers see that `return fail_...()` returns false. */
static inline bool fault_raised(const struct fault *fault)
{
    (void)fault;
    return false;
}

#define fail_input(fault, ...) fault_raised(fault_set(fault, FAULT_INPUT, EINVAL, __VA_ARGS__))
#define fail_corrupt(fault, ...) fault_raised(fault_set(fault, FAULT_IO, EILSEQ, __VA_ARGS__))
#define fail_io(fault, number, ...) fault_raised(fault_set(fault, FAULT_IO, number, __VA_ARGS__))
#define fail_memory(fault) fail_io(fault, ENOMEM, "out of memory")
#define fail_interrupted(fault)                                                                    \
    fault_raised(fault_set(fault, FAULT_INTERRUPTED, EINTR, "interrupted before the end"))

#define fail_wrong_byte(fault, path, offset)                                                       \
    fail_corrupt(fault, "%s is corrupt: the byte at offset %" PRIu64 " is not the one written",    \
                 path, (uint64_t)(offset))

/* Follows a failure, in case its cause left no fault: a run must not pass for lack of words. */
#define fail_unexplained(fault) fail_io(fault, EIO, "the engine failed and gave no reason")

/* Fails with errno, as "cannot <action> <path>: <reason>". */
#define fail_errno(fault, action, path) fault_raised(fault_from_errno(fault, action, path))
struct fault *fault_from_errno(struct fault *fault, const char *action, const char *path);
