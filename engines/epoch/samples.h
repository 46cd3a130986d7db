/* Where each sample of a dataset lies, whether the suite generated it or a user brought it. */
#pragma once

#include "layout.h"
#include "listing.h"
#include "random.h"

enum sample_format { FORMAT_RAW, FORMAT_NPY, FORMAT_NPZ };

struct sample_set {
    uint64_t files, samples;
    uint64_t samples_per_file; /* above 1, samples are ranges of files that stay open */
    uint64_t largest_read;
    size_t path_bytes;

    /* Generated. */
    const struct dataset *dataset;
    struct file_names names;
    enum sample_format format;
    struct size_spread sizes;
    uint64_t key;
    uint64_t head_bytes, tail_bytes; /* of a file, around its samples */

    /* A user's. */
    struct listing listing;
    uint64_t record_bytes;
    uint64_t *first_samples; /* by file, where files are cut into records */
    bool checks_npz;
};

struct sample {
    uint64_t file, file_bytes;
    uint64_t offset, length; /* what a reader reads */
    bool is_npz;
};

/* For a set whose `files`, `samples_per_file`, `dataset`, `names`, `format` and `sizes` are set. */
void samples_generate(struct sample_set *set);
struct file_family samples_family(const struct sample_set *set);

/* For a set whose `listing`, `samples_per_file`, `record_bytes` and `checks_npz` are set. */
bool samples_adopt(struct sample_set *set, struct fault *fault);
void samples_release(struct sample_set *set);

struct sample sample_locate(const struct sample_set *set, uint64_t index);

/* May use `room`, of `path_bytes`. */
const char *sample_path(const struct sample_set *set, uint64_t file, char *room);

/* Compares bytes read from a generated file with what was written there. */
bool sample_verify(const struct sample_set *set, const struct sample *sample, const char *path,
                   uint64_t offset, const uint8_t *bytes, size_t length, struct fault *fault);

/* Of each sample in a generated file. */
static inline uint64_t sample_bytes_in(const struct sample_set *set, uint64_t file)
{
    return size_spread_draw(&set->sizes, set->key, file);
}
