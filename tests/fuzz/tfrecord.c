/*
 * Any bytes give the same outcome however they are cut into pieces. A fuzzer cannot guess a
 * checksum, so the first byte may ask for them to be mended, and for the result to be compressed.
 */
#include "tfrecord.h"
#include "little_endian.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

enum { MEND = 1, COMPRESS = 2, DAMAGE = 4, PIECE_SHIFT = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put_checksum(uint8_t *bytes, size_t length)
{
    uint32_t crc = tfrecord_crc_add(TFRECORD_CRC_START, bytes, length);
    store_little(bytes + length, tfrecord_crc_masked(crc), 4);
}

static void mend(uint8_t *bytes, size_t size)
{
    while (size >= TFRECORD_HEAD_BYTES) {
        put_checksum(bytes, 8);
        uint64_t length = load_little(bytes, 8);
        if (size < 16 || length > size - 16)
            return;
        put_checksum(bytes + TFRECORD_HEAD_BYTES, length);
        bytes += length + 16;
        size -= length + 16;
    }
}

/* The records, or -1. `skips` counts as the census does. */
static int64_t read_all(const uint8_t *bytes, size_t size, size_t piece_bytes, bool skips)
{
    struct tfrecord_reader reader = {0};
    struct fault fault = {0};
    enum compression compression;
    bool sound = tfrecord_recognise(bytes, size, &compression) &&
                 tfrecord_reader_begin(&reader, "fuzz", compression, &fault);
    for (size_t at = 0; sound && at < size;) {
        struct tfrecord_piece piece = {bytes + at, smaller(piece_bytes, size - at), true};
        at += piece.length;
        while (sound && piece.pending)
            sound = tfrecord_reader_feed(&reader, &piece, &fault);
        if (sound && skips && !compression) {
            tfrecord_reader_skip(&reader, size);
            at = reader.offset;
        }
    }
    sound = sound && tfrecord_reader_end(&reader, &fault);
    tfrecord_reader_release(&reader);
    return sound ? (int64_t)reader.records : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    unsigned flags = *data++;
    uLongf length = --size, room = compressBound(size);
    uint8_t *plain = malloc(size), *packed = malloc(room), *bytes = plain;
    if (!plain || !packed)
        abort();
    memcpy(plain, data, size);
    if (flags & MEND)
        mend(plain, size);
    if (flags & COMPRESS && compress2(packed, &room, plain, size, 1) == Z_OK) {
        bytes = packed;
        length = room;
    }
    if (flags & DAMAGE)
        bytes[data[size - 1] % length] ^= data[0];

    size_t piece = 1 + (flags >> PIECE_SHIFT);
    int64_t records = read_all(bytes, length, length, false);
    int64_t counted = read_all(bytes, length, piece, true);
    if (records != read_all(bytes, length, piece, false) || (records >= 0 && counted != records))
        abort();
    free(plain);
    free(packed);
    return 0;
}
