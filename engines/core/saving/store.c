/* The folder of a job's checkpoints, and its manifest. */
#include "commits.h"
#include "manifest.h"
#include "numbers.h"
#include "output.h"
#include "peers.h"
#include "report.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

#define NUMBER "{1000000000:6}"
#define RANK "{16777216:5}"
#define KIND "checkpoints, version 1"

static const char *const claims[] = {
    "checkpoint-" NUMBER "/model-" RANK ".safetensors",
    "checkpoint-" NUMBER "/optimizer-" RANK ".safetensors",
    "checkpoint-" NUMBER "/layer-{8194:3}-" RANK ".safetensors",
    "checkpoint-" NUMBER "/shared.safetensors",
    "checkpoint-" NUMBER "/" WHOLE_INDEX_NAME,
    "checkpoint-" NUMBER "/index-" RANK ".json",
    COMMITS_FOLDER "/" NUMBER "-" RANK "-" RANK ".begun",
    COMMITS_FOLDER "/" NUMBER "-" RANK "-" RANK ".new",
    COMMITS_FOLDER "/" NUMBER "-" RANK "-" RANK ".committed",
    "locks/" RANK "/",
};

static json_t *shape_of(const struct checkpoint_store *store, const struct sharding *sharding)
{
    json_t *shape = sharding_to_json(sharding);
    report_text(shape, "kind", KIND);
    report_count(shape, "compress_percent", store->compress_percent);
    report_count(shape, "dedupe_percent", store->dedupe_percent);
    return shape;
}

bool store_locate(struct checkpoint_store *store, const struct job *job, const char *option,
                  const char *name, const struct sharding *sharding, struct fault *fault)
{
    store->compress_percent = job->fio.compress_percent;
    store->dedupe_percent = job->fio.dedupe_percent;
    if (name)
        return output_named_folder(store->folder, job, option, name, fault);
    json_t *shape = shape_of(store, sharding);
    bool located = manifest_folder(store->folder, job->fio.directory, "checkpoints", shape, fault);
    json_decref(shape);
    return located;
}

static void path_inside(const struct checkpoint_store *store, const char *name, char path[PATH_MAX])
{
    *path = '\0';
    text_append(path, PATH_MAX, "%s/%s", store->folder, name);
}

static bool open_manifest(const struct checkpoint_store *store, const struct sharding *sharding,
                          struct manifest *manifest, struct fault *fault)
{
    json_t *shape = shape_of(store, sharding);
    bool opened =
        manifest_open(manifest, store->folder, store_exists(store) ? NULL : shape, fault) &&
        (json_equal(shape, json_object_get(manifest->json, "shape")) ||
         fail_input(fault,
                    "%s holds other data than this job's checkpoints: choose another ai_output, "
                    "or run fio-ai clean",
                    store->folder));
    json_decref(shape);
    return opened;
}

static bool claim_names(const struct checkpoint_store *store, const struct sharding *sharding,
                        struct fault *fault)
{
    struct manifest manifest;
    bool claimed = open_manifest(store, sharding, &manifest, fault);
    for (size_t index = 0; claimed && index < COUNT_OF(claims); index++)
        claimed = manifest_claim(&manifest, claims[index], fault);
    claimed = claimed && (manifest.stored || manifest_save(&manifest, fault));
    manifest_close(&manifest);
    return claimed;
}

static bool claim_folder(const struct checkpoint_store *store, struct job *job,
                         const struct sharding *sharding, struct fault *fault)
{
    char commits[PATH_MAX];
    path_inside(store, COMMITS_FOLDER, commits);
    int lock =
        storage_make_folder(store->folder, fault) ? job_lock_folder(job, store->folder, fault) : -1;
    bool claimed = lock >= 0 && claim_names(store, sharding, fault) &&
                   storage_make_folder(commits, fault) && store_inspect(store, job, fault);
    storage_unlock(lock);
    return claimed;
}

/* Locks do not reach other hosts, so the first one claims the folder for all. */
bool store_claim(const struct checkpoint_store *store, struct job *job,
                 const struct sharding *sharding, struct fault *fault)
{
    if (job->peers && job->options.host)
        return peers_meet(job, MEET_SETUP, NULL, fault) && store_check(store, sharding, fault) &&
               store_inspect(store, job, fault);
    return claim_folder(store, job, sharding, fault) && peers_meet(job, MEET_SETUP, NULL, fault);
}

bool store_check(const struct checkpoint_store *store, const struct sharding *sharding,
                 struct fault *fault)
{
    struct manifest manifest;
    bool same = open_manifest(store, sharding, &manifest, fault);
    manifest_close(&manifest);
    return same;
}

bool store_exists(const struct checkpoint_store *store)
{
    char path[PATH_MAX];
    path_inside(store, MANIFEST_NAME, path);
    return storage_exists(path);
}

static bool read_shape(struct checkpoint_store *store, json_t *shape, struct sharding *sharding,
                       struct fault *fault)
{
    const char *kind;
    int compress, dedupe;
    if (json_unpack(shape, "{s:s, s:i, s:i}", "kind", &kind, "compress_percent", &compress,
                    "dedupe_percent", &dedupe) ||
        strcmp(kind, KIND) != 0)
        return fail_input(fault, "%s holds other data than " KIND, store->folder);
    store->compress_percent = (unsigned)smaller((unsigned)compress, 100);
    store->dedupe_percent = (unsigned)smaller((unsigned)dedupe, 100);
    struct fault cause = {0};
    return sharding_from_json(sharding, shape, &cause) ||
           fail_corrupt(fault, "the manifest of %s is damaged: %s", store->folder, cause.message);
}

bool store_load(struct checkpoint_store *store, struct sharding *sharding, struct fault *fault)
{
    char path[PATH_MAX];
    path_inside(store, MANIFEST_NAME, path);
    struct manifest manifest = {0};
    bool loaded = manifest_load(&manifest, path, fault) &&
                  read_shape(store, json_object_get(manifest.json, "shape"), sharding, fault);
    manifest_close(&manifest);
    return loaded;
}

bool store_inspect(const struct checkpoint_store *store, struct job *job, struct fault *fault)
{
    return job_inspect_folder(job, store->folder, fault) &&
           (job->alignment <= SHARD_ALIGNMENT ||
            fail_input(fault, "direct=1: checkpoints need storage with blocks of at most 4 KiB"));
}

int store_lock(const struct checkpoint_store *store, uint64_t first_rank, struct fault *fault)
{
    char path[PATH_MAX];
    path_inside(store, "locks/", path);
    text_append(path, sizeof path, "%05" PRIu64, first_rank);
    int lock = storage_make_folder(path, fault) ? storage_try_lock(path, fault) : -1;
    if (lock < 0)
        fail_input(fault, "another job is saving to %s: give each an ai_output of its own",
                   store->folder);
    return lock;
}

void store_path(const struct checkpoint_store *store, uint64_t number, const char *name,
                char path[PATH_MAX])
{
    path_inside(store, "checkpoint-", path);
    text_append(path, PATH_MAX, "%06" PRIu64 "%s%s", number, name ? "/" : "", name ? name : "");
}
