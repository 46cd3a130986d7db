#include "output.h"

#include "engine.h"
#include "manifest.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { NAME_MOST = 64 };

bool output_check_name(const char *option, const char *name, struct fault *fault)
{
    bool sound = !name || (*name && *name != '.' && strlen(name) <= NAME_MOST);
    for (const char *at = name; sound && at && *at; at++)
        sound = isalnum((unsigned char)*at) || strchr("-_.", *at);
    return sound || fail_input(fault,
                               "%s=%s: expected a name of at most %d letters, digits, - _ and ., "
                               "not starting with a dot",
                               option, name, NAME_MOST);
}

bool output_named_folder(char folder[PATH_MAX], const struct job *job, const char *option,
                         const char *name, struct fault *fault)
{
    char relative[sizeof SUITE_FOLDER + NAME_MOST + 1];
    snprintf(relative, sizeof relative, SUITE_FOLDER "/%s", name);
    return output_check_name(option, name, fault) &&
           path_join(folder, job->fio.directory, relative, fault) &&
           (strlen(folder) + FILE_NAME_ROOM < PATH_MAX ||
            fail_input(fault, "the path %s is too long", job->fio.directory));
}

static bool check_room(const struct job *job, const struct output_plan *plan, struct fault *fault)
{
    uint64_t files = plan->files;
    for (size_t index = 0; !plan->files && index < plan->family_count; index++)
        files += plan->families[index].files;
    return storage_check_room(job->fio.directory, plan->bytes, files, fault);
}

static bool open_folder(struct output *output, const struct job *job,
                        const struct output_plan *plan, struct manifest *manifest,
                        struct fault *fault)
{
    const char *name = plan->name;
    json_t *shape =
        json_pack("{s:s, s:o}", "engine", job->engine->name, "output", json_text(name ? name : ""));
    if (!shape)
        return fail_memory(fault);
    if (!name) {
        report_text(shape, "job", job->fio.name);
        report_count(shape, "first_rank", job->options.first_rank);
    }
    bool opened = (name ? output_named_folder(output->folder, job, "ai_output", name, fault)
                        : manifest_folder(output->folder, job->fio.directory, job->engine->name,
                                          shape, fault)) &&
                  /* A folder that exists is checked once it is empty. */
                  (storage_exists(output->folder) || check_room(job, plan, fault)) &&
                  storage_make_folder(output->folder, fault) &&
                  folder_hold_take(&output->hold, output->folder, fault) &&
                  manifest_open(manifest, output->folder, name ? NULL : shape, fault);
    if (opened && !manifest->stored)
        json_object_set(manifest->json, "shape", shape);
    opened = opened && (json_equal(shape, json_object_get(manifest->json, "shape")) ||
                        fail_input(fault, "ai_output=%s: %s holds other data; choose another name",
                                   name, output->folder));
    json_decref(shape);
    return opened;
}

static bool claim_families(struct manifest *manifest, const struct output_plan *plan,
                           struct fault *fault)
{
    for (size_t index = 0; index < plan->family_count; index++) {
        const struct output_family *family = &plan->families[index];
        char pattern[2 * FILE_NAME_ROOM];
        file_names_pattern(&family->names, family->files, pattern, sizeof pattern);
        if (family->files && !manifest_claim(manifest, pattern, fault))
            return false;
    }
    return !plan->name || manifest_claim(manifest, COMPLETE_NAME, fault);
}

static bool make_folders(const char *root, const struct output_plan *plan, struct fault *fault)
{
    for (size_t index = 0; index < plan->family_count; index++) {
        const struct output_family *family = &plan->families[index];
        for (uint64_t file = 0; file < smaller(family->files, file_names_folders(&family->names));
             file++) {
            if (!file_names_make_folder(&family->names, root, file, fault))
                return false;
        }
    }
    return true;
}

static bool start_afresh(struct output *output, struct job *job, const struct output_plan *plan,
                         struct manifest *manifest, struct fault *fault)
{
    struct removal removal = {0};
    /* First, so that no reader takes what an interrupted deletion leaves for whole. */
    json_object_del(manifest->json, "contents");
    if (manifest->stored &&
        !(manifest_save(manifest, fault) && manifest_empty(manifest, &removal, fault) &&
          check_room(job, plan, fault)))
        return false;
    report_count(plan->contents, "version", CONTENTS_VERSION);
    json_object_set(manifest->json, "contents", plan->contents);
    return claim_families(manifest, plan, fault) && manifest_save(manifest, fault) &&

           make_folders(output->folder, plan, fault) && input_adopt(job, output->folder, fault);
}

bool output_claim(struct output *output, struct job *job, const struct output_plan *plan,
                  struct fault *fault)
{
    struct manifest manifest = {0};
    output->named = plan->name;
    output->clones_done = shared_memory_create(sizeof *output->clones_done, fault);
    bool claimed = output->clones_done && (plan->contents || fail_memory(fault)) &&
                   (job->fio.create_only || (open_folder(output, job, plan, &manifest, fault) &&
                                             start_afresh(output, job, plan, &manifest, fault)));
    manifest_close(&manifest);
    json_decref(plan->contents);
    return claimed;
}

void output_release(struct output *output)
{
    folder_hold_release(&output->hold);
    shared_memory_destroy((void *)output->clones_done, sizeof *output->clones_done);
}
