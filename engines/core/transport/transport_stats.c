#include "transport.h"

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
