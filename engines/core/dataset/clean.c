/* Deletes what manifests list, several files at a time. Links are never followed. */
#include "bucket.h"
#include "host.h"
#include "manifest.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"
#include "transport.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The manifest's name while its files go, so that what is left never passes for whole. */
#define RETIRED_MANIFEST "manifest.removing"

enum { UNLINKS_IN_FLIGHT = 16 };

struct sweep {
    struct transport *transport; /* NULL on a local file system, where unlinking never waits */
    struct op ops[UNLINKS_IN_FLIGHT];
    char paths[UNLINKS_IN_FLIGHT][PATH_MAX];
    struct op_queue spare;
    unsigned in_flight;
    bool objects;
    const struct manifest *manifest; /* of the folder being swept */
    struct removal *removal;
    struct fault *fault;
};

static void count_unlink(struct sweep *sweep, const char *path, uint64_t bytes, int error,
                         const char *reason)
{
    if (error && error != ENOENT)
        fail_io(sweep->fault, error, "cannot delete %s: %s", path, reason ?: strerror(error));
    sweep->removal->files += !error;
    sweep->removal->bytes += error ? 0 : bytes;
}

static void wait_for_unlinks(struct sweep *sweep, unsigned left)
{
    while (sweep->in_flight > left) {
        struct op_queue finished = {0};
        sweep->transport->collect(sweep->transport, host_now() + SECOND, &finished);
        for (struct op *op; (op = queue_pop(&finished)); sweep->in_flight--) {
            count_unlink(sweep, op->path, op->length, (int)-op->result, op->reason);
            queue_push(&sweep->spare, op);
        }
    }
}

static void unlink_file(struct sweep *sweep, const char *path, uint64_t bytes)
{
    if (!sweep->transport) {
        count_unlink(sweep, path, bytes, unlink(path) ? errno : 0, NULL);
        return;
    }
    wait_for_unlinks(sweep, UNLINKS_IN_FLIGHT - 1);
    struct op *op = queue_pop(&sweep->spare);
    char *copy = sweep->paths[op - sweep->ops];
    snprintf(copy, PATH_MAX, "%s", path);
    *op = (struct op){.kind = OP_UNLINK, .path = copy, .length = bytes};
    sweep->in_flight++;
    sweep->transport->submit(sweep->transport, op);
}

static bool is_manifest(const char *relative)
{
    return strcmp(relative, MANIFEST_NAME) == 0 || strcmp(relative, RETIRED_MANIFEST) == 0;
}

static void sweep_entry(struct sweep *sweep, FTS *tree, FTSENT *entry)
{
    const struct manifest *manifest = sweep->manifest;
    const char *relative = entry->fts_path + strlen(manifest->folder) + 1;
    bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
    bool owned = manifest_owns(manifest, relative, is_folder);
    if (entry->fts_errno) {
        errno = entry->fts_errno;
        fail_errno(sweep->fault, "list", entry->fts_path);
    } else if (entry->fts_info == FTS_F && (owned || strcmp(relative, MANIFEST_NAME ".new") == 0)) {
        unlink_file(sweep, entry->fts_path, (uint64_t)entry->fts_statp->st_size);
    } else if (entry->fts_info == FTS_DP && owned) {
        wait_for_unlinks(sweep, 0);
        rmdir(entry->fts_path); /* stays if it holds something of the user's */
    } else if (entry->fts_info == FTS_D) {
        if (!owned)
            fts_set(tree, entry, FTS_SKIP);
    } else if (!is_manifest(relative)) {
        sweep->removal->kept++;
    }
}

static void sweep_tree(struct sweep *sweep)
{
    const char *folder = sweep->manifest->folder;
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree) {
        fail_errno(sweep->fault, "list", folder);
        return;
    }
    for (FTSENT *entry; !sweep->fault->kind && (entry = fts_read(tree));) {
        if (entry->fts_level > FTS_ROOTLEVEL)
            sweep_entry(sweep, tree, entry);
    }
    fts_close(tree);
}

static bool owns_object(void *sweep, const char *relative)
{
    return manifest_owns(((struct sweep *)sweep)->manifest, relative, false);
}

static bool sweep_object(void *context, const struct storage_entry *entry, struct fault *fault)
{
    struct sweep *sweep = context;
    if (owns_object(sweep, entry->relative))
        unlink_file(sweep, entry->path, entry->bytes);
    else
        sweep->removal->kept += !is_manifest(entry->relative);
    return !fault->kind;
}

static bool sweep_files(struct sweep *sweep, const struct manifest *manifest)
{
    sweep->manifest = manifest;
    if (!sweep->objects)
        sweep_tree(sweep);
    else if (bucket_walk(manifest->folder, sweep_object, sweep, sweep->fault))
        bucket_abort_uploads(manifest->folder, owns_object, sweep, sweep->fault);
    wait_for_unlinks(sweep, 0);
    sweep->manifest = NULL;
    return !sweep->fault->kind;
}

static bool retire(const struct manifest *manifest, const char *current, const char *retired,
                   struct fault *fault)
{
    if (!storage_is_url(current))
        return rename(current, retired) == 0 || fail_errno(fault, "rename", current);
    char *text = json_dumps(manifest->json, JSON_INDENT(2));
    bool moved = (text || fail_memory(fault)) && bucket_write(retired, text, fault) &&
                 bucket_delete(current, fault);
    free(text);
    return moved;
}

static bool remove_folder(const char *folder, const char *retired, struct fault *fault)
{
    if (storage_is_url(folder))
        return bucket_delete(retired, fault);
    if (unlink(retired) != 0)
        return fail_errno(fault, "delete", retired);
    rmdir(folder);
    return true;
}

static bool sweep_folder(struct sweep *sweep, const char *suite, const char *name)
{
    struct fault *fault = sweep->fault;
    struct manifest manifest = {0};
    char current[PATH_MAX], retired[PATH_MAX];
    if (!path_join(manifest.folder, suite, name, fault) ||
        !path_join(current, manifest.folder, MANIFEST_NAME, fault) ||
        !path_join(retired, manifest.folder, RETIRED_MANIFEST, fault))
        return false;
    struct stat status;
    bool resuming = !storage_exists(current);
    bool is_folder =
        sweep->objects || (lstat(manifest.folder, &status) == 0 && S_ISDIR(status.st_mode));
    if (!is_folder || (resuming && !storage_exists(retired))) {
        sweep->removal->kept++;
        return true;
    }
    int lock = storage_try_lock(manifest.folder, fault);
    bool swept = (lock >= 0 || fail_input(fault, "%s is in use by another run", manifest.folder)) &&
                 manifest_load(&manifest, resuming ? retired : current, fault) &&
                 (resuming || retire(&manifest, current, retired, fault)) &&
                 sweep_files(sweep, &manifest) && remove_folder(manifest.folder, retired, fault);
    manifest_close(&manifest);
    storage_unlock(lock);
    return swept;
}

/* One damaged manifest does not keep the other folders from going. */
static void sweep_apart(struct sweep *sweep, const char *suite, const char *name)
{
    struct fault *first = sweep->fault, fault = {0};
    sweep->fault = &fault;
    if (!sweep_folder(sweep, suite, name) && !first->kind)
        *first = fault;
    sweep->fault = first;
}

static int is_not_dots(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void sweep_suite(struct sweep *sweep, const char *suite)
{
    struct dirent **entries;
    int count = scandir(suite, &entries, is_not_dots, alphasort);
    if (count < 0) {
        fail_errno(sweep->fault, "list", suite);
        return;
    }
    for (int index = 0; index < count; index++) {
        sweep_apart(sweep, suite, entries[index]->d_name);
        free(entries[index]);
    }
    free(entries);
    rmdir(suite);
}

static bool sweep_child(void *sweep, const struct storage_entry *entry, struct fault *fault)
{
    (void)fault;
    char suite[PATH_MAX];
    snprintf(suite, sizeof suite, "%.*s", (int)(entry->relative - entry->path), entry->path);
    sweep_apart(sweep, suite, entry->relative);
    return true;
}

static struct sweep *sweep_begin(const char *folder, struct removal *removal, struct fault *fault)
{
    struct storage_facts facts;
    *removal = (struct removal){0};
    if (!storage_inspect(folder, &facts, fault))
        return NULL;
    struct sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep) {
        fail_memory(fault);
        return NULL;
    }
    sweep->objects = storage_is_url(folder);
    sweep->removal = removal;
    sweep->fault = fault;
    for (unsigned slot = 0; slot < UNLINKS_IN_FLIGHT; slot++)
        queue_push(&sweep->spare, &sweep->ops[slot]);
    struct transport_config config = {.depth = UNLINKS_IN_FLIGHT, .doorbell = -1};
    enum transport_kind kind = sweep->objects ? TRANSPORT_S3 : TRANSPORT_SYNC;
    if (facts.local || (sweep->transport = transport_create(kind, &config, fault)))
        return sweep;
    free(sweep);
    return NULL;
}

static bool sweep_end(struct sweep *sweep)
{
    bool clean = !sweep->fault->kind;
    if (sweep->transport)
        sweep->transport->destroy(sweep->transport);
    free(sweep);
    return clean;
}

bool manifest_empty(const struct manifest *manifest, struct removal *removal, struct fault *fault)
{
    struct sweep *sweep = sweep_begin(manifest->folder, removal, fault);
    if (!sweep)
        return false;
    sweep_files(sweep, manifest);
    return sweep_end(sweep);
}

bool manifest_clean(const char *directory, struct removal *removal, struct fault *fault)
{
    char suite[PATH_MAX];
    struct sweep *sweep = sweep_begin(directory, removal, fault);
    if (!sweep)
        return false;
    struct fault listing = {0};
    if (path_join(suite, directory, SUITE_FOLDER, fault) && storage_exists(suite)) {
        if (!sweep->objects)
            sweep_suite(sweep, suite);
        else if (!bucket_children(suite, sweep_child, sweep, &listing) && !fault->kind)
            *fault = listing;
    }
    return sweep_end(sweep);
}
