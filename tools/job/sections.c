/* What a job's sections say. */
#include "job_file.h"

#include "../values.h"
#include "storage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

json_t *job_sections(const json_t *job)
{
    return json_object_get(job, "sections");
}

bool profile_copy_path(char path[PATH_MAX], const char *folder, const json_t *job, size_t section)
{
    return *text_at(json_array_get(job_sections(job), section), "ai_profile") == '/' &&
           snprintf(path, PATH_MAX, "%s/profile-%zu.ini", folder, section + 1) < PATH_MAX;
}

const struct engine *engine_named(const char *name)
{
    const struct engine *const *engine = all_engines;
    while (*engine && strcmp((*engine)->name, name) != 0)
        engine++;
    return *engine;
}

const struct engine *section_engine(const json_t *section)
{
    char name[32];
    const char *library = strrchr(text_at(section, "ioengine"), '/');
    library = library ? library + 1 : text_at(section, "ioengine");
    library += starts_with(library, "external:") ? strlen("external:") : 0;
    return sscanf(library, "libfio-ai-%31[^.]", name) == 1 ? engine_named(name) : NULL;
}

static const struct option_spec *find_spec(const struct option_spec *specs, const char *name)
{
    while (specs->name && strcmp(specs->name, name) != 0)
        specs++;
    return specs->name ? specs : NULL;
}

const struct option_spec *engine_option(const struct engine *engine, const char *name)
{
    if (!engine)
        return NULL;
    const struct option_spec *spec = find_spec(job_option_specs, name);
    for (const struct option_group *group = engine->options; !spec && group->specs; group++)
        spec = find_spec(group->specs, name);
    return spec;
}

void section_set(json_t *section, const char *option, const char *text)
{
    /* Last in the section, so that it beats the option's other spellings too. */
    json_t *value = text ? json_string_nocheck(text) : json_true();
    json_object_del(section, option);
    json_object_set_new_nocheck(section, option, value);
}

bool section_directory(const json_t *section, char path[PATH_MAX])
{
    size_t length = 0;
    for (const char *at = text_at(section, "directory"); *at && length < PATH_MAX - 1; at++) {
        at += starts_with(at, "\\:");
        path[length++] = *at;
    }
    path[length] = '\0';
    return length;
}

bool is_engine_option(const char *name)
{
    return starts_with(name, "ai_");
}

bool is_secret_option(const char *name)
{
    return !is_engine_option(name) && (strcasestr(name, "pass") || strcasestr(name, "key") ||
                                       strcasestr(name, "secret") || strcasestr(name, "token"));
}

bool check_no_credentials(const char *subject, const char *text, struct fault *fault)
{
    const char *host = strstr(text, "://");
    return !host || host[3 + strcspn(host + 3, "/@")] != '@' ||
           fail_input(fault, "%s: give credentials in the environment, not in the URL", subject);
}

const char *directory_argument(const struct arguments *arguments)
{
    const char *directory = arguments->directory ? arguments->directory : getenv("AI_DIR");
    return directory && *directory ? directory : NULL;
}

bool directory_resolve(const char *given, char path[PATH_MAX], struct fault *fault)
{
    struct stat status;
    if (!given)
        return fail_input(fault, "expected --dir DIR, a folder on the storage under test");
    if (!check_no_credentials("--dir", given, fault))
        return false;
    if (storage_is_url(given))
        return snprintf(path, PATH_MAX, "%s", given) < PATH_MAX ||
               fail_input(fault, "--dir is longer than %d bytes", PATH_MAX);
    if (!realpath(given, path) || stat(path, &status) != 0)
        return fail_input(fault, "--dir \"%s\": %s", given, strerror(errno));
    return S_ISDIR(status.st_mode) || fail_input(fault, "--dir \"%s\": expected a folder", given);
}
