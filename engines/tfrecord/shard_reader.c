#include "shard_reader.h"

#include "numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A probe stops at the end of the file, whose size is not known. */
#define WHOLE_FILE (1024 * GIB)

static bool verify(void *context, const uint8_t *bytes, size_t length, struct fault *fault)
{
    struct shard_reader *reader = context;
    uint8_t expected[16 * KIB];
    for (size_t at = 0, piece; at < length; at += piece) {
        uint64_t offset = reader->expected.offset;
        piece = smaller(length - at, sizeof expected);
        size_t made = shard_maker_fill(&reader->expected, expected, piece), same = 0;
        if (made == piece && memcmp(expected, bytes + at, piece) == 0)
            continue;
        while (same < made && expected[same] == bytes[at + same])
            same++;
        return fail_corrupt(fault,
                            "%s is corrupt: the byte at offset %" PRIu64
                            " of its records is not the one written",
                            reader->path, offset + same);
    }
    return true;
}

bool shard_reader_init(struct shard_reader *reader, const struct job *job,
                       const struct shard_set *set, uint64_t request_bytes)
{
    *reader = (struct shard_reader){
        .job = job,
        .request_bytes = request_bytes,
        .stage = SHARD_DONE,
        .parser = {.witness = job->options.verify ? verify : NULL, .context = reader},
    };
    return !set->dataset ||
           (reader->path_room = malloc(strlen(set->dataset->folder) + FILE_NAME_ROOM));
}

void shard_reader_release(struct shard_reader *reader)
{
    tfrecord_reader_release(&reader->parser);
    free(reader->path_room);
    free(reader->compressed);
}

bool shard_reader_begin(struct shard_reader *reader, const struct shard_set *set, uint64_t number,
                        bool evicts, bool probes, struct fault *fault)
{
    reader->shard = shard_locate(set, number);
    reader->path = shard_path(set, number, reader->path_room);
    reader->stage = SHARD_OPEN;
    reader->evicts = evicts;
    reader->probes = probes;
    reader->cached_share = -1;
    reader->parsed = (struct load){0};
    reader->offset = reader->counted_records = reader->counted_bytes = 0;
    if (reader->parser.witness)
        shard_maker_begin(&reader->expected, set, number);
    if (reader->shard.compression != COMPRESSION_NONE && !reader->compressed &&
        !(reader->compressed = malloc(reader->request_bytes)))
        return fail_memory(fault);
    return tfrecord_reader_begin(&reader->parser, reader->path, reader->shard.compression, fault);
}

void shard_reader_plan(const struct shard_reader *reader, struct op *op)
{
    op->path = reader->path;
    op->file = reader->handle;
    op->rank = reader->rank;
    switch (reader->stage) {
    case SHARD_OPEN:
        op->kind = OP_OPEN;
        op->flags = reader->job->fio.direct ? OPEN_DIRECT : 0;
        break;
    case SHARD_EVICT:
        op->kind = OP_EVICT;
        break;
    case SHARD_PROBE:
        op->kind = OP_PROBE;
        op->length = WHOLE_FILE;
        op->tolerated = ENODATA;
        break;
    case SHARD_READ:
        op->kind = OP_READ;
        op->offset = reader->offset;
        op->length = reader->request_bytes;
        break;
    default:
        op->kind = OP_CLOSE;
    }
}

static void count_records(struct shard_reader *reader)
{
    uint64_t records = smaller(reader->parser.records, reader->shard.records);
    uint64_t bytes = reader->parser.stored_bytes - reader->counted_bytes;
    struct load *parsed = &reader->parsed;
    parsed->samples += records - reader->counted_records;
    parsed->bytes += bytes;
    if (reader->cached_share >= 0) {
        parsed->probed_bytes += bytes;
        parsed->cached_bytes += (uint64_t)(reader->cached_share * (double)bytes);
    }
    reader->counted_records = records;
    reader->counted_bytes += bytes;
}

static bool refuse_count(const struct shard_reader *reader, struct fault *fault)
{
    const struct tfrecord_reader *parser = &reader->parser;
    if (parser->records > reader->shard.records)
        return fail_corrupt(fault, "%s is too long: expected %" PRIu64 " records", reader->path,
                            reader->shard.records);
    return fail_corrupt(fault,
                        "%s is truncated: record %" PRIu64 " at offset %" PRIu64
                        ": the file ends there; expected %" PRIu64 " records",
                        reader->path, parser->records, parser->offset, reader->shard.records);
}

/* After some parsing: counts what it found, and decides what comes next. */
static bool move_on(struct shard_reader *reader, struct fault *fault)
{
    const struct shard *shard = &reader->shard;
    uint64_t records = reader->parser.records;
    count_records(reader);
    reader->stage = SHARD_CLOSE;
    if (shard->partial && records >= shard->records)
        return true;
    if (records > shard->records)
        return refuse_count(reader, fault);
    if (reader->at_end && !reader->piece.pending)
        return tfrecord_reader_end(&reader->parser, fault) &&
               (records == shard->records || refuse_count(reader, fault));
    reader->stage = reader->piece.pending ? SHARD_INFLATE : SHARD_READ;
    return true;
}

static bool take_bytes(struct shard_reader *reader, const struct op *op, struct fault *fault)
{
    size_t length = (size_t)op->result;
    reader->offset += length;
    /* A direct read stops off a boundary only at the end of the file. */
    reader->at_end = !length || length % reader->job->alignment;
    reader->piece = (struct tfrecord_piece){op->buffer, length, length > 0};
    if (reader->shard.compression != COMPRESSION_NONE)
        reader->piece.bytes = memcpy(reader->compressed, op->buffer, length);
    else if (!tfrecord_reader_feed(&reader->parser, &reader->piece, fault))
        return false;
    return move_on(reader, fault);
}

bool shard_reader_inflate(struct shard_reader *reader, struct fault *fault)
{
    return tfrecord_reader_feed(&reader->parser, &reader->piece, fault) && move_on(reader, fault);
}

bool shard_reader_complete(struct shard_reader *reader, const struct op *op, struct fault *fault)
{
    if (op->kind == OP_READ)
        return take_bytes(reader, op, fault);
    if (op->kind == OP_OPEN)
        reader->handle = (int)op->result;
    if (op->kind == OP_PROBE && op->result >= 0)
        reader->cached_share = (double)op->result / (double)op->length;
    do
        reader->stage++;
    while ((reader->stage == SHARD_EVICT && !reader->evicts) ||
           (reader->stage == SHARD_PROBE && !reader->probes));
    return true;
}
