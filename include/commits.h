/*
 * A folder of checkpoints, and the record of which of them are whole:
 *
 *   manifest.json                          its shape is the sharding
 *   checkpoint-000012/                     shards and indexes
 *   commits/000012-00008-00015.begun       empty; made before ranks 8 to 15 write anything
 *   commits/000012-00008-00015.committed   appears once they are durable, and is deleted first:
 *       {"format": "fio-ai checkpoint", "version": 1, "content_seed": "hex", "base": 11}
 *
 * `base` is the checkpoint that holds the layers which an incremental one leaves out; a full one
 * is its own base. Each fio run writes and deletes one slice of the ranks, and no run waits for
 * another. A checkpoint is whole when every slice that has a mark in the folder has committed it.
 */
#pragma once

#include "content.h"
#include "job.h"
#include "sharding.h"

#include <limits.h>

struct checkpoint_store {
    char folder[PATH_MAX];
    unsigned compress_percent, dedupe_percent;
};

/* The folder that `option`, ai_output or ai_input, names; without a name, the sharding's own. */
bool store_locate(struct checkpoint_store *store, const struct job *job, const char *option,
                  const char *name, const struct sharding *sharding, struct fault *fault);

/* Makes the folder, or checks that it holds this sharding. Claims every name. */
bool store_claim(const struct checkpoint_store *store, struct job *job,
                 const struct sharding *sharding, struct fault *fault);

/* Refuses a folder that holds another sharding. */
bool store_check(const struct checkpoint_store *store, const struct sharding *sharding,
                 struct fault *fault);

bool store_exists(const struct checkpoint_store *store);

/* Takes the sharding from the manifest. */
bool store_load(struct checkpoint_store *store, struct sharding *sharding, struct fault *fault);
bool store_inspect(const struct checkpoint_store *store, struct job *job, struct fault *fault);

/* Keeps a second writer of the same first rank away. For storage_unlock; -1 on a fault. */
int store_lock(const struct checkpoint_store *store, uint64_t first_rank, struct fault *fault);

/* A checkpoint's folder, or with a name a file in it. */
void store_path(const struct checkpoint_store *store, uint64_t number, const char *name,
                char path[PATH_MAX]);

/* One slice of one checkpoint. */
struct commit {
    uint64_t number, first_rank, end_rank;
    bool committed;
    uint64_t seed, base; /* after commit_read */
};

#define COMMITS_FOLDER "commits"

/* Its mark with this suffix. */
void commit_path(const struct checkpoint_store *store, const struct commit *commit,
                 const char *suffix, char path[PATH_MAX]);
bool commit_read(const struct checkpoint_store *store, struct commit *commit, struct fault *fault);

/* The text of its committed mark, for the caller to free. */
char *commit_text(const struct commit *commit);

static inline bool commit_overlaps(const struct commit *commit, uint64_t first_rank,
                                   uint64_t end_rank)
{
    return commit->first_rank < end_rank && first_rank < commit->end_rank;
}

/* In order of number, then of rank. */
struct commits {
    struct commit *all;
    size_t count, room;
};

bool commits_list(const struct checkpoint_store *store, struct commits *commits,
                  struct fault *fault);
bool commits_add(struct commits *commits, const struct commit *commit, struct fault *fault);
void commits_release(struct commits *commits);

/* The slice of a checkpoint that has committed this rank, or NULL. */
struct commit *commits_find(const struct commits *commits, uint64_t number, uint64_t rank);

/* The newest whole checkpoint below `limit` with some of these ranks in it, or 0. */
uint64_t commits_newest_whole(const struct commits *commits, uint64_t limit, uint64_t first_rank,
                              uint64_t end_rank);
