/* Untimed access to the storage under test: looking, listing and small files. A path may be
 * s3://bucket/key. */
#pragma once

#include "fault.h"

#include <stddef.h>
#include <stdint.h>

bool storage_is_url(const char *path);

struct storage_facts {
    bool local;       /* a file system in this kernel, which knows when it would block */
    bool hides_cache; /* it caches outside the page cache, where nothing evicts or measures */
    bool in_memory;
    uint64_t block_bytes;
    uint64_t free_bytes, free_inodes; /* UINT64_MAX where it does not say */
};

bool storage_inspect(const char *path, struct storage_facts *facts, struct fault *fault);

/* Refuses unless `files` new files with `bytes` in all will fit. */
bool storage_check_room(const char *folder, uint64_t bytes, uint64_t files, struct fault *fault);

/* What direct transfers on a file must be aligned to. Fails if it takes none. */
bool storage_direct_alignment(const char *file, uint64_t *alignment, struct fault *fault);

bool storage_exists(const char *path);

/* Like `mkdir -p`. */
bool storage_make_folder(const char *path, struct fault *fault);

/* Writes out dirty pages, which eviction would leave in the cache. */
bool storage_flush(const char *path, struct fault *fault);

/* A whole file with a NUL after it, for the caller to free. */
char *storage_read_file(const char *path, size_t most_bytes, size_t *bytes, struct fault *fault);

bool storage_file_bytes(const char *path, uint64_t *bytes, struct fault *fault);

/* Fails if the file ends before the range does. */
bool storage_read_range(const char *path, uint64_t offset, void *buffer, size_t length,
                        struct fault *fault);

/* Replaces a file atomically and durably, by way of `<path>.new`. */
bool storage_write_file(const char *path, const char *text, struct fault *fault);

/* Holds a folder against other processes on this host. Returns -1, with no fault, if one has it. */
int storage_try_lock(const char *folder, struct fault *fault);
void storage_unlock(int lock);

struct storage_entry {
    const char *path;
    const char *relative; /* to the root; empty when the root is the file */
    uint64_t bytes;
    bool foreign; /* on another file system than the root */
};

/* Visits the regular files under a root, in order of name, following symbolic links. */
bool storage_walk(const char *root,
                  bool (*visit)(void *context, const struct storage_entry *entry, struct fault *),
                  void *context, struct fault *fault);
