/*
 * A transport carries out operations, in any order, and knows no workload. One thread uses it.
 * It is never given more than `depth` operations at once, and is idle when it is destroyed.
 */
#pragma once

#include "fault.h"
#include "op.h"

#include <sys/uio.h>

enum transport_kind {
    TRANSPORT_AUTO,
    TRANSPORT_URING,
    TRANSPORT_SYNC,
    TRANSPORT_PMEM2,
    TRANSPORT_CUFILE,
    TRANSPORT_S3,
};
extern const char *const transport_names[];

/* Writes to an object are gathered until there is this much to send. */
#define OBJECT_PART_BYTES (UINT64_C(8) << 20)

struct transport_config {
    unsigned depth;
    size_t buffer_bytes; /* of the longest transfer */
    struct iovec pool;   /* optional: the memory that holds every transfer's buffer */
    const char *url;     /* optional: an s3:// path whose bucket is to be connected to beforehand */
    bool local;          /* the kernel can tell when an operation here would block */
    bool direct;         /* data bypasses the page cache */
    int doorbell;        /* an eventfd that ends a wait early and is then emptied, or -1 */
};

struct transport {
    /* Need not start the operation before the next `collect`. */
    void (*submit)(struct transport *transport, struct op *op);
    /*
     * Starts what was submitted, and appends what has finished. With nothing finished, waits until
     * `deadline` or the doorbell; a deadline of 0 is a cheap poll. Returns 0 or an errno.
     */
    int (*collect)(struct transport *transport, uint64_t deadline, struct op_queue *finished);
    void (*destroy)(struct transport *transport);
};

/* Turns `auto` into what works on this host, and refuses a choice that does not. */
bool transport_choose(enum transport_kind *kind, struct fault *fault);

/* For untimed work beside a job that uses `kind`: plain file access in place of pmem2 and cufile.
 */
enum transport_kind transport_for_untimed_work(enum transport_kind kind);

/* What the notes on a run's operations add up to. */
struct transport_stats {
    uint64_t route_bytes[ROUTES];
    uint64_t unseen_bytes;
    uint64_t gpus_used; /* a bit for each */
    uint64_t requests, retries[RETRY_CAUSES], uploaded_bytes;
};

void transport_stats_add(struct transport_stats *stats, const struct op *op);
void transport_stats_merge(struct transport_stats *total, const struct transport_stats *part);

struct transport *transport_create(enum transport_kind kind, const struct transport_config *config,
                                   struct fault *fault);
