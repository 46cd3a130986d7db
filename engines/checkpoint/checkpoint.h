/* The checkpoint engine: saves, restores and model loads, with nothing but pauses between them. */
#pragma once

#include "engine.h"
#include "layout.h"
#include "listing.h"
#include "saving.h"

enum checkpoint_mode { MODE_SAVE_RESTORE, MODE_SAVE, MODE_RESTORE, MODE_LOAD };

enum { COUNTER_TENSOR_BYTES, COUNTER_VERIFIED_BYTES, COUNTER_PROBED_BYTES, COUNTER_CACHED_BYTES };

struct checkpoint {
    /* Options. */
    struct saving saving;
    unsigned mode;
    uint64_t saves, restores, interval;
    const char *input;
    uint64_t restore_tp, restore_pp, restore_dp, coalesce;

    /* Derived. `saving` also describes what is read, unless that is a user's model. */
    struct sharding readers;
    bool reshards; /* the readers' shards are not the stored ones */
    struct lane_plan read_lanes;
    struct listing files;   /* a user's model */
    uint64_t reader_budget; /* the bytes of it that ai_size leaves each rank */
    struct dataset published;
};

struct checkpoint_shared {
    struct saving_shared saves;
    struct rounds restores;
    uint64_t restored_number; /* the first clone to look chooses for all */
};

struct planner *checkpoint_planner_create(const struct job *job, unsigned clone,
                                          struct tally *tally, struct fault *fault);

/* The saves of the whole run; NEVER if time decides. */
uint64_t checkpoint_total_saves(const struct job *job);

void checkpoint_describe(const struct job *job, struct report *plan);
void checkpoint_report(const struct job *job, const struct tally *tally, struct report *report);

/* Lays out the model that a load reads when it is given none. */
bool published_model_lay_out(struct checkpoint *checkpoint, struct job *job, struct fault *fault);

/* Lists the safetensors files of ai_dataset. */
bool user_model_list(struct listing *files, const struct job *job, struct fault *fault);
