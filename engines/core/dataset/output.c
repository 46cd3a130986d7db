#include "output.h"

#include "engine.h"
#include "manifest.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMPLETE_NAME "complete"

enum { NAME_MOST = 64, CONTENTS_VERSION = 1 };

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

struct finisher {
    struct planner planner;
    struct planner *writer;
    const struct output *output;
    unsigned clones;
    bool written, in_flight;
    size_t step;
    int handle;
    char path[PATH_MAX];
};

static const enum op_kind marking[] = {OP_OPEN, OP_SYNC, OP_CLOSE};

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct finisher *finisher = (struct finisher *)planner;
    if (!finisher->written) {
        enum plan_answer answer = finisher->writer->next(finisher->writer, turn);
        if (answer != PLAN_DONE ||
            atomic_fetch_add(finisher->output->clones_done, 1) + 1 < finisher->clones)
            return answer;
        finisher->written = true;
    }
    if (finisher->in_flight || finisher->step == COUNT_OF(marking))
        return finisher->in_flight ? PLAN_WAIT : PLAN_DONE;
    turn->op->kind = marking[finisher->step++];
    turn->op->path = finisher->path;
    turn->op->flags = OPEN_WRITE | OPEN_NEW;
    turn->op->file = finisher->handle;
    finisher->in_flight = true;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct finisher *finisher = (struct finisher *)planner;
    if (!finisher->written)
        return finisher->writer->complete(finisher->writer, op, fault);
    if (op->kind == OP_OPEN)
        finisher->handle = (int)op->result;
    finisher->in_flight = false;
    return true;
}

static void finish(struct planner *planner, uint64_t now)
{
    struct planner *writer = ((struct finisher *)planner)->writer;
    if (writer->finish)
        writer->finish(writer, now);
}

static void destroy(struct planner *planner)
{
    struct planner *writer = ((struct finisher *)planner)->writer;
    writer->destroy(writer);
    free(planner);
}

struct planner *output_planner(const struct output *output, const struct job *job,
                               struct planner *writer, struct fault *fault)
{
    if (!writer || !output->named)
        return writer;
    struct finisher *finisher = malloc(sizeof *finisher);
    if (!finisher) {
        writer->destroy(writer);
        fail_memory(fault);
        return NULL;
    }
    *finisher = (struct finisher){
        {next, complete, NULL, finish, destroy}, writer, output, .clones = job->clones};
    if (path_join(finisher->path, output->folder, COMPLETE_NAME, fault))
        return &finisher->planner;
    destroy(&finisher->planner);
    return NULL;
}

bool input_find(const struct job *job, const char *name, const char *kind, char folder[PATH_MAX],
                json_t **contents, struct fault *fault)
{
    char path[PATH_MAX];
    *contents = NULL;
    if (job->options.dataset)
        return fail_input(fault, "ai_input and ai_dataset both name the data to read: remove one");
    if (!output_named_folder(folder, job, "ai_input", name, fault) ||
        !path_join(path, folder, MANIFEST_NAME, fault))
        return false;
    if (!storage_exists(path))
        return job->options.plan_only || job->fio.create_only ||
               fail_input(fault, "ai_input=%s: no earlier job with ai_output=%s has written to %s",
                          name, name, job->fio.directory);
    struct manifest manifest = {0};
    const char *found;
    int version;
    bool fits = manifest_load(&manifest, path, fault) &&
                ((json_unpack(manifest.json, "{s:{s:s, s:i}}", "contents", "kind", &found,
                              "version", &version) == 0 &&
                  strcmp(found, kind) == 0 && version == CONTENTS_VERSION) ||
                 fail_input(fault, "ai_input=%s: %s does not describe %s, version %d", name, path,
                            kind, CONTENTS_VERSION));
    if (fits)
        *contents = json_incref(json_object_get(manifest.json, "contents"));
    manifest_close(&manifest);
    return fits;
}

bool input_adopt(struct job *job, const char *folder, struct fault *fault)
{
    return job->fio.create_only || job_inspect_folder(job, folder, fault);
}

bool input_check_complete(const char *folder, struct fault *fault)
{
    char path[PATH_MAX];
    return path_join(path, folder, COMPLETE_NAME, fault) &&
           (storage_exists(path) ||
            fail_input(fault,
                       "ai_input: the job that writes %s has not finished. In one job file, its "
                       "reader needs stonewall",
                       folder));
}
