/*
 * A host's users and their store. A turn loads the pieces of its prompt one after another, up to
 * the first that is missing; prefills the rest; and stores the new pieces while it generates.
 *
 * The server lives in the job's shared memory, and hands out one file at a time to whichever clone
 * has a worker free, so numjobs does not change the workload. The caller holds the crew's lock.
 */
#pragma once

#include "kvcache.h"
#include "store.h"

struct task {
    bool stores;
    uint32_t user;
    uint64_t tokens;
    struct store_lease lease; /* a load has no victims */
    uint64_t serial;          /* of the piece's file */
};

struct server;

size_t server_bytes(const struct kvcache *cache);
void server_init(const struct job *job);

/* The next file to load or, if there is none, to store. */
bool server_take(struct server *server, uint64_t now, struct tally *tally, struct task *task);
void server_finish(struct server *server, const struct task *task, uint64_t now,
                   struct tally *tally);

/* When there may next be a task, unless one finishes first. */
uint64_t server_wake_at(const struct server *server);
bool server_is_over(const struct server *server);

/* For a run that ends: counts the turns past the latency target or waiting to store. Only once. */
void server_abandon(struct server *server, uint64_t now, struct tally *tally);

struct store *server_store(struct server *server);
