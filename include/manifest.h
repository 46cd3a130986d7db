/*
 * Every folder under <directory>/fio-ai/ has a manifest.json. It is written before any data, to
 * claim names, and says what is whole only after that data is durable:
 *
 *   {"format": "fio-ai manifest", "version": 1,
 *    "shape": {...},         what the data is; another shape lives in another folder
 *    "content_seed": "hex",  chosen at random when the folder is claimed
 *    "owns": ["train/{1000:3}/sample_{1300000:9}.bin", ...],
 *    "written": {"train": 1300000}}    per family, the leading parts that are durable
 *
 * In `owns`, {N} stands for any decimal number below N, and {N:W} for one padded with zeros to W
 * digits. Nothing else is ever deleted.
 */
#pragma once

#include "fault.h"

#include <jansson.h>
#include <limits.h>
#include <stdint.h>

#define SUITE_FOLDER "fio-ai"
#define MANIFEST_NAME "manifest.json"

struct manifest {
    char folder[PATH_MAX];
    uint64_t content_seed;
    json_t *json; /* an engine may keep more keys here */
    bool stored;  /* false for a new one, until it is saved */
};

/* <directory>/fio-ai/<label>-<hash of the shape> */
bool manifest_folder(char folder[PATH_MAX], const char *directory, const char *label,
                     const json_t *shape, struct fault *fault);

/*
 * Loads a folder's manifest, or starts a new one in memory if the folder is missing or empty.
 * Refuses a folder that holds anything else. A NULL shape accepts any.
 */
bool manifest_open(struct manifest *manifest, const char *folder, json_t *shape,
                   struct fault *fault);
bool manifest_load(struct manifest *manifest, const char *path, struct fault *fault);
bool manifest_save(struct manifest *manifest, struct fault *fault);
void manifest_close(struct manifest *manifest);

/* Adds a pattern to `owns`, in place of those it covers. Save before creating such files. */
bool manifest_claim(struct manifest *manifest, const char *pattern, struct fault *fault);

/* Whether a path inside the folder is a claimed file, or a folder on the way to one. */
bool manifest_owns(const struct manifest *manifest, const char *relative, bool is_folder);

struct removal {
    uint64_t files, bytes;
    uint64_t kept; /* entries that no manifest lists */
};

/* Deletes the files and folders that a saved manifest owns, and keeps it. Hold its folder's lock.
 */
bool manifest_empty(const struct manifest *manifest, struct removal *removal, struct fault *fault);

/* Deletes what the manifests under <directory>/fio-ai/ list, and then the manifests. */
bool manifest_clean(const char *directory, struct removal *removal, struct fault *fault);
