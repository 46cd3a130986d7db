/* Operations that must happen one after another, as a planner. PLAN_DONE means none is left. */
#pragma once

#include "planner.h"

struct chore;

struct chores {
    struct planner planner;
    uint64_t request_bytes;
    struct chore *first, *last;
    int file;
    bool in_flight, out_of_memory;
};

void chores_init(struct chores *chores, uint64_t request_bytes);

/* Paths are copied. Deleting what is gone, or making a folder that is there, is no fault. */
void chores_add(struct chores *chores, enum op_kind kind, const char *path);
void chores_rename(struct chores *chores, const char *path, const char *target);
void chores_sync_folder(struct chores *chores, const char *path);

/* Writes and syncs a new file. `text` must last until that is done. */
void chores_write(struct chores *chores, const char *path, const char *text);
