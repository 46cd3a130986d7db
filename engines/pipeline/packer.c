#include "packer.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to stay in the CPU's cache, and to deflate in well under a millisecond. */
#define PLAIN_SLICE (32 * KIB)
#define DEFLATED_SLICE (8 * KIB)

/* More than a slice can yield, with all that zlib may have been holding back. */
#define HEADROOM (256 * KIB)

uint64_t filter_kept_among(uint64_t samples, uint64_t keep_percent)
{
    return divide_up(samples * keep_percent, 100);
}

uint64_t filter_sample_of(uint64_t record, uint64_t keep_percent)
{
    return record * 100 / keep_percent;
}

bool packer_init(struct packer *packer, struct fault *fault)
{
    /* Whole writes, so that none wraps around. */
    packer->ring_bytes = align_up(2 * packer->write_bytes + HEADROOM, packer->write_bytes);
    if (!(packer->ring = malloc(packer->ring_bytes)))
        return fail_memory(fault);
    return !packer->compression || compression_start(&packer->deflater, packer->compression, fault);
}

void packer_release(struct packer *packer)
{
    deflateEnd(&packer->deflater);
    free(packer->ring);
}

void packer_begin(struct packer *packer, uint64_t first_sample, uint64_t key)
{
    packer->key = key;
    packer->sample = first_sample;
    packer->ended = false;
    packer->records = packer->record_bytes = packer->raw_bytes = 0;
    packer->packed_bytes = packer->taken_bytes = 0;
    if (packer->compression)
        deflateReset(&packer->deflater);
}

static void emit(struct packer *packer, const uint8_t *bytes, size_t length, int flush)
{
    z_stream *deflater = &packer->deflater;
    deflater->next_in = (uint8_t *)bytes;
    deflater->avail_in = (unsigned)length;
    packer->record_bytes += length;
    size_t room, made;
    do {
        size_t at = packer->packed_bytes % packer->ring_bytes;
        room = smaller(HEADROOM, packer->ring_bytes - at);
        if (packer->compression) {
            deflater->next_out = packer->ring + at;
            deflater->avail_out = (unsigned)room;
            deflate(deflater, flush);
            made = room - deflater->avail_out;
        } else {
            made = smaller(room, length);
            memcpy(packer->ring + at, bytes, made);
            bytes += made;
            length -= made;
        }
        packer->packed_bytes += made;
    } while (made == room);
}

/* Byte i of a file meets byte i % 8 of the key, which leaves it as compressible as it was. */
static void transform(uint8_t *bytes, size_t length, uint64_t offset, uint64_t key)
{
    typedef uint8_t vector __attribute__((vector_size(16)));
    vector mask;
    for (size_t at = 0; at < sizeof mask; at++)
        mask[at] = (uint8_t)(key >> 8 * ((offset + at) % 8));
    size_t at = 0;
#pragma GCC unroll 4
    for (size_t whole = align_down(length, sizeof mask); at < whole; at += sizeof mask) {
        vector value;
        memcpy(&value, bytes + at, sizeof value);
        value ^= mask;
        memcpy(bytes + at, &value, sizeof value);
    }
    for (; at < length; at++)
        bytes[at] ^= mask[at % sizeof mask];
}

static void begin_sample(struct packer *packer, const struct raw_piece *piece)
{
    packer->sample_left = smaller(packer->sample_bytes, piece->file_bytes - piece->offset);
    packer->keeps = filter_kept_among(packer->sample + 1, packer->keep_percent) >
                    filter_kept_among(packer->sample, packer->keep_percent);
    if (!packer->keeps)
        return;
    tfrecord_example_begin(&packer->example, packer->sample_left);
    emit(packer, packer->example.head, packer->example.head_bytes, Z_NO_FLUSH);
}

static void end_sample(struct packer *packer)
{
    packer->sample++;
    if (!packer->keeps)
        return;
    tfrecord_example_end(&packer->example);
    emit(packer, packer->example.tail, packer->example.tail_bytes, Z_NO_FLUSH);
    packer->records++;
}

void packer_feed(struct packer *packer, struct raw_piece *piece)
{
    uint64_t enough = packer->compression ? packer->record_bytes + DEFLATED_SLICE : UINT64_MAX;
    while (piece->length && packer->record_bytes < enough &&
           packer->packed_bytes - packer->taken_bytes + HEADROOM <= packer->ring_bytes) {
        if (!packer->sample_left)
            begin_sample(packer, piece);
        size_t length = smaller(piece->length, packer->sample_left);
        if (packer->keeps) {
            length = smaller(length, packer->compression ? DEFLATED_SLICE : PLAIN_SLICE);
            transform(piece->bytes, length, piece->offset, packer->key);
            tfrecord_example_add(&packer->example, piece->bytes, length);
            emit(packer, piece->bytes, length, Z_NO_FLUSH);
        }
        piece->bytes += length;
        piece->length -= length;
        piece->offset += length;
        packer->raw_bytes += length;
        if (!(packer->sample_left -= length))
            end_sample(packer);
    }
}

void packer_end(struct packer *packer)
{
    if (packer->compression)
        emit(packer, packer->ring, 0, Z_FINISH);
    packer->ended = true;
}

size_t packer_ready(const struct packer *packer)
{
    size_t waiting = smaller(packer->packed_bytes - packer->taken_bytes, packer->write_bytes);
    return waiting == packer->write_bytes || packer->ended ? waiting : 0;
}

void packer_take(struct packer *packer, uint8_t *buffer)
{
    size_t length = packer_ready(packer);
    memcpy(buffer, packer->ring + packer->taken_bytes % packer->ring_bytes, length);
    packer->taken_bytes += length;
}
