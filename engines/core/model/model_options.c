#include "model.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(struct model, name)
#define CONFIG_MOST_BYTES MIB
#define PARAMETERS_MOST (UINT64_C(1) << 50)

static const char *const family_names[] = {"llama", "bloom", NULL};

const struct option_spec model_option_specs[] = {
    {"ai_model", OPTION_TEXT, FIELD(config), NULL, ROLE_FACT,
     .help = "A Hugging Face config.json, or its folder, to take the architecture from"},
    {"ai_model_family", OPTION_CHOICE, FIELD(family), "llama", ROLE_FACT, .choices = family_names,
     .help = "Which tensors a layer has"},
    {"ai_layers", OPTION_COUNT, FIELD(layers), NULL, ROLE_FACT, .least = 1, .most = 8192,
     .help = "The model's layers"},
    {"ai_hidden", OPTION_COUNT, FIELD(hidden), NULL, ROLE_FACT, .least = 2, .most = 1 << 20,
     .help = "The model's hidden size"},
    {"ai_heads", OPTION_COUNT, FIELD(heads), NULL, ROLE_FACT, .least = 1, .most = 4096,
     .help = "Attention heads"},
    {"ai_kv_heads", OPTION_COUNT, FIELD(kv_heads), NULL, ROLE_FACT, .least = 1, .most = 4096,
     .help = "Key and value heads, if fewer than ai_heads"},
    {"ai_head_size", OPTION_COUNT, FIELD(head_size), NULL, ROLE_FACT, .least = 2, .most = 4096,
     .help = "A head's width, if not ai_hidden / ai_heads"},
    {"ai_ffn", OPTION_COUNT, FIELD(ffn), NULL, ROLE_FACT, .least = 2, .most = 1 << 22,
     .help = "The feed-forward width, if not 4 times ai_hidden"},
    {"ai_vocabulary", OPTION_COUNT, FIELD(vocabulary), NULL, ROLE_FACT, .least = 1, .most = 1 << 24,
     .help = "Tokens in the vocabulary"},
    {"ai_tied_head", OPTION_FLAG, FIELD(tied_head), "0", ROLE_FACT,
     .help = "The embedding also serves as the output head"},
    {0},
};

/* Each option's keys in a config.json. A required one has no default. */
static const struct {
    const char *option, *key, *older_key;
    bool required;
} dimensions[] = {
    {"ai_layers", "num_hidden_layers", "n_layer", true},
    {"ai_hidden", "hidden_size", "n_embed", true},
    {"ai_heads", "num_attention_heads", "n_head", true},
    {"ai_kv_heads", "num_key_value_heads", NULL, false},
    {"ai_head_size", "head_dim", NULL, false},
    {"ai_ffn", "intermediate_size", NULL, false},
    {"ai_vocabulary", "vocab_size", NULL, true},
};

static const struct option_spec *spec_of(const char *option)
{
    const struct option_spec *spec = model_option_specs;
    while (strcmp(spec->name, option) != 0)
        spec++;
    return spec;
}

static uint64_t *field_of(struct model *model, const char *option)
{
    return (uint64_t *)((char *)model + spec_of(option)->offset);
}

static bool take_family(struct model *model, const struct settings *settings, const json_t *config,
                        struct fault *fault)
{
    const char *type = json_string_value(json_object_get(config, "model_type"));
    bool bloom = type && strcmp(type, "bloom") == 0;
    if (settings_origin(settings, "ai_model_family") != ORIGIN_JOB) {
        if (!type || (!bloom && strcmp(type, "llama") != 0 && strcmp(type, "mistral") != 0))
            return fail_input(fault,
                              "ai_model=%s: model_type is %s; expected llama, mistral or bloom. "
                              "ai_model_family treats a similar model as one of these",
                              model->config, type ? type : "missing");
        model->family = bloom ? FAMILY_BLOOM : FAMILY_LLAMA;
    }
    const json_t *tied = json_object_get(config, "tie_word_embeddings");
    if (settings_origin(settings, "ai_tied_head") != ORIGIN_JOB)
        model->tied_head = json_is_boolean(tied) ? json_is_true(tied) : bloom;
    return true;
}

static bool take_dimensions(struct model *model, const struct settings *settings,
                            const json_t *config, struct fault *fault)
{
    for (size_t index = 0; index < COUNT_OF(dimensions); index++) {
        const struct option_spec *spec = spec_of(dimensions[index].option);
        const json_t *value = json_object_get(config, dimensions[index].key);
        if (!value && dimensions[index].older_key)
            value = json_object_get(config, dimensions[index].older_key);
        bool absent = !value || json_is_null(value);
        double number = (double)json_integer_value(value);
        if (settings_origin(settings, spec->name) == ORIGIN_JOB)
            continue;
        if (absent ? dimensions[index].required : number < spec->least || number > spec->most)
            return fail_input(fault, "ai_model=%s: expected %s, a whole number from %.0f to %.0f",
                              model->config, dimensions[index].key, spec->least, spec->most);
        *field_of(model, spec->name) = (uint64_t)number;
    }
    return true;
}

static bool read_config(struct model *model, const struct settings *settings, struct fault *fault)
{
    char inside[PATH_MAX];
    if (!path_join(inside, model->config, "config.json", fault))
        return false;
    size_t bytes;
    struct fault unreadable = {0};
    char *text = storage_read_file(storage_exists(inside) ? inside : model->config,
                                   CONFIG_MOST_BYTES, &bytes, &unreadable);
    if (!text)
        return fail_input(fault, "ai_model: %s", unreadable.message);
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *config = json_loadb(text + mark, bytes - mark, 0, &error);
    free(text);
    if (!config)
        return fail_input(fault, "ai_model=%s, line %d: %s", model->config, error.line, error.text);
    bool read = take_family(model, settings, config, fault) &&
                take_dimensions(model, settings, config, fault);
    json_decref(config);
    return read;
}

bool model_resolve(struct model *model, const struct settings *settings, struct fault *fault)
{
    if (model->config && !read_config(model, settings, fault))
        return false;
    for (size_t index = 0; index < COUNT_OF(dimensions); index++) {
        if (dimensions[index].required && !*field_of(model, dimensions[index].option))
            return fail_input(fault, "the model needs ai_profile, ai_model or %s",
                              dimensions[index].option);
    }
    if (!model->kv_heads)
        model->kv_heads = model->heads;
    if (!model->ffn)
        model->ffn = 4 * model->hidden;
    if (model->kv_heads > model->heads || model->heads > model->hidden)
        return fail_input(fault,
                          "expected ai_kv_heads (%" PRIu64 ") <= ai_heads (%" PRIu64
                          ") <= ai_hidden (%" PRIu64 ")",
                          model->kv_heads, model->heads, model->hidden);
    return model_parameters(model) <= PARAMETERS_MOST ||
           fail_input(fault, "the model has %" PRIu64 " parameters; the limit is 2^50",
                      model_parameters(model));
}
