/* One shard, front to back: open, evict, probe, read and parse until a read of nothing, close. */
#pragma once

#include "op.h"
#include "shards.h"
#include "timeline.h"

enum shard_stage {
    SHARD_OPEN,
    SHARD_EVICT,
    SHARD_PROBE,
    SHARD_READ,
    SHARD_INFLATE, /* no operation: see shard_reader_inflate */
    SHARD_CLOSE,
    SHARD_DONE,
};

struct shard_reader {
    const struct job *job;
    uint64_t request_bytes;
    unsigned rank;
    enum shard_stage stage;
    struct shard shard;
    const char *path;
    int handle;
    bool evicts, probes, at_end;
    uint64_t offset;
    double cached_share; /* below 0 if unknown */

    struct tfrecord_reader parser;
    struct tfrecord_piece piece;
    uint64_t counted_records, counted_bytes;
    struct load parsed; /* added to by each record, for the caller to take from */

    struct shard_maker expected; /* with ai_verify */
    char *path_room;
    uint8_t *compressed;
};

bool shard_reader_init(struct shard_reader *reader, const struct job *job,
                       const struct shard_set *set, uint64_t request_bytes);
void shard_reader_release(struct shard_reader *reader);

bool shard_reader_begin(struct shard_reader *reader, const struct shard_set *set, uint64_t number,
                        bool evicts, bool probes, struct fault *fault);

/* One operation or one slice of inflation at a time, until the stage is SHARD_DONE. */
void shard_reader_plan(const struct shard_reader *reader, struct op *op);
bool shard_reader_complete(struct shard_reader *reader, const struct op *op, struct fault *fault);
bool shard_reader_inflate(struct shard_reader *reader, struct fault *fault);
