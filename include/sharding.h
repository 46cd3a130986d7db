/*
 * Which rank holds which part of a model's training state, and the safetensors files in which it
 * is stored. All of it is arithmetic on a rank's number, so nothing here grows with the world.
 *
 * Rank r has tensor rank r mod TP, stage (r div TP) mod PP, and is replica r div (TP x PP). Tensor
 * parallelism cuts a tensor to a rectangle. ZeRO lays a block's rectangles end to end and gives
 * each replica an equal run of their elements. What ZeRO does not divide, replica 0 holds.
 */
#pragma once

#include "model.h"

#include <jansson.h>
#include <stdio.h>

enum state_kind {
    STATE_WEIGHTS,
    STATE_GRADIENTS,
    STATE_MASTER_WEIGHTS,
    STATE_MOMENTUM,
    STATE_VARIANCE,
    STATE_KINDS,
};

enum element_type { ELEMENT_FP32, ELEMENT_BF16, ELEMENT_FP16, ELEMENT_FP8, ELEMENT_INT8 };
enum shard_layout { LAYOUT_RANK, LAYOUT_LAYER, LAYOUT_SHARED };

/* Where a rank's header entries and data start in the shared file, each from its section's start.
 */
struct shared_place {
    uint64_t header_at, data_at;
};

struct sharding {
    struct model model;
    uint64_t opaque_bytes; /* in place of a model: one tensor of bytes */
    uint64_t tp, pp, cp, dp, zero, optimizer_arrays;
    unsigned weight_type, optimizer_type, quantize, layout;
    bool gradients, balanced;
    uint64_t changed_percent;

    bool published;                      /* a model for download: its files are just numbered */
    uint64_t shared_first, shared_ranks; /* the ranks that write the shared file */
    struct shared_place *places;         /* one more than those */
};

extern const struct option_spec sharding_option_specs[];

/* The fields above `places`, as a manifest's shape, and back. */
json_t *sharding_to_json(const struct sharding *sharding);
bool sharding_from_json(struct sharding *sharding, const json_t *shape, struct fault *fault);

/* Refuses what cannot be divided so, and places the ranks in a shared file. */
bool sharding_complete(struct sharding *sharding, struct fault *fault);
void sharding_release(struct sharding *sharding);

/* Shrinks the model until ranks 0 to `ranks` - 1 hold about `bytes`: layers first, then widths. */
void sharding_scale(struct sharding *sharding, uint64_t ranks, uint64_t bytes);

uint64_t sharding_world(const struct sharding *sharding);
uint64_t sharding_blocks(const struct sharding *sharding);
uint64_t sharding_total_bytes(const struct sharding *sharding);
enum element_type sharding_type(const struct sharding *sharding, enum state_kind state);

/* Whether an incremental checkpoint holds the block. */
bool sharding_changes(const struct sharding *sharding, uint64_t block);

/* What one rank holds of one tensor: a rectangle's elements from `first` to before `end`. */
struct piece {
    enum state_kind state;
    uint64_t index;
    struct model_tensor tensor;
    uint64_t tensor_rank;
    uint64_t row, rows, column, columns;
    uint64_t first, end;
    uint64_t offset, bytes; /* within its shard's data */
};

struct holding {
    size_t count;
    struct piece pieces[12];
};

void sharding_hold(const struct sharding *sharding, uint64_t rank, enum state_kind state,
                   uint64_t block, struct holding *holding);

/* One of a rank's files, or its part of the shared file. Many are empty, and are not stored. */
struct state_shard {
    uint64_t rank, file;
    bool incremental;
};

uint64_t sharding_files_per_rank(const struct sharding *sharding);

/* Shows `visit`, which may be NULL, the shard's pieces in stored order. Returns their bytes. */
uint64_t shard_walk(const struct sharding *sharding, const struct state_shard *shard,
                    void (*visit)(void *context, const struct holding *holding), void *context);
uint64_t sharding_rank_bytes(const struct sharding *sharding, uint64_t rank, bool incremental);

enum { SHARD_NAME_ROOM = 64, SHARD_ALIGNMENT = 4096 };

void shard_name(const struct sharding *sharding, const struct state_shard *shard,
                char name[SHARD_NAME_ROOM]);

/* A shard as stored. Its data is the content of `stream`, at the file's own offsets. */
struct shard_image {
    char *header; /* for the caller to free; NULL if the shard is not stored */
    uint64_t header_at, header_bytes, data_at, data_bytes, file_bytes;
    uint64_t stream;
};

bool shard_render(const struct sharding *sharding, const struct state_shard *shard,
                  uint64_t checkpoint, struct shard_image *image, struct fault *fault);

/* The index of these ranks' tensors, in Hugging Face's format, for the caller to free. */
char *sharding_index(const struct sharding *sharding, uint64_t first_rank, uint64_t ranks,
                     bool incremental, struct fault *fault);

#define WHOLE_INDEX_NAME "model.safetensors.index.json"

/* The start of the part-th of `parts` equal runs of `total` things. */
static inline uint64_t share_start(uint64_t total, uint64_t part, uint64_t parts)
{
    return (uint64_t)((unsigned __int128)total * part / parts);
}
