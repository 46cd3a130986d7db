#include "little_endian.h"
#include "numbers.h"
#include "tfrecord.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Inflating this much takes well under a millisecond. */
#define INFLATED_SLICE (64 * KIB)

static bool is_text(const uint8_t *bytes, size_t length)
{
    for (size_t at = 0; at < smaller(length, 512); at++) {
        if (bytes[at] < ' ' && (bytes[at] < '\t' || bytes[at] > '\r'))
            return false;
    }
    return true;
}

/* A plain record's length can begin like a compressed stream, so its checksum goes first. */
bool tfrecord_recognise(const uint8_t *start, size_t length, enum compression *compression)
{
    *compression = COMPRESSION_NONE;
    if (length >= TFRECORD_HEAD_BYTES && tfrecord_head_is_sound(start))
        return true;
    /* So few bytes could be what is left of a record, unless they end a line. */
    if (length && is_text(start, length) && (length > 3 || start[length - 1] == '\n'))
        return false;
    if (length < 2)
        return true;
    if (start[0] == 0x1f && start[1] == 0x8b)
        *compression = COMPRESSION_GZIP;
    else if ((start[0] & 0x8f) == Z_DEFLATED && (start[0] << 8 | start[1]) % 31 == 0)
        *compression = COMPRESSION_ZLIB;
    return true;
}

bool tfrecord_reader_begin(struct tfrecord_reader *reader, const char *path,
                           enum compression compression, struct fault *fault)
{
    reader->path = path;
    reader->compression = compression;
    reader->part = TFRECORD_IN_HEAD;
    reader->records = reader->stored_bytes = reader->field_bytes = 0;
    reader->offset = reader->record_offset = reader->compressed_offset = 0;
    reader->member_ended = false;
    if (compression == COMPRESSION_NONE)
        return true;
    int bits = compression_window_bits(compression);
    int status = reader->inflater_made ? inflateReset2(&reader->inflater, bits)
                                       : inflateInit2(&reader->inflater, bits);
    reader->inflater_made |= status == Z_OK;
    return status == Z_OK || fail_memory(fault);
}

void tfrecord_reader_release(struct tfrecord_reader *reader)
{
    if (reader->inflater_made)
        inflateEnd(&reader->inflater);
    reader->inflater_made = false;
}

static bool refuse(const struct tfrecord_reader *reader, const char *state, const char *what,
                   struct fault *fault)
{
    char where[96] = "";
    if (reader->compression != COMPRESSION_NONE)
        snprintf(where, sizeof where,
                 " of the inflated stream (before byte %" PRIu64 " of the file)",
                 reader->compressed_offset);
    return fail_corrupt(fault, "%s is %s: record %" PRIu64 " at offset %" PRIu64 "%s: %s",
                        reader->path, state, reader->records, reader->record_offset, where, what);
}

static bool end_head(struct tfrecord_reader *reader, struct fault *fault)
{
    if (!tfrecord_head_is_sound(reader->field))
        return refuse(reader, reader->records ? "corrupt" : "corrupt, or not a TFRecord file",
                      "the length fails its checksum", fault);
    reader->payload_left = reader->payload_bytes = load_little(reader->field, 8);
    reader->crc = TFRECORD_CRC_START;
    reader->skipped = false;
    reader->part = reader->payload_bytes ? TFRECORD_IN_PAYLOAD : TFRECORD_IN_TAIL;
    return true;
}

static bool end_tail(struct tfrecord_reader *reader, struct fault *fault)
{
    if (!reader->skipped &&
        load_little(reader->field, TFRECORD_TAIL_BYTES) != tfrecord_crc_masked(reader->crc))
        return refuse(reader, "corrupt", "the payload fails its checksum", fault);
    reader->records++;
    reader->record_offset = reader->offset;
    reader->stored_bytes =
        reader->compression == COMPRESSION_NONE ? reader->offset : reader->compressed_offset;
    reader->part = TFRECORD_IN_HEAD;
    return true;
}

static void pass_payload(struct tfrecord_reader *reader, uint64_t length)
{
    reader->offset += length;
    reader->payload_left -= length;
    if (!reader->payload_left)
        reader->part = TFRECORD_IN_TAIL;
}

static bool parse(struct tfrecord_reader *reader, const uint8_t *bytes, size_t length,
                  struct fault *fault)
{
    for (size_t at = 0, taken; at < length; at += taken) {
        if (reader->part == TFRECORD_IN_PAYLOAD) {
            taken = smaller(length - at, reader->payload_left);
            reader->crc = tfrecord_crc_add(reader->crc, bytes + at, taken);
            pass_payload(reader, taken);
            continue;
        }
        bool in_head = reader->part == TFRECORD_IN_HEAD;
        size_t whole = in_head ? TFRECORD_HEAD_BYTES : TFRECORD_TAIL_BYTES;
        taken = smaller(length - at, whole - reader->field_bytes);
        memcpy(reader->field + reader->field_bytes, bytes + at, taken);
        reader->offset += taken;
        reader->field_bytes += taken;
        if (reader->field_bytes < whole)
            continue;
        reader->field_bytes = 0;
        if (!(in_head ? end_head(reader, fault) : end_tail(reader, fault)))
            return false;
    }
    return !reader->witness || reader->witness(reader->context, bytes, length, fault);
}

static bool inflate_slice(struct tfrecord_reader *reader, struct tfrecord_piece *piece,
                          struct fault *fault)
{
    z_stream *inflater = &reader->inflater;
    /* Compressed files may be concatenated. */
    if (reader->member_ended && piece->length)
        inflateReset(inflater);
    uint8_t slice[INFLATED_SLICE];
    inflater->next_in = (uint8_t *)piece->bytes;
    inflater->avail_in = (unsigned)piece->length;
    inflater->next_out = slice;
    inflater->avail_out = sizeof slice;
    int status = inflate(inflater, Z_NO_FLUSH);
    reader->member_ended = status == Z_STREAM_END;
    reader->compressed_offset += piece->length - inflater->avail_in;
    *piece = (struct tfrecord_piece){inflater->next_in, inflater->avail_in,
                                     inflater->avail_in ||
                                         (!inflater->avail_out && !reader->member_ended)};
    size_t inflated = sizeof slice - inflater->avail_out;
    inflater->next_out = NULL;
    if (!parse(reader, slice, inflated, fault))
        return false;
    if (status == Z_MEM_ERROR)
        return fail_memory(fault);
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           refuse(reader, "corrupt", inflater->msg ? inflater->msg : "it cannot be inflated",
                  fault);
}

bool tfrecord_reader_feed(struct tfrecord_reader *reader, struct tfrecord_piece *piece,
                          struct fault *fault)
{
    if (reader->compression != COMPRESSION_NONE)
        return inflate_slice(reader, piece, fault);
    struct tfrecord_piece whole = *piece;
    *piece = (struct tfrecord_piece){0};
    return parse(reader, whole.bytes, whole.length, fault);
}

void tfrecord_reader_skip(struct tfrecord_reader *reader, uint64_t file_bytes)
{
    if (reader->part != TFRECORD_IN_PAYLOAD)
        return;
    reader->skipped = true;
    pass_payload(reader,
                 smaller(reader->payload_left, file_bytes - smaller(file_bytes, reader->offset)));
}

bool tfrecord_reader_end(const struct tfrecord_reader *reader, struct fault *fault)
{
    char what[128] = "the file ends inside the length";
    if (reader->part != TFRECORD_IN_HEAD)
        snprintf(what, sizeof what,
                 "the file ends %" PRIu64 " bytes into a record of length %" PRIu64,
                 reader->offset - reader->record_offset, reader->payload_bytes);
    if (reader->offset != reader->record_offset)
        return refuse(reader, "truncated", what, fault);
    return reader->compression == COMPRESSION_NONE || reader->member_ended ||
           refuse(reader, "truncated", "the compressed stream has no end", fault);
}
