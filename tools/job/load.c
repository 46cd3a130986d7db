/* From a job's name and the flags to the job that is run. */
#include "job_file.h"

#include "../hosts/fleet.h"
#include "../values.h"
#include "numbers.h"
#include "shipped.h"
#include "storage.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct job_flag {
    const char *flag, *variable, *option;
    size_t offset;
} job_flags[] = {
    {"--accelerators", "AI_ACCELERATORS", "ai_accelerators",
     offsetof(struct arguments, accelerators)},
    {"--accel-type", "AI_ACCEL_TYPE", "ai_accel_type", offsetof(struct arguments, accel_type)},
    {"--size", "AI_SIZE", "ai_size", offsetof(struct arguments, size)},
};

static const char *flag_value(const struct arguments *arguments, const struct job_flag *flag)
{
    return *(const char *const *)((const char *)arguments + flag->offset);
}

static void name_after_file(json_t *job, const char *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", basename(path));
    if (text_ends_with(name, ".fio"))
        name[strlen(name) - strlen(".fio")] = '\0';
    name[strcspn(name, "\r\n")] = '\0';
    section_set(job, "name", name);
}

static bool read_job(json_t *job, const char *name, json_t *variables, json_t *used,
                     struct fault *fault)
{
    const struct shipped_file *shipped = shipped_find(shipped_jobs, name);
    char inside[PATH_MAX], *text = NULL;
    struct stat status;
    name_after_file(job, name);
    if (!shipped) {
        if (stat(name, &status) != 0)
            return fail_input(fault, "%s is neither a job file nor a shipped job: see fio-ai list",
                              name);
        if (S_ISDIR(status.st_mode) && path_join(inside, name, JOB_FILE_NAME, fault)) {
            if (!storage_exists(inside))
                return fail_input(fault,
                                  "%s has no " JOB_FILE_NAME
                                  ": expected the output folder of a run or a search",
                                  name);
            name = inside;
        }
        if (fault->kind || !(text = read_typed_file(name, fault)))
            return false;
    }

    bool parsed = job_file_parse(job, shipped ? "" : name, shipped ? shipped->text : text,
                                 variables, used, fault);
    free(text);
    return parsed;
}

/* A job that is run again from its output folder uses the profiles that were kept there. */
static void use_kept_profiles(json_t *job, const char *folder)
{
    char copy[PATH_MAX];
    size_t index;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        if (profile_copy_path(copy, folder, job, index) && storage_exists(copy))
            section_set(section, "ai_profile", copy);
    }
}

/* Of a job's sections, a flag goes to those with the strongest claim. */
enum claim { CLAIM_NONE, CLAIM_ENGINE, CLAIM_OPTION, CLAIM_VARIABLE };

static enum claim claim_of(const json_t *section, const char *option)
{
    return !section_engine(section)                                   ? CLAIM_NONE
           : json_object_get(member_at(section, FOLLOWS_KEY), option) ? CLAIM_VARIABLE
           : member_at(section, option)                               ? CLAIM_OPTION
                                                                      : CLAIM_ENGINE;
}

/* For a job that does not refer to the flag's variable, or no longer does. */
static bool apply_flag(json_t *job, const struct job_flag *flag, const char *value,
                       struct fault *fault)
{
    size_t index;
    json_t *section;
    enum claim strongest = CLAIM_NONE;
    json_array_foreach (job_sections(job), index, section)
        strongest = (enum claim)larger(strongest, claim_of(section, flag->option));
    const struct shipped_file *original = job_original(job);
    if (original && !strstr(original->text, flag->variable))
        return fail_input(
            fault, "%s does not apply to the shipped job %s; a job of your own needs another name",
            flag->flag, original->name);
    if (strongest == CLAIM_NONE)
        return fail_input(fault, "%s does not apply to %s", flag->flag, text_at(job, "name"));
    json_array_foreach (job_sections(job), index, section) {
        if (claim_of(section, flag->option) == strongest)
            section_set(section, flag->option, value);
    }
    return true;
}

static void set_directory(json_t *section, const char *path)
{
    char escaped[2 * PATH_MAX], *out = escaped;
    for (; *path; *out++ = *path++) {
        if (*path == ':')
            *out++ = '\\';
    }
    *out = '\0';
    section_set(section, "directory", escaped);
}

static bool place_section(json_t *section, const char *directory, bool overriding,
                          struct fault *fault)
{
    char path[PATH_MAX];
    bool placed = json_object_get(section, "directory") || json_object_get(section, "ai_url");
    if (directory && (overriding || !placed) && *text_at(section, "filename") != '/') {
        json_object_del(section, "ai_url");
        set_directory(section, directory);
    }
    if (!section_directory(section, path) || !storage_is_url(path))
        return true;
    json_object_del(section, "directory");
    section_set(section, "ai_url", path);
    return section_engine(section) ||
           fail_input(fault, "[%s] cannot use object storage: expected a folder",
                      text_at(section, "name"));
}

static bool apply_set(json_t *job, const char *assignment, struct fault *fault)
{
    char copy[2 * PATH_MAX];
    if (snprintf(copy, sizeof copy, "%s", assignment) >= (int)sizeof copy)
        return fail_input(fault, "--set %.40s...: too long", assignment);
    char *value = copy, *option = strsep(&value, "="), *colon = strrchr(option, ':');
    if (colon)
        *colon = '\0';
    const char *only = colon ? trim(option) : NULL;
    option = trim(colon ? colon + 1 : option);
    if (!*option || option[strspn(option, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
        return fail_input(fault, "--set %s: expected OPTION=VALUE", assignment);

    size_t index, named = 0, applied = 0;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        if (only && !text_is(section, "name", only))
            continue;
        named++;
        if (is_engine_option(option) && !engine_option(section_engine(section), option))
            continue;
        if (value && !*trim(value))
            json_object_del(section, option);
        else
            section_set(section, option, value ? trim(value) : NULL);
        applied++;
    }
    if (!named)
        return fail_input(fault, "--set %s: the job has no section [%s]", option, only);
    return applied || fail_input(fault,
                                 "--set %s: no engine of this job has that option; see "
                                 "fio-ai options",
                                 option);
}

static bool check_section(json_t *section, struct fault *fault)
{
    const struct engine *engine = section_engine(section);
    const char *option, *name = text_at(section, "name");
    json_t *value;
    if (!*name)
        return fail_input(fault, "a section needs a name");
    json_object_foreach (section, option, value) {
        if (strpbrk(text_of(value), "\r\n"))
            return fail_input(fault, "[%s] %s: a value cannot hold a line break", name, option);
        if (!check_no_credentials(option, text_of(value), fault))
            return false;
        if (!is_engine_option(option) || engine_option(engine, option))
            continue;
        if (!engine)
            return fail_input(fault,
                              "[%s] %s needs ioengine=libfio-ai-<engine>.so, with an engine "
                              "from fio-ai options",
                              name, option);
        return fail_input(fault, "[%s] %s is not an option of the %s engine: see fio-ai options %s",
                          name, option, engine->name, engine->name);
    }
    return true;
}

/* The job may be run again from another working directory. */
static void make_paths_absolute(json_t *section)
{
    char given[PATH_MAX], path[PATH_MAX];
    const char *profile = text_at(section, "ai_profile");
    if (!shipped_find(shipped_profiles, profile) && realpath(profile, path))
        section_set(section, "ai_profile", path);
    static const char *const inputs[] = {"ai_dataset", "ai_query_file", "ai_ground_truth",
                                         "ai_model", NULL};
    for (const char *const *option = inputs; *option; option++) {
        if (*text_at(section, *option) != '/' && realpath(text_at(section, *option), path))
            section_set(section, *option, path);
    }
    if (section_directory(section, given) && *given != '/' && realpath(given, path))
        set_directory(section, path);
}

/* Records and fio's statistics are matched to sections by name and by group. */
static void tell_sections_apart(json_t *sections)
{
    json_t *section, *taken = json_object();
    size_t index;
    json_array_foreach (sections, index, section) {
        while (json_object_get(taken, text_at(section, "name"))) {
            char name[PATH_MAX];
            snprintf(name, sizeof name, "%.4000s-%zu", text_at(section, "name"), index + 1);
            section_set(section, "name", name);
        }
        section_set(taken, text_at(section, "name"), NULL);
        section_set(section, "group_reporting", NULL);
        if (index)
            section_set(section, "new_group", NULL);
    }
    json_decref(taken);
}

static bool apply_arguments(json_t *job, const struct arguments *arguments, const char *directory,
                            const json_t *used, struct fault *fault)
{
    size_t index;
    json_t *section;
    for (const struct job_flag *flag = job_flags; flag < job_flags + COUNT_OF(job_flags); flag++) {
        const char *value = flag_value(arguments, flag);
        if (value && !json_object_get(used, flag->variable) && !apply_flag(job, flag, value, fault))
            return false;
    }
    tell_sections_apart(job_sections(job));
    for (const char *const *set = arguments->sets; *set; set++) {
        if (!apply_set(job, *set, fault))
            return false;
    }
    bool overriding = arguments->directory && !json_object_get(used, "AI_DIR");
    json_array_foreach (job_sections(job), index, section) {
        if (!place_section(section, directory, overriding, fault) || !check_section(section, fault))
            return false;
        make_paths_absolute(section);
        /* The verdict is in the exit status already, and fio's must mean an error. */
        json_object_del(section, "ai_enforce");
    }
    tell_sections_apart(job_sections(job));
    return true;
}

static json_t *load(const struct arguments *arguments, const char *directory, struct fault *fault)
{
    json_t *job = json_pack("{s:[], s:[]}", "changed", "sections");
    json_t *variables = json_object(), *used = json_object();
    json_object_set(job, FLEET_KEY, arguments->fleet);
    if (directory)
        section_set(variables, "AI_DIR", directory);
    for (const struct job_flag *flag = job_flags; flag < job_flags + COUNT_OF(job_flags); flag++) {
        char inherited[256];
        const char *value = flag_value(arguments, flag), *variable = getenv(flag->variable);
        snprintf(inherited, sizeof inherited, "%s", variable ? variable : "");
        section_set(variables, flag->variable, value ? value : trim(inherited));
    }
    if (read_job(job, arguments->operands[0], variables, used, fault))
        use_kept_profiles(job, arguments->operands[0]);
    if (fault->kind || !apply_arguments(job, arguments, directory, used, fault) ||
        !job_note_changes(job, fault)) {
        json_decref(job);
        job = NULL;
    }
    json_decref(variables);
    json_decref(used);
    return job;
}

json_t *job_file_load(const struct arguments *arguments, struct fault *fault)
{
    char path[PATH_MAX];
    const char *given = directory_argument(arguments);
    /* The path is the hosts': this machine need not have it, and its links may lead elsewhere. */
    if (given && arguments->fleet && *given == '/' && strlen(given) < PATH_MAX)
        snprintf(path, PATH_MAX, "%s", given);
    else if (given && !directory_resolve(given, path, fault))
        return NULL;
    if (given &&
        (strstr(path, "$ncpus") || strstr(path, "$pagesize") || strstr(path, "$mb_memory"))) {
        fail_input(fault, "--dir \"%s\": fio would replace the $keyword in it", path);
        return NULL;
    }
    return load(arguments, given ? path : NULL, fault);
}

json_t *job_file_load_unplaced(const struct arguments *arguments, struct fault *fault)
{
    const char *given = directory_argument(arguments);
    return load(arguments, given && storage_is_url(given) ? given : "/", fault);
}
