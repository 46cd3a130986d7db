/* The work of a host's first rank around each save: marks, the index, the commit and deletes. */
#pragma once

#include "chores.h"
#include "saving.h"

struct keeper {
    const struct saving *saving;
    const struct job *job;
    struct chores chores;
    int lock;
    struct commits kept; /* this host's slices, oldest first */
    uint64_t pinned;     /* a checkpoint that other hosts may still depend on, or 0 */
    char *mark_text;
};

/* Looks at the folder, deletes what is unfinished, and gives the next checkpoint's number. */
bool keeper_start(struct keeper *keeper, const struct saving *saving, const struct job *job,
                  uint64_t *number, struct fault *fault);
void keeper_release(struct keeper *keeper);

/* Each adds chores. */
void keeper_begin(struct keeper *keeper, const struct commit *commit);
bool keeper_commit(struct keeper *keeper, const struct commit *commit, struct fault *fault);
void keeper_prune(struct keeper *keeper);

/* Whether the world has other ranks, which may save to the same folder at a pace of their own. */
bool keeper_saves_unmet(const struct job *job);
