/*
 * Turns raw samples into the bytes of one shard: filters them, transforms and frames those it
 * keeps, and compresses the stream. It works in short slices, and in bounded memory.
 */
#pragma once

#include "tfrecord.h"

/* The filter keeps evenly spaced samples, so that every count is known before the run. */
uint64_t filter_kept_among(uint64_t samples, uint64_t keep_percent);
uint64_t filter_sample_of(uint64_t record, uint64_t keep_percent);

/* Bytes of a raw file, which the packer overwrites. */
struct raw_piece {
    uint8_t *bytes;
    size_t length;
    uint64_t offset, file_bytes;
};

struct packer {
    enum compression compression;
    uint64_t sample_bytes, keep_percent;
    size_t write_bytes;
    uint8_t *ring;
    size_t ring_bytes;
    z_stream deflater;

    /* Of the shard in hand. */
    uint64_t key;
    uint64_t sample, sample_left;
    bool keeps, ended;
    struct tfrecord_example example;
    uint64_t records, record_bytes, raw_bytes;
    uint64_t packed_bytes, taken_bytes;
};

/* For a packer that is zero but for the fields up to `write_bytes`. */
bool packer_init(struct packer *packer, struct fault *fault);
void packer_release(struct packer *packer);

/* The transform is an XOR with `key`, so that no two runs write the same bytes. */
void packer_begin(struct packer *packer, uint64_t first_sample, uint64_t key);

/* Takes the start of the piece: less than all if that would take long, or too much room. */
void packer_feed(struct packer *packer, struct raw_piece *piece);

/* Only while packer_ready is 0. */
void packer_end(struct packer *packer);

/* The size of the next write: `write_bytes`, or the rest of a shard that has ended, or 0. */
size_t packer_ready(const struct packer *packer);
void packer_take(struct packer *packer, uint8_t *buffer);
