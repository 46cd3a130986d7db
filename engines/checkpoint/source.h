/* Where a restore or a load finds each rank's bytes. */
#pragma once

#include "checkpoint.h"
#include "spans.h"

/* One rank's business with one file. */
struct visit {
    char path[PATH_MAX];
    struct shard_image image; /* of a user's file, only the sizes */
    struct content content;
    struct spans spans; /* known at the latest once the header is taken */
    bool partial;
};

struct source {
    /* Moves `cursor`, which starts at 0, past the rank's next file. An empty path is the end. */
    bool (*find)(struct source *source, uint64_t rank, uint64_t *cursor, struct visit *visit,
                 struct fault *fault);
    /* Gets `image.header_bytes` bytes. It may raise that number, to be called again. */
    bool (*take_header)(struct source *source, uint64_t rank, struct visit *visit,
                        const uint8_t *header, struct fault *fault);
    void (*destroy)(struct source *source);
    uint64_t number; /* of the checkpoint; 0 for a model */
};

/* The suite's own shards. A job that saves nothing gets the newest whole checkpoint. */
struct source *stored_source_create(const struct job *job, unsigned clone, struct fault *fault);

/* Turns to a checkpoint that this run has just saved. */
void stored_source_follow(struct source *source, const struct commit *commit);

struct source *user_source_create(const struct job *job, struct fault *fault);
