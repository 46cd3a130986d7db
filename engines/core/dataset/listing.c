#include "listing.h"

#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct scan {
    struct listing *listing;
    const struct job *job;
};

static bool grow(void **memory, size_t *room, size_t needed)
{
    if (needed <= *room)
        return true;
    size_t enlarged = needed + needed / 2 + 4 * KIB;
    void *grown = realloc(*memory, enlarged);
    if (!grown)
        return false;
    *memory = grown;
    *room = enlarged;
    return true;
}

static bool add_file(void *context, const struct storage_entry *entry, struct fault *fault)
{
    const struct scan *scan = context;
    struct listing *listing = scan->listing;
    if (listing->count % 4096 == 4095) {
        job_progress(scan->job, "listing, %" PRIu64 " files so far", listing->count);
        if (scan->job->host.interrupted(scan->job->host.context))
            return fail_interrupted(fault);
    }
    if (listing->count == LISTING_MOST_FILES)
        return fail_input(fault, "%s: a tree may have at most %" PRIu64 " files", entry->path,
                          LISTING_MOST_FILES);
    size_t name_bytes = strlen(entry->path) + 1;
    if (!grow((void **)&listing->names, &listing->names_room, listing->names_used + name_bytes) ||
        !grow((void **)&listing->files, &listing->files_room,
              (listing->count + 1) * sizeof *listing->files))
        return fail_memory(fault);
    memcpy(listing->names + listing->names_used, entry->path, name_bytes);
    listing->files[listing->count++] = (struct listed_file){listing->names_used, entry->bytes};
    listing->names_used += name_bytes;
    listing->bytes += entry->bytes;
    listing->largest = larger(listing->largest, entry->bytes);
    listing->spans_file_systems |= entry->foreign;
    return true;
}

bool listing_scan(struct listing *listing, const struct job *job, const char *option,
                  const char *root, struct fault *fault)
{
    if (!storage_exists(root))
        return fail_input(fault, "%s=%s: %s", option, root, strerror(errno));
    struct scan scan = {listing, job};
    return storage_walk(root, add_file, &scan, fault) &&
           (listing->count || fail_input(fault, "%s=%s holds no files", option, root));
}

void listing_release(struct listing *listing)
{
    free(listing->files);
    free(listing->names);
    *listing = (struct listing){0};
}

uint64_t listing_file_of(const struct listing *listing, const uint64_t *first_samples,
                         uint64_t sample)
{
    uint64_t file = 0;
    for (uint64_t after = listing->count; after - file > 1;) {
        uint64_t middle = file + (after - file) / 2;
        *(first_samples[middle] <= sample ? &file : &after) = middle;
    }
    return file;
}

void listing_filter(struct listing *listing,
                    bool (*wanted)(void *context, const char *path, uint64_t bytes), void *context)
{
    uint64_t listed = listing->count;
    listing->count = listing->bytes = listing->largest = 0;
    for (uint64_t index = 0; index < listed; index++) {
        struct listed_file file = listing->files[index];
        if (!wanted(context, listing->names + file.name_at, file.bytes))
            continue;
        listing->files[listing->count++] = file;
        listing->bytes += file.bytes;
        listing->largest = larger(listing->largest, file.bytes);
    }
}

static bool lies_in(void *folder, const char *path, uint64_t bytes)
{
    (void)bytes;
    return strncmp(path, folder, strlen(folder)) == 0;
}

/* <prefix>_<i>_of_<N>.<format> */
static bool has_dlio_name(const char *path)
{
    const char *middle = strstr(strrchr(path, '/'), "_of_");
    size_t digits = middle ? strspn(middle + 4, "0123456789") : 0;
    return digits && middle[4 + digits] == '.' && middle[-1] >= '0' && middle[-1] <= '9';
}

bool listing_split_dlio(struct listing *listing, struct listing *evaluation, const struct job *job,
                        const char *root, struct fault *fault)
{
    char train[PATH_MAX], valid[PATH_MAX], index[PATH_MAX];
    if (!path_join(train, root, "train/", fault) || !path_join(valid, root, "valid/", fault) ||
        !path_join(index, root, "index/", fault))
        return false;
    bool has_train = false, has_valid = false;
    for (uint64_t file = 0; file < listing->count; file++) {
        const char *path = listing_path(listing, file);
        bool trains = lies_in(train, path, 0), validates = lies_in(valid, path, 0);
        if (!(trains || validates || lies_in(index, path, 0)) || !has_dlio_name(path))
            return true;
        has_train |= trains;
        has_valid |= validates;
    }
    if (!has_train)
        return true;
    listing_filter(listing, lies_in, train);
    return !has_valid || listing_scan(evaluation, job, "ai_dataset", valid, fault);
}

bool listing_adopt(const struct listing *listing, struct job *job, struct fault *fault)
{
    const char *first = listing_path(listing, 0);
    if (!job_inspect_storage(job, first, fault) ||
        (job_evicts(job) && !storage_flush(first, fault)))
        return false;
    if (listing->spans_file_systems) {
        job->local = false;
        job->alignment = job->fio.direct ? larger(job->alignment, 4 * KIB) : 1;
    }
    return true;
}
