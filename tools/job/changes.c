/* A job with a shipped job's name is reported under that name, so it is held to that scenario. */
#include "../values.h"
#include "job_file.h"
#include "numbers.h"
#include "shipped.h"

#include <string.h>

const struct shipped_file *job_original(const json_t *job)
{
    return shipped_find(shipped_jobs, text_at(job, "name"));
}

static bool defines_scenario(const json_t *section, const char *option)
{
    static const char *const timing[] = {
        "ioengine",   "runtime",   "timeout",           "time_based", "ramp_time", "loops",
        "startdelay", "stonewall", "wait_for_previous", "wait_for",   "ai_profile"};
    for (size_t index = 0; index < COUNT_OF(timing); index++) {
        if (strcmp(option, timing[index]) == 0)
            return true;
    }
    const struct option_spec *spec = engine_option(section_engine(section), option);
    return spec && spec->role == ROLE_SCENARIO && strcmp(option, "ai_accel_type") != 0;
}

static void note_options(json_t *job, json_t *section, const json_t *other)
{
    const char *option;
    json_t *value;
    json_object_foreach (section, option, value) {
        if (defines_scenario(section, option) && !json_equal(value, json_object_get(other, option)))
            append_once(json_object_get(job, "changed"), json_text(option));
    }
}

bool job_note_changes(json_t *job, struct fault *fault)
{
    if (!job_original(job))
        return true;
    json_t *original = json_pack("{s:[]}", "sections"), *used = json_object();
    json_t *variables = json_pack("{s:s}", "AI_DIR", "/");
    bool parsed = job_file_parse(original, "", job_original(job)->text, variables, used, fault);
    json_t *own = job_sections(job), *shipped = job_sections(original);
    if (json_array_size(own) != json_array_size(shipped))
        append_once(json_object_get(job, "changed"), json_string("sections"));
    for (size_t index = 0; index < smaller(json_array_size(own), json_array_size(shipped));
         index++) {
        note_options(job, json_array_get(own, index), json_array_get(shipped, index));
        note_options(job, json_array_get(shipped, index), json_array_get(own, index));
    }
    json_decref(variables);
    json_decref(used);
    json_decref(original);
    return parsed;
}
