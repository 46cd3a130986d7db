#include "model.h"
#include "job.h"
#include "numbers.h"
#include "unit.h"

static struct model from_profile(const char *profile)
{
    struct settings settings = {0};
    struct job_options options = {0};
    struct model model = {0};
    struct fault fault = {0};
    assert_true(settings_declare(&settings, job_option_specs, &options, &fault) &&
                settings_declare(&settings, model_option_specs, &model, &fault) &&
                profile_apply(&settings, profile, NULL, &fault) &&
                model_resolve(&model, &settings, &fault));
    settings_release(&settings);
    return model;
}

TEST(profiles_have_the_published_parameter_counts)
{
    static const struct {
        const char *profile;
        uint64_t parameters;
    } published[] = {
        {"arch-llama3-8b", 8030261248},     {"arch-llama3-70b", 70553706496},
        {"arch-llama3-405b", 405853388800}, {"arch-llama3-1t", 1183035102480},
        {"arch-llama-7b", 6738415616},      {"arch-llama-13b", 13015864320},
        {"arch-llama-33b", 32528943616},    {"arch-llama-65b", 65285660672},
        {"arch-bloom-7b", 7069016064},      {"arch-bloom-176b", 176247271424},
    };
    for (size_t index = 0; index < COUNT_OF(published); index++) {
        struct model model = from_profile(published[index].profile);
        assert_int_equal(model_parameters(&model), published[index].parameters);
    }
}

TEST(kv_width_gives_the_published_bytes_per_token)
{
    struct model model = from_profile("arch-llama3-70b");
    assert_int_equal(2 * model.layers * model_kv_width(&model) * 2, 327680);
}

TEST(tensors_are_named_as_transformers_names_them)
{
    struct model model = from_profile("arch-llama3-8b");
    char name[MODEL_NAME_ROOM];
    struct model_tensor tensor = model_tensor(&model, model_first_tensor(&model, 33) - 1);
    model_tensor_name(&model, &tensor, name);
    assert_string_equal(name, "model.layers.31.mlp.down_proj.weight");
    assert_int_equal(tensor.split, SPLIT_COLUMNS);
    assert_int_equal(model_first_tensor(&model, 34), 291);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(profiles_have_the_published_parameter_counts),
        cmocka_unit_test(kv_width_gives_the_published_bytes_per_token),
        cmocka_unit_test(tensors_are_named_as_transformers_names_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
