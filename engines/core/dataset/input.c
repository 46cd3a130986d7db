/* An earlier job's output, as a later job finds it. */
#include "manifest.h"
#include "output.h"
#include "storage.h"
#include "text.h"
#include <string.h>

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
