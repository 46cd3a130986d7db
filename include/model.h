/*
 * A transformer's architecture, from options or from a Hugging Face config.json, and the tensors
 * that follow from it. Tensors are numbered block by block: block 0 is what precedes the layers,
 * blocks 1 to `layers` are the layers, and block `layers + 1` is what follows them.
 */
#pragma once

#include "options.h"

enum model_family { FAMILY_LLAMA, FAMILY_BLOOM };

struct model {
    const char *config;
    unsigned family;
    uint64_t layers, hidden, heads, kv_heads, head_size, ffn, vocabulary;
    bool tied_head;
};

extern const struct option_spec model_option_specs[];

/* Reads ai_model, whose values beat the profile's and yield to the job's, and checks the whole. */
bool model_resolve(struct model *model, const struct settings *settings, struct fault *fault);

/* How tensor parallelism divides a tensor. */
enum model_split { SPLIT_NONE, SPLIT_ROWS, SPLIT_COLUMNS };

struct model_tensor {
    uint64_t block;
    const char *suffix;     /* of its name */
    uint64_t rows, columns; /* row-major; a vector has one column */
    enum model_split split;
};

/* A block's first tensor. That of block `layers + 2` is the number of tensors. */
uint64_t model_first_tensor(const struct model *model, uint64_t block);
struct model_tensor model_tensor(const struct model *model, uint64_t index);

enum { MODEL_NAME_ROOM = 80 };

/* As Hugging Face's transformers stores it. */
void model_tensor_name(const struct model *model, const struct model_tensor *tensor,
                       char name[MODEL_NAME_ROOM]);

uint64_t model_block_parameters(const struct model *model, uint64_t block);
uint64_t model_parameters(const struct model *model);

/* The elements of one token's key in one layer. Its value has as many. */
uint64_t model_kv_width(const struct model *model);
