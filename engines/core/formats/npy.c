/*
 * npy: "\x93NUMPY", version 1.0, a u16 length, then a Python dictionary padded with spaces.
 * npz: a ZIP of stored members. Each has a local header and its data; then come the central
 * directory and the end records. The zip64 form is used throughout, so any size has one layout.
 */
#include "npy.h"

#include "little_endian.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <string.h>

enum { ZIP64_VERSION = 45, DATE_1980 = 0x21, NAME_BYTES = 5 };

struct member {
    const char *name;
    uint32_t crc;
    uint64_t bytes, offset;
};

static void write_header(uint8_t header[NPY_HEADER_BYTES], const char *type, const char *shape)
{
    enum { PREFIX = 10, TEXT = NPY_HEADER_BYTES - PREFIX };
    static const uint8_t magic[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, TEXT, 0};
    memcpy(header, magic, PREFIX);
    int length = snprintf((char *)header + PREFIX, TEXT,
                          "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    memset(header + PREFIX + length, ' ', (size_t)(TEXT - length));
    header[NPY_HEADER_BYTES - 1] = '\n';
}

void npy_header(uint8_t header[NPY_HEADER_BYTES], uint64_t rows, uint64_t row_bytes)
{
    /* DLIO takes the last axis for the samples in a file. */
    char shape[48];
    if (rows == 1)
        snprintf(shape, sizeof shape, "%" PRIu64 ", 1, 1", row_bytes);
    else
        snprintf(shape, sizeof shape, "%" PRIu64 ", %" PRIu64, rows, row_bytes);
    write_header(header, "|u1", shape);
}

/* From "version needed" to the extra field's length: the same in both kinds of header. */
static uint8_t *put_shared_fields(uint8_t *at, const struct member *member, size_t extra_bytes)
{
    at = store_little(at, ZIP64_VERSION, 2);
    at = store_little(at, 0, 6); /* flags, method, time */
    at = store_little(at, DATE_1980, 2);
    at = store_little(at, member->crc, 4);
    at = store_little(at, UINT64_MAX, 8); /* both sizes are in the extra field */
    at = store_little(at, NAME_BYTES, 2);
    return store_little(at, extra_bytes, 2);
}

static uint8_t *put_name_and_sizes(uint8_t *at, const struct member *member, size_t extra_bytes)
{
    at = mempcpy(at, member->name, NAME_BYTES);
    at = store_little(at, 1, 2);
    at = store_little(at, extra_bytes - 4, 2);
    at = store_little(at, member->bytes, 8);
    return store_little(at, member->bytes, 8);
}

static uint8_t *put_local_header(uint8_t *at, const struct member *member)
{
    at = put_shared_fields(store_little(at, 0x04034b50, 4), member, 20);
    return put_name_and_sizes(at, member, 20);
}

static uint8_t *put_directory_entry(uint8_t *at, const struct member *member)
{
    at = store_little(at, 0x02014b50, 4);
    at = put_shared_fields(store_little(at, ZIP64_VERSION, 2), member, 28);
    at = store_little(at, 0, 6); /* comment length, disk, internal attributes */
    at = store_little(at, 0, 4);
    at = store_little(at, UINT32_MAX, 4);
    return store_little(put_name_and_sizes(at, member, 28), member->offset, 8);
}

static uint8_t *put_end_records(uint8_t *at, uint64_t directory_offset, uint64_t directory_bytes)
{
    const uint64_t fields[][2] = {
        {0x06064b50, 4},
        {44, 8},
        {ZIP64_VERSION, 2},
        {ZIP64_VERSION, 2},
        {0, 8},
        {2, 8},
        {2, 8},
        {directory_bytes, 8},
        {directory_offset, 8},
        {0x07064b50, 4},
        {0, 4},
        {directory_offset + directory_bytes, 8},
        {1, 4},
        {0x06054b50, 4},
        {0, 4},
        {2, 2},
        {2, 2},
        {UINT64_MAX, 8},
        {0, 2},
    };
    for (size_t field = 0; field < sizeof fields / sizeof *fields; field++)
        at = store_little(at, fields[field][0], fields[field][1]);
    return at;
}

void npz_frame(struct npz_frame *frame, uint64_t data_bytes, uint32_t member_crc, uint64_t label)
{
    struct member data = {"x.npy", member_crc, NPY_HEADER_BYTES + data_bytes, 0};
    uint8_t *at = put_local_header(frame->head, &data);
    npy_header(at, 1, data_bytes);
    frame->head_bytes = (size_t)(at - frame->head) + NPY_HEADER_BYTES;

    uint8_t label_npy[NPY_HEADER_BYTES + 8];
    write_header(label_npy, "<i8", "1,");
    store_little(label_npy + NPY_HEADER_BYTES, label, 8);
    struct member labels = {"y.npy", crc32_gzip_refl(0, label_npy, sizeof label_npy),
                            sizeof label_npy, frame->head_bytes + data_bytes};
    uint8_t *directory =
        mempcpy(put_local_header(frame->tail, &labels), label_npy, sizeof label_npy);
    at = put_directory_entry(put_directory_entry(directory, &data), &labels);
    at = put_end_records(at, labels.offset + (uint64_t)(directory - frame->tail),
                         (uint64_t)(at - directory));
    frame->tail_bytes = (size_t)(at - frame->tail);
}
