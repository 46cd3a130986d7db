/* A sharding's options: checked, scaled, and kept in a manifest. */
#include "numbers.h"
#include "report.h"
#include "shard_files.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define FIELD(name) offsetof(struct sharding, name)
#define WORLD_MOST (UINT64_C(1) << 24)

enum { SCALING_RANKS = 64, SCALING_STEPS = 32, FEWEST_LAYERS = 4, NARROWEST = 16 };

static const char *const type_names[] = {"fp32", "bf16", "fp16", "fp8", "int8", NULL};
/* In the order of the types: to store nothing wider than fp32 is to change nothing. */
static const char *const quantize_names[] = {"none", "bf16", "fp16", "fp8", "int8", NULL};
static const char *const layout_names[] = {"rank", "layer", "shared", NULL};

const struct option_spec sharding_option_specs[] = {
    {"ai_checkpoint_size", OPTION_BYTES, FIELD(opaque_bytes), NULL, ROLE_FACT, .least = 1,
     .most = 0x1p60, .help = "A checkpoint's size, in place of a model"},
    {"ai_tp", OPTION_COUNT, FIELD(tp), "1", ROLE_FACT, .least = 1, .most = 1024,
     .help = "Tensor parallelism: the ranks that divide each tensor"},
    {"ai_pp", OPTION_COUNT, FIELD(pp), "1", ROLE_FACT, .least = 1, .most = 4096,
     .help = "Pipeline parallelism: the stages that divide the layers"},
    {"ai_cp", OPTION_COUNT, FIELD(cp), "1", ROLE_FACT, .least = 1, .most = 1024,
     .help = "Context parallelism, whose ranks hold state as further replicas do"},
    {"ai_dp", OPTION_COUNT, FIELD(dp), "1", ROLE_FACT, .least = 1, .most = WORLD_MOST,
     .help = "Data parallelism. It grows if more ranks than TP x PP x CP x DP are simulated"},
    {"ai_zero", OPTION_COUNT, FIELD(zero), "0", ROLE_FACT, .most = 3,
     .help = "The ZeRO stage: replicas divide the optimizer (1), gradients (2) and weights (3)"},
    {"ai_balanced_optimizer", OPTION_FLAG, FIELD(balanced), "0", ROLE_FACT,
     .help = "Gives every rank an equal share of the optimizer, whatever its stage holds"},
    {"ai_weight_type", OPTION_CHOICE, FIELD(weight_type), "bf16", ROLE_FACT, .choices = type_names,
     .help = "The data type of weights and gradients"},
    {"ai_optimizer_type", OPTION_CHOICE, FIELD(optimizer_type), "fp32", ROLE_FACT,
     .choices = type_names, .help = "The data type of the optimizer's arrays"},
    {"ai_optimizer_arrays", OPTION_COUNT, FIELD(optimizer_arrays), "3", ROLE_FACT, .most = 3,
     .help = "Arrays per tensor: momentum (1), variance (2) and master weights (3)"},
    {"ai_gradients", OPTION_FLAG, FIELD(gradients), "0", ROLE_FACT,
     .help = "Checkpoints hold gradients too"},
    {"ai_quantize", OPTION_CHOICE, FIELD(quantize), "none", ROLE_SCENARIO,
     .choices = quantize_names, .help = "Stores every wider tensor in this type"},
    {"ai_changed_percent", OPTION_COUNT, FIELD(changed_percent), NULL, ROLE_SCENARIO, .least = 1,
     .most = 100, .help = "Saves incrementally: this share of the layers changes"},
    {"ai_checkpoint_layout", OPTION_CHOICE, FIELD(layout), "rank", ROLE_FACT,
     .choices = layout_names,
     .help = "Weights and optimizer in a file each per rank, weights in a file per layer, or one "
             "file that all ranks share"},
    {0},
};

static const struct option_spec shared_file_specs[] = {
    {"shared_first", OPTION_COUNT, FIELD(shared_first), .most = WORLD_MOST},
    {"shared_ranks", OPTION_COUNT, FIELD(shared_ranks), .most = WORLD_MOST},
    {0},
};

static const struct option_group stored_groups[] = {
    {model_option_specs, FIELD(model)}, {sharding_option_specs, 0}, {shared_file_specs, 0}, {0}};

/* Values are kept as a user would type them, so that the option parser checks them again. */
json_t *sharding_to_json(const struct sharding *sharding)
{
    json_t *shape = json_object();
    for (const struct option_group *group = stored_groups; group->specs; group++) {
        for (const struct option_spec *spec = group->specs; spec->name; spec++) {
            const void *field = (const char *)sharding + group->offset + spec->offset;
            if (spec->type == OPTION_CHOICE)
                report_text(shape, spec->name, spec->choices[*(const unsigned *)field]);
            else if (spec->type == OPTION_FLAG)
                report_text(shape, spec->name, *(const bool *)field ? "1" : "0");
            else if (spec->type != OPTION_TEXT && *(const uint64_t *)field >= (uint64_t)spec->least)
                json_object_set_new(shape, spec->name,
                                    json_sprintf("%" PRIu64, *(const uint64_t *)field));
        }
    }
    return shape;
}

bool sharding_from_json(struct sharding *sharding, const json_t *shape, struct fault *fault)
{
    *sharding = (struct sharding){0};
    struct settings settings = {0};
    bool read = true;
    for (const struct option_group *group = stored_groups; read && group->specs; group++)
        read = settings_declare(&settings, group->specs, (char *)sharding + group->offset, fault);
    for (struct setting *setting = settings.all; read && setting < settings.all + settings.count;
         setting++) {
        const char *text = json_string_value(json_object_get(shape, setting->spec->name));
        if (text && setting->spec->type != OPTION_TEXT)
            read = setting_assign(setting, text, ORIGIN_PROFILE, fault);
    }
    if (sharding->opaque_bytes)
        sharding->model = (struct model){0};
    read = read && (sharding->opaque_bytes || model_resolve(&sharding->model, &settings, fault));
    settings_release(&settings);
    return read && sharding_complete(sharding, fault);
}

bool sharding_complete(struct sharding *sharding, struct fault *fault)
{
    bool shared = sharding->layout == LAYOUT_SHARED;
    if (sharding_world(sharding) > WORLD_MOST)
        return fail_input(fault, "TP x PP x CP x DP is %" PRIu64 " ranks; the limit is 2^24",
                          sharding_world(sharding));
    if (sharding->pp > larger(1, sharding->model.layers))
        return fail_input(fault,
                          "%" PRIu64 " pipeline stages need as many layers; the model has %" PRIu64,
                          sharding->pp, sharding->model.layers);
    if (sharding->opaque_bytes && (sharding->changed_percent || sharding->quantize))
        return fail_input(fault, "ai_changed_percent and ai_quantize need a model, not a size");
    if (shared && sharding->changed_percent)
        return fail_input(fault, "ai_changed_percent needs ai_checkpoint_layout=rank or layer");
    return !shared || shard_place_ranks(sharding, fault);
}

void sharding_release(struct sharding *sharding)
{
    free(sharding->places);
    sharding->places = NULL;
}

/* From the first ranks alone, so that every host comes to the same model, and quickly. */
static double estimate_bytes(const struct sharding *sharding, uint64_t ranks)
{
    if (ranks >= sharding_world(sharding))
        return (double)sharding_total_bytes(sharding);
    uint64_t sampled = smaller(ranks, SCALING_RANKS), bytes = 0;
    for (uint64_t rank = 0; rank < sampled; rank++)
        bytes += sharding_rank_bytes(sharding, rank, false);
    return fmin((double)bytes / (double)sampled * (double)ranks,
                (double)sharding_total_bytes(sharding));
}

static uint64_t narrowed(uint64_t width, double factor)
{
    uint64_t scaled = align_down((uint64_t)((double)width * factor), NARROWEST);
    return smaller(width, larger(NARROWEST, scaled));
}

static struct model scaled_model(const struct sharding *sharding, struct model model, double share)
{
    /* An incremental checkpoint needs layers that change and layers that do not. */
    uint64_t unchanged = sharding->changed_percent ? divide_up(100, sharding->changed_percent) : 1;
    uint64_t fewest = smaller(model.layers, larger(larger(FEWEST_LAYERS, sharding->pp), unchanged));
    double wanted = share * (double)model.layers, factor = sqrt(wanted / (double)fewest);
    uint64_t layers = larger(fewest, (uint64_t)wanted);
    model.vocabulary = narrowed(model.vocabulary * layers / model.layers, fmin(1, factor));
    model.layers = layers;
    if (factor >= 1)
        return model;
    uint64_t group = model.heads / model.kv_heads;
    model.hidden = narrowed(model.hidden, factor);
    model.ffn = narrowed(model.ffn, factor);
    model.heads = smaller(model.heads, model.hidden / 2);
    model.kv_heads = larger(1, model.heads / group);
    model.head_size = 0;
    return model;
}

void sharding_scale(struct sharding *sharding, uint64_t ranks, uint64_t bytes)
{
    double full = estimate_bytes(sharding, ranks), fits = 0, too_large = 1;
    if (full <= (double)bytes || sharding->pp > larger(1, sharding->model.layers))
        return;
    if (sharding->opaque_bytes) {
        sharding->opaque_bytes =
            larger(1, (uint64_t)((double)sharding->opaque_bytes / full * (double)bytes));
        return;
    }
    const struct model model = sharding->model;
    for (unsigned step = 0; step < SCALING_STEPS; step++) {
        double share = (fits + too_large) / 2;
        sharding->model = scaled_model(sharding, model, share);
        *(estimate_bytes(sharding, ranks) <= (double)bytes ? &fits : &too_large) = share;
    }
    sharding->model = scaled_model(sharding, model, fits);
}
