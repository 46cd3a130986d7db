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

void transport_stats_add(struct transport_stats *stats, const struct op *op)
{
    stats->requests += op->notes.requests;
    stats->uploaded_bytes += op->notes.uploaded;
    for (unsigned cause = 0; cause < RETRY_CAUSES; cause++)
        stats->retries[cause] += op->notes.retries[cause];
    if (!op_is_transfer(op) || op->result <= 0)
        return;
    stats->route_bytes[op->notes.route] += (uint64_t)op->result;
    if (op->notes.route < ROUTE_GPU_DIRECT)
        return;
    stats->gpus_used |= UINT64_C(1) << op->notes.gpu;
    stats->unseen_bytes += op->kind == OP_READ && op->unseen ? (uint64_t)op->result : 0;
}

void transport_stats_merge(struct transport_stats *total, const struct transport_stats *part)
{
    for (unsigned route = 0; route < ROUTES; route++)
        total->route_bytes[route] += part->route_bytes[route];
    for (unsigned cause = 0; cause < RETRY_CAUSES; cause++)
        total->retries[cause] += part->retries[cause];
    total->unseen_bytes += part->unseen_bytes;
    total->gpus_used |= part->gpus_used;
    total->requests += part->requests;
    total->uploaded_bytes += part->uploaded_bytes;
}
