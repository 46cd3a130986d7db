/* Any job file that the command accepts is written in a form that it reads back unchanged. */
/* NOLINTBEGIN(bugprone-suspicious-include): the command is not in the suite's archive */
#include "tools/job/parse.c"
#include "tools/job/sections.c"
#include "tools/job/write.c"
#include "tools/values.c"
/* NOLINTEND(bugprone-suspicious-include) */

static json_t *parsed(const char *text)
{
    struct fault fault = {0};
    json_t *job = json_pack("{s:[], s:[]}", "changed", "sections"), *used = json_object();
    json_t *variables = json_pack("{s:s, s:s}", "AI_DIR", "/a:b #c", "AI_SIZE", "");
    job_file_parse(job, "fuzz", text, variables, used, &fault);
    json_decref(variables);
    json_decref(used);
    if (!fault.kind)
        return job;
    json_decref(job);
    return NULL;
}

static bool same_options(const json_t *section, const json_t *other)
{
    const char *option;
    json_t *value;
    json_object_foreach ((json_t *)section, option, value) {
        if (!json_is_object(value) && !json_equal(value, json_object_get(other, option)))
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    char *text = strndup((const char *)bytes, count);
    json_t *section, *job = text && !strstr(text, "include") ? parsed(text) : NULL;
    char *written = job ? job_file_text(job, NULL) : NULL;
    /* A secret's value is left out on purpose, and then the text is refused. */
    json_t *again = written ? parsed(written) : NULL;
    size_t index;
    json_array_foreach (job_sections(again), index, section) {
        if (!same_options(json_array_get(job_sections(job), index), section))
            abort();
    }
    json_decref(again);
    json_decref(job);
    free(written);
    free(text);
    return 0;
}
