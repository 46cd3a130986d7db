/* Deletes what manifests list, several files at a time. Links are never followed. */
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
    struct removal *removal;
    struct fault *fault;
};

static void count_unlink(struct sweep *sweep, const char *path, uint64_t bytes, int error)
{
    errno = error;
    if (error && error != ENOENT)
        fail_errno(sweep->fault, "delete", path);
    sweep->removal->files += !error;
    sweep->removal->bytes += error ? 0 : bytes;
}

static void wait_for_unlinks(struct sweep *sweep, unsigned left)
{
    while (sweep->in_flight > left) {
        struct op_queue finished = {0};
        sweep->transport->collect(sweep->transport, host_now() + SECOND, &finished);
        for (struct op *op; (op = op_queue_pop(&finished)); sweep->in_flight--) {
            count_unlink(sweep, op->path, op->length, (int)-op->result);
            op_queue_push(&sweep->spare, op);
        }
    }
}

static void unlink_file(struct sweep *sweep, const char *path, uint64_t bytes)
{
    if (!sweep->transport) {
        count_unlink(sweep, path, bytes, unlink(path) ? errno : 0);
        return;
    }
    wait_for_unlinks(sweep, UNLINKS_IN_FLIGHT - 1);
    struct op *op = op_queue_pop(&sweep->spare);
    char *copy = sweep->paths[op - sweep->ops];
    snprintf(copy, PATH_MAX, "%s", path);
    *op = (struct op){.kind = OP_UNLINK, .path = copy, .length = bytes};
    sweep->in_flight++;
    sweep->transport->submit(sweep->transport, op);
}

static void sweep_entry(struct sweep *sweep, const struct manifest *manifest, FTS *tree,
                        FTSENT *entry)
{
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
    } else if (strcmp(relative, RETIRED_MANIFEST) != 0) {
        sweep->removal->kept++;
    }
}

static bool sweep_files(struct sweep *sweep, struct manifest *manifest)
{
    FTS *tree = fts_open((char *[]){manifest->folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return fail_errno(sweep->fault, "list", manifest->folder);
    for (FTSENT *entry; !sweep->fault->kind && (entry = fts_read(tree));) {
        if (entry->fts_level > FTS_ROOTLEVEL)
            sweep_entry(sweep, manifest, tree, entry);
    }
    fts_close(tree);
    wait_for_unlinks(sweep, 0);
    return !sweep->fault->kind;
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
    if (lstat(manifest.folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        (resuming && !storage_exists(retired))) {
        sweep->removal->kept++;
        return true;
    }
    int lock = storage_try_lock(manifest.folder, fault);
    bool swept =
        (lock >= 0 || fail_input(fault, "%s is in use by another run", manifest.folder)) &&
        manifest_load(&manifest, resuming ? retired : current, fault) &&
        (resuming || rename(current, retired) == 0 || fail_errno(fault, "rename", current)) &&
        sweep_files(sweep, &manifest) &&
        (unlink(retired) == 0 || fail_errno(fault, "delete", retired));
    if (swept)
        rmdir(manifest.folder);
    manifest_close(&manifest);
    storage_unlock(lock);
    return swept;
}

static int is_not_dots(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool sweep_suite(struct sweep *sweep, const char *suite)
{
    struct dirent **entries;
    int count = scandir(suite, &entries, is_not_dots, alphasort);
    if (count < 0)
        return fail_errno(sweep->fault, "list", suite);
    /* One damaged manifest does not keep the other folders from going. */
    struct fault *first = sweep->fault;
    for (int index = 0; index < count; index++) {
        struct fault fault = {0};
        sweep->fault = &fault;
        if (!sweep_folder(sweep, suite, entries[index]->d_name) && !first->kind)
            *first = fault;
        sweep->fault = first;
        free(entries[index]);
    }
    free(entries);
    rmdir(suite);
    return !first->kind;
}

bool manifest_clean(const char *directory, struct removal *removal, struct fault *fault)
{
    char suite[PATH_MAX];
    struct storage_facts facts;
    *removal = (struct removal){0};
    if (!path_join(suite, directory, SUITE_FOLDER, fault) ||
        !storage_inspect(directory, &facts, fault))
        return false;
    if (!storage_exists(suite))
        return true;
    struct sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep)
        return fail_memory(fault);
    sweep->removal = removal;
    sweep->fault = fault;
    for (unsigned slot = 0; slot < UNLINKS_IN_FLIGHT; slot++)
        op_queue_push(&sweep->spare, &sweep->ops[slot]);
    struct transport_config config = {.depth = UNLINKS_IN_FLIGHT, .doorbell = -1};
    if (!facts.local)
        sweep->transport = transport_create(TRANSPORT_SYNC, &config, fault);
    bool cleaned = (facts.local || sweep->transport) && sweep_suite(sweep, suite);
    if (sweep->transport)
        sweep->transport->destroy(sweep->transport);
    free(sweep);
    return cleaned;
}
