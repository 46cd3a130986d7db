/*
 * The files that preprocessing reads: generated, ingested or a user's. Each is cut into samples of
 * one size, of which its last may be short.
 */
#pragma once

#include "layout.h"
#include "listing.h"

/* Numbered files of one size. */
struct raw_family {
    struct file_names names;
    uint64_t files, file_bytes;
    uint64_t first_stream; /* of content; each file has the next */
};

enum { RAW_FAMILIES = 2 };

struct raw_data {
    uint64_t sample_bytes, samples, bytes;

    /* The suite's own. */
    struct dataset dataset;
    unsigned compress_percent;
    struct raw_family families[RAW_FAMILIES];

    /* A user's. */
    struct listing listing;
    uint64_t *first_samples; /* by file */
};

/* The rest of the file in which a sample lies. */
struct raw_range {
    const char *path;
    uint64_t stream, file_bytes, offset;
};

struct file_names raw_log_names(uint64_t streams);
struct file_names raw_object_names(void);

static inline uint64_t raw_family_bytes(const struct raw_family *family)
{
    return family->files * family->file_bytes;
}

/* What ingest says in its manifest about its logs and objects, and how preprocessing takes it. */
json_t *raw_data_contents(const struct raw_family families[RAW_FAMILIES],
                          const struct content *content);
bool raw_data_adopt(struct raw_data *raw, json_t *contents, struct fault *fault);

/* Counts the samples, once the families or the listing are there. */
bool raw_data_cut(struct raw_data *raw, uint64_t sample_bytes, struct fault *fault);

/* Lays out the first family. */
bool raw_data_lay_out(struct raw_data *raw, struct job *job, struct fault *fault);

/* May use `room`, of FILE_NAME_ROOM more bytes than the dataset's folder. */
struct raw_range raw_data_locate(const struct raw_data *raw, uint64_t sample, char *room);
void raw_data_release(struct raw_data *raw);
