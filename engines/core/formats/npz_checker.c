/*
 * Follows a ZIP's local headers front to back, and checks each member's CRC-32 against its header,
 * or against the descriptor after its data. The central directory is only checked for its end.
 */
#include "little_endian.h"
#include "npy.h"
#include "numbers.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { LOCAL_HEADER = 0x04034b50, DIRECTORY_ENTRY = 0x02014b50, END_RECORD = 0x06054b50 };
enum { HEADER_BYTES = 30, END_BYTES = 22, STORED = 0, DEFLATED = 8, HAS_DESCRIPTOR = 8 };

enum stage { HEADER, NAME, EXTRA, DATA, DESCRIPTOR, DIRECTORY };

struct npz_checker {
    const char *path;
    enum stage stage;
    uint64_t position, member_start;
    uint64_t left; /* of the stage; NEVER for deflated data of unstated length */
    uint8_t header[HEADER_BYTES];
    uint8_t kept[256]; /* the first bytes of the stage */
    size_t kept_bytes;
    uint32_t crc, recent;
    bool zip64, inflater_made, end_seen;
    z_stream inflater;
};

struct npz_checker *npz_checker_create(void)
{
    return calloc(1, sizeof(struct npz_checker));
}

void npz_checker_destroy(struct npz_checker *checker)
{
    if (checker && checker->inflater_made)
        inflateEnd(&checker->inflater);
    free(checker);
}

static bool enter(struct npz_checker *checker, enum stage stage, uint64_t bytes)
{
    checker->stage = stage;
    checker->left = bytes;
    checker->kept_bytes = 0;
    return true;
}

void npz_checker_begin(struct npz_checker *checker, const char *path)
{
    checker->path = path;
    checker->position = checker->member_start = checker->recent = 0;
    checker->end_seen = false;
    enter(checker, HEADER, HEADER_BYTES);
}

static uint64_t header_field(const struct npz_checker *checker, size_t offset, size_t width)
{
    return load_little(checker->header + offset, width);
}

static bool refuse(const struct npz_checker *checker, const char *what, struct fault *fault)
{
    return fail_corrupt(fault, "%s is not a sound npz file: %s (member at offset %" PRIu64 ")",
                        checker->path, what, checker->member_start);
}

static bool end_header(struct npz_checker *checker, struct fault *fault)
{
    memcpy(checker->header, checker->kept, HEADER_BYTES);
    uint64_t signature = header_field(checker, 0, 4), method = header_field(checker, 8, 2);
    if (signature == DIRECTORY_ENTRY && checker->member_start)
        return enter(checker, DIRECTORY, NEVER);
    if (signature != LOCAL_HEADER)
        return refuse(checker, "expected a ZIP header", fault);
    if (method != STORED && method != DEFLATED)
        return refuse(checker, "expected a stored or deflated member", fault);
    return enter(checker, NAME, header_field(checker, 26, 2));
}

static bool begin_data(struct npz_checker *checker, struct fault *fault)
{
    uint64_t stored_bytes = header_field(checker, 18, 4);
    checker->zip64 = false;
    for (size_t at = 0; at + 20 <= checker->kept_bytes;
         at += 4 + load_little(checker->kept + at + 2, 2)) {
        bool is_zip64 = load_little(checker->kept + at, 2) == 1;
        checker->zip64 |= is_zip64;
        if (is_zip64 && stored_bytes == UINT32_MAX)
            stored_bytes = load_little(checker->kept + at + 12, 8);
    }
    checker->crc = 0;
    if (header_field(checker, 8, 2) == STORED && !stored_bytes &&
        (header_field(checker, 6, 2) & HAS_DESCRIPTOR))
        return fail_input(fault,
                          "%s was zipped as a stream and cannot be checked: set ai_format=raw",
                          checker->path);
    if (header_field(checker, 8, 2) == STORED)
        return enter(checker, DATA, stored_bytes);
    int status = checker->inflater_made ? inflateReset(&checker->inflater)
                                        : inflateInit2(&checker->inflater, -MAX_WBITS);
    checker->inflater_made |= status == Z_OK;
    return status == Z_OK ? enter(checker, DATA, NEVER) : fail_memory(fault);
}

static bool end_member(struct npz_checker *checker, uint64_t stated_crc, struct fault *fault)
{
    if (checker->crc != stated_crc)
        return fail_corrupt(fault,
                            "%s is corrupt: the member at offset %" PRIu64 " has CRC-32 %08" PRIx32
                            ", expected %08" PRIx64,
                            checker->path, checker->member_start, checker->crc, stated_crc);
    checker->member_start = checker->position;
    return enter(checker, HEADER, HEADER_BYTES);
}

static bool end_stage(struct npz_checker *checker, struct fault *fault)
{
    switch (checker->stage) {
    case HEADER:
        return end_header(checker, fault);
    case NAME:
        return enter(checker, EXTRA, header_field(checker, 28, 2));
    case EXTRA:
        return begin_data(checker, fault);
    case DATA:
        if (header_field(checker, 6, 2) & HAS_DESCRIPTOR)
            return enter(checker, DESCRIPTOR, checker->zip64 ? 24 : 16);
        return end_member(checker, header_field(checker, 14, 4), fault);
    default:
        return end_member(checker, load_little(checker->kept + 4, 4), fault);
    }
}

/* Lowers `length` to what belonged to the member. */
static bool inflate_data(struct npz_checker *checker, const uint8_t *bytes, size_t *length,
                         struct fault *fault)
{
    z_stream *inflater = &checker->inflater;
    uint8_t plain[32 * KIB];
    inflater->next_in = (uint8_t *)bytes;
    inflater->avail_in = (unsigned)*length;
    int status;
    do {
        inflater->next_out = plain;
        inflater->avail_out = sizeof plain;
        status = inflate(inflater, Z_NO_FLUSH);
        checker->crc = crc32_gzip_refl(checker->crc, plain, sizeof plain - inflater->avail_out);
    } while (status == Z_OK && (inflater->avail_in || !inflater->avail_out));
    *length -= inflater->avail_in;
    if (status == Z_STREAM_END)
        checker->left = *length;
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           refuse(checker, "its deflated data is damaged", fault);
}

static void look_for_end(struct npz_checker *checker, const uint8_t *bytes, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        checker->recent = checker->recent >> 8 | (uint32_t)bytes[at] << 24;
        if (checker->recent == END_RECORD) {
            checker->end_seen = true;
            checker->member_start = checker->position + at - 3;
        }
    }
}

bool npz_checker_feed(struct npz_checker *checker, const uint8_t *bytes, size_t length,
                      struct fault *fault)
{
    while (length) {
        size_t taken = smaller(length, checker->left);
        if (checker->stage == DIRECTORY) {
            look_for_end(checker, bytes, taken);
        } else if (checker->stage != DATA) {
            size_t kept = smaller(taken, sizeof checker->kept - checker->kept_bytes);
            memcpy(checker->kept + checker->kept_bytes, bytes, kept);
            checker->kept_bytes += kept;
        } else if (header_field(checker, 8, 2) == STORED) {
            checker->crc = crc32_gzip_refl(checker->crc, bytes, taken);
        } else if (!inflate_data(checker, bytes, &taken, fault)) {
            return false;
        }
        bytes += taken;
        length -= taken;
        checker->position += taken;
        checker->left -= taken;
        while (!checker->left) {
            if (!end_stage(checker, fault))
                return false;
        }
    }
    return true;
}

bool npz_checker_end(struct npz_checker *checker, struct fault *fault)
{
    return (checker->end_seen && checker->position - checker->member_start >= END_BYTES) ||
           refuse(checker, "it ends before its ZIP directory does", fault);
}
