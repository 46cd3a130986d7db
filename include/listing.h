/* A user's own files, listed once per host in order of name. They are only ever read. */
#pragma once

#include "job.h"

#define LISTING_MOST_FILES UINT64_C(200000000)

struct listed_file {
    uint64_t name_at; /* into `names` */
    uint64_t bytes;
};

struct listing {
    struct listed_file *files;
    uint64_t count, bytes, largest;
    char *names;
    size_t names_used, names_room, files_room;
    bool spans_file_systems;
};

/* Lists a tree or one file, given as `option`. Refuses one that holds no file. */
bool listing_scan(struct listing *listing, const struct job *job, const char *option,
                  const char *root, struct fault *fault);
void listing_release(struct listing *listing);

static inline const char *listing_path(const struct listing *listing, uint64_t file)
{
    return listing->names + listing->files[file].name_at;
}

/* The file that holds a sample, given the number of each file's first. */
uint64_t listing_file_of(const struct listing *listing, const uint64_t *first_samples,
                         uint64_t sample);

/* Keeps the files for which `wanted` is true. */
void listing_filter(struct listing *listing,
                    bool (*wanted)(void *context, const char *path, uint64_t bytes), void *context);

/*
 * If `root` is a folder that DLIO generated, keeps its training files and lists its validation
 * files, if any, in `evaluation`. Leaves any other tree as it is.
 */
bool listing_split_dlio(struct listing *listing, struct listing *evaluation, const struct job *job,
                        const char *root, struct fault *fault);

/* Notes in the job how the files' storage is to be driven, and makes them evictable. */
bool listing_adopt(const struct listing *listing, struct job *job, struct fault *fault);
