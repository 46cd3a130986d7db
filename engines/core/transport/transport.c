#include "backends.h"

#include <string.h>

const char *const transport_names[] = {"auto", "uring", "sync", "pmem2", "cufile", "s3", NULL};

const char *op_kind_name(enum op_kind kind)
{
    static const char *const names[OP_KINDS] = {
        [OP_READ] = "read",         [OP_WRITE] = "write",       [OP_OPEN] = "open",
        [OP_CLOSE] = "close",       [OP_SYNC] = "sync",         [OP_RENAME] = "rename",
        [OP_UNLINK] = "unlink",     [OP_MKDIR] = "mkdir",       [OP_RMDIR] = "rmdir",
        [OP_ALLOCATE] = "allocate", [OP_TRUNCATE] = "truncate", [OP_EVICT] = "evict",
        [OP_PROBE] = "probe",
    };
    return names[kind];
}

bool transport_choose(enum transport_kind *kind, struct fault *fault)
{
    if (*kind == TRANSPORT_PMEM2)
        return mapped_available(fault);
    if (*kind == TRANSPORT_CUFILE)
        return cufile_available(fault);
    if (*kind != TRANSPORT_AUTO && *kind != TRANSPORT_URING)
        return true;
    int refusal = uring_unavailable();
    if (refusal && *kind == TRANSPORT_URING)
        return fail_input(fault,
                          "ai_io=uring: io_uring is not available (%s). It needs Linux 5.15, "
                          "kernel.io_uring_disabled=0 and a seccomp profile that allows it; "
                          "ai_io=sync works without",
                          strerror(refusal));
    *kind = refusal ? TRANSPORT_SYNC : TRANSPORT_URING;
    return true;
}

struct transport *transport_create(enum transport_kind kind, const struct transport_config *config,
                                   struct fault *fault)
{
    switch (kind) {
    case TRANSPORT_URING:
        return uring_create(config, fault);
    case TRANSPORT_PMEM2:
        return mapped_create(config, fault);
    case TRANSPORT_CUFILE:
        return cufile_create(config, fault);
    case TRANSPORT_S3:
        return s3_create(config, fault);
    default:
        return threads_create(config, fault);
    }
}

enum transport_kind transport_for_untimed_work(enum transport_kind kind)
{
    if (kind != TRANSPORT_AUTO && kind != TRANSPORT_PMEM2 && kind != TRANSPORT_CUFILE)
        return kind;
    return uring_unavailable() ? TRANSPORT_SYNC : TRANSPORT_URING;
}
