/*
 * Generated datasets. An engine describes families of numbered files, and layout writes whatever is
 * missing: on all cores, through the job's transport, resuming where an earlier run stopped. A file
 * does not depend on how many there are, so a dataset grows in place and serves smaller runs too.
 */
#pragma once

#include "content.h"
#include "job.h"
#include "numbers.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>

/* <folder>/<subfolder>/.../<stem><number><suffix>. Files are dealt to subfolders in turn. */
struct file_names {
    const char *folder, *stem, *suffix; /* `folder` may be NULL */
    unsigned fanout, depth;             /* subfolders per level, and levels; 0 is none */
    bool unnumbered;                    /* the family's only file */
};

/* Longer than any name under a dataset's folder, whose own path leaves this much room. */
enum { FILE_NAME_ROOM = 256 };

/* Writes the path, which needs strlen(root) + FILE_NAME_ROOM bytes. */
void file_names_path(const struct file_names *names, const char *root, uint64_t file, char *path);

/* The folders that the files are dealt to, and the manifest's pattern for the first `files`. */
uint64_t file_names_folders(const struct file_names *names);
/* Makes the folder that the file lies in. */
bool file_names_make_folder(const struct file_names *names, const char *root, uint64_t file,
                            struct fault *fault);
void file_names_pattern(const struct file_names *names, uint64_t files, char *pattern, size_t size);

/* A request for the bytes of one file. Within a part, requests come in order. */
struct rendering {
    const struct content *content;
    uint64_t file, offset;
    uint8_t *buffer;
    size_t length; /* a family without sizes lowers it, which ends the file */
    void *state;   /* the family's own, NULL when a part starts; `discard` gets it at the end */
};

/* Copies what lies within the rendering of `length` bytes that belong at `offset`. */
static inline void rendering_put(struct rendering *rendering, uint64_t offset, const void *bytes,
                                 size_t length)
{
    uint64_t from = larger(offset, rendering->offset);
    uint64_t to = smaller(offset + length, rendering->offset + rendering->length);
    if (from < to)
        memcpy(rendering->buffer + (from - rendering->offset),
               (const uint8_t *)bytes + (from - offset), to - from);
}

struct file_family {
    const char *name; /* its key in the manifest */
    struct file_names names;
    uint64_t files;
    uint64_t mean_bytes;
    bool divisible; /* any range can be rendered alone, so large files are written in parts */
    const void *source;
    /* NULL if a size is known only once the file is written. All three run on many threads. */
    uint64_t (*size)(const void *source, uint64_t file);
    bool (*render)(const void *source, struct rendering *rendering, struct fault *fault);
    void (*discard)(void *state);
};

struct dataset {
    char folder[PATH_MAX];
    struct content content;
};

/* The folder of the dataset of this shape, to which it adds what every shape has. */
bool layout_folder(const struct job *job, json_t *shape, char folder[PATH_MAX],
                   struct fault *fault);

/*
 * Makes the families whole, and notes in the job how their storage is to be driven. `shape`, which
 * is consumed, holds all that the files' names and bytes depend on, but not their number.
 */
bool layout_dataset(struct job *job, json_t *shape, const struct file_family *families,
                    size_t family_count, struct dataset *dataset, struct fault *fault);
