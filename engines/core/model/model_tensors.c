#include "model.h"
#include "numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum extent { ONE, HIDDEN, QUERY, KEY, FUSED, FFN, VOCABULARY };
enum part { BEFORE, LAYER, AFTER, PARTS };

struct pattern {
    const char *suffix;
    enum extent rows, columns;
    enum model_split split;
};

static const struct pattern llama_before[] = {
    {"model.embed_tokens.weight", VOCABULARY, HIDDEN, SPLIT_ROWS},
};

static const struct pattern llama_layer[] = {
    {"input_layernorm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"self_attn.q_proj.weight", QUERY, HIDDEN, SPLIT_ROWS},
    {"self_attn.k_proj.weight", KEY, HIDDEN, SPLIT_ROWS},
    {"self_attn.v_proj.weight", KEY, HIDDEN, SPLIT_ROWS},
    {"self_attn.o_proj.weight", HIDDEN, QUERY, SPLIT_COLUMNS},
    {"post_attention_layernorm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"mlp.gate_proj.weight", FFN, HIDDEN, SPLIT_ROWS},
    {"mlp.up_proj.weight", FFN, HIDDEN, SPLIT_ROWS},
    {"mlp.down_proj.weight", HIDDEN, FFN, SPLIT_COLUMNS},
};

static const struct pattern llama_after[] = {
    {"model.norm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"lm_head.weight", VOCABULARY, HIDDEN, SPLIT_ROWS},
};

static const struct pattern bloom_before[] = {
    {"word_embeddings.weight", VOCABULARY, HIDDEN, SPLIT_ROWS},
    {"word_embeddings_layernorm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"word_embeddings_layernorm.bias", HIDDEN, ONE, SPLIT_NONE},
};

static const struct pattern bloom_layer[] = {
    {"input_layernorm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"input_layernorm.bias", HIDDEN, ONE, SPLIT_NONE},
    {"self_attention.query_key_value.weight", FUSED, HIDDEN, SPLIT_ROWS},
    {"self_attention.query_key_value.bias", FUSED, ONE, SPLIT_ROWS},
    {"self_attention.dense.weight", HIDDEN, QUERY, SPLIT_COLUMNS},
    {"self_attention.dense.bias", HIDDEN, ONE, SPLIT_NONE},
    {"post_attention_layernorm.weight", HIDDEN, ONE, SPLIT_NONE},
    {"post_attention_layernorm.bias", HIDDEN, ONE, SPLIT_NONE},
    {"mlp.dense_h_to_4h.weight", FFN, HIDDEN, SPLIT_ROWS},
    {"mlp.dense_h_to_4h.bias", FFN, ONE, SPLIT_ROWS},
    {"mlp.dense_4h_to_h.weight", HIDDEN, FFN, SPLIT_COLUMNS},
    {"mlp.dense_4h_to_h.bias", HIDDEN, ONE, SPLIT_NONE},
};

static const struct pattern bloom_after[] = {
    {"ln_f.weight", HIDDEN, ONE, SPLIT_NONE},
    {"ln_f.bias", HIDDEN, ONE, SPLIT_NONE},
    {"lm_head.weight", VOCABULARY, HIDDEN, SPLIT_ROWS},
};

/* The output head comes last, so that a model whose head is tied just has one tensor fewer. */
static const struct {
    const char *layer_prefix;
    const struct pattern *patterns[PARTS];
    uint64_t counts[PARTS];
} families[] = {
    [FAMILY_LLAMA] = {"model.layers.",
                      {llama_before, llama_layer, llama_after},
                      {COUNT_OF(llama_before), COUNT_OF(llama_layer), COUNT_OF(llama_after)}},
    [FAMILY_BLOOM] = {"h.",
                      {bloom_before, bloom_layer, bloom_after},
                      {COUNT_OF(bloom_before), COUNT_OF(bloom_layer), COUNT_OF(bloom_after)}},
};

uint64_t model_kv_width(const struct model *model)
{
    return model->kv_heads * (model->head_size ? model->head_size : model->hidden / model->heads);
}

static uint64_t length_of(const struct model *model, enum extent extent)
{
    uint64_t query = model->head_size ? model->heads * model->head_size : model->hidden;
    switch (extent) {
    case ONE:
        break;
    case HIDDEN:
        return model->hidden;
    case QUERY:
        return query;
    case KEY:
        return model_kv_width(model);
    case FUSED:
        return query + 2 * model_kv_width(model);
    case FFN:
        return model->ffn;
    case VOCABULARY:
        return model->vocabulary;
    }
    return 1;
}

uint64_t model_first_tensor(const struct model *model, uint64_t block)
{
    const uint64_t *counts = families[model->family].counts;
    if (!block)
        return 0;
    uint64_t first = counts[BEFORE] + smaller(block - 1, model->layers) * counts[LAYER];
    return block > model->layers + 1 ? first + counts[AFTER] - model->tied_head : first;
}

struct model_tensor model_tensor(const struct model *model, uint64_t index)
{
    const uint64_t *counts = families[model->family].counts;
    uint64_t block = index < counts[BEFORE]
                         ? 0
                         : 1 + smaller((index - counts[BEFORE]) / counts[LAYER], model->layers);
    enum part part = !block ? BEFORE : block <= model->layers ? LAYER : AFTER;
    const struct pattern *pattern =
        &families[model->family].patterns[part][index - model_first_tensor(model, block)];
    return (struct model_tensor){block, pattern->suffix, length_of(model, pattern->rows),
                                 length_of(model, pattern->columns), pattern->split};
}

void model_tensor_name(const struct model *model, const struct model_tensor *tensor,
                       char name[MODEL_NAME_ROOM])
{
    if (tensor->block && tensor->block <= model->layers)
        snprintf(name, MODEL_NAME_ROOM, "%s%" PRIu64 ".%s", families[model->family].layer_prefix,
                 tensor->block - 1, tensor->suffix);
    else
        snprintf(name, MODEL_NAME_ROOM, "%s", tensor->suffix);
}

uint64_t model_block_parameters(const struct model *model, uint64_t block)
{
    uint64_t parameters = 0, end = model_first_tensor(model, block + 1);
    for (uint64_t index = model_first_tensor(model, block); index < end; index++) {
        struct model_tensor tensor = model_tensor(model, index);
        parameters += tensor.rows * tensor.columns;
    }
    return parameters;
}

uint64_t model_parameters(const struct model *model)
{
    return model_block_parameters(model, 0) + model->layers * model_block_parameters(model, 1) +
           model_block_parameters(model, model->layers + 1);
}
