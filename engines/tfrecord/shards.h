/* A set of shards: generated, written by an earlier job, or a user's. */
#pragma once

#include "layout.h"
#include "listing.h"
#include "random.h"
#include "tfrecord.h"

/* One of a user's files, as the census found it. */
struct counted_shard {
    uint64_t file; /* in the listing */
    uint64_t records, bytes;
    enum compression compression;
    bool is_text;
    bool partial; /* it goes on after these records */
};

struct shard_set {
    uint64_t count, records; /* only shards that hold records count */
    uint64_t records_each;   /* 0 if they differ */
    uint64_t stored_bytes;   /* an estimate, except for a user's */
    bool shared;             /* too few to deal, so every data stream reads them all */
    uint64_t usable_records; /* that every data stream can match */

    /* The suite's own. The last shard may be short. */
    const struct dataset *dataset;
    struct file_names names;
    uint64_t records_per_shard;
    enum compression compression;
    struct size_spread sizes;
    unsigned compress_percent;
    uint64_t key;

    /* A user's. */
    struct listing listing;
    struct counted_shard *counted;
    uint64_t empty_files, text_files;
};

struct shard {
    uint64_t records;
    enum compression compression;
    bool partial;
};

uint64_t shard_records(const struct shard_set *set, uint64_t number);
struct shard shard_locate(const struct shard_set *set, uint64_t number);

/* May use `room`, of FILE_NAME_ROOM more bytes than the dataset's folder. */
const char *shard_path(const struct shard_set *set, uint64_t number, char *room);

/* Works out `shared` and `usable_records` for so many data streams on all hosts. */
void shards_share_out(struct shard_set *set, uint64_t streams, uint64_t batch);
void shards_release(struct shard_set *set);

/* Counting ends with the first files that make up `shards`, and `records` or `bytes`. */
struct census_limit {
    uint64_t shards, records, bytes;
};

/* Counts the records in the set's listing, untimed, and completes the set. */
bool shards_count(struct shard_set *set, struct job *job, const struct census_limit *limit,
                  struct fault *fault);

/* Makes the stream of records of a generated shard, front to back. */
struct shard_maker {
    const struct shard_set *set;
    struct content content;
    uint64_t number, record;
    uint64_t offset, record_offset, image_bytes;
    struct tfrecord_example example;
};

void shard_maker_begin(struct shard_maker *maker, const struct shard_set *set, uint64_t number);

/* Returns fewer than `length` bytes only at the end. */
size_t shard_maker_fill(struct shard_maker *maker, uint8_t *buffer, size_t length);

struct file_family shards_family(const struct shard_set *set);

/* DALI's index files, in `folder`. */
struct file_family shards_index_family(const struct shard_set *set, const char *folder);
