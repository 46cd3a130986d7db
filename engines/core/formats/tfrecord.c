/* Checksums, and the making of records. */
#include "tfrecord.h"

#include "little_endian.h"

#include <isa-l/crc.h>
#include <math.h>
#include <string.h>

/* Protocol Buffers tags of length-prefixed fields, by field number. */
enum { FIELD_1 = 0x0a, FIELD_2 = 0x12, FIELD_3 = 0x1a };

uint32_t tfrecord_crc_add(uint32_t running, const uint8_t *bytes, size_t length)
{
    return crc32_iscsi((uint8_t *)bytes, (int)length, running);
}

uint32_t tfrecord_crc_masked(uint32_t running)
{
    uint32_t crc = ~running;
    return (crc >> 15 | crc << 17) + UINT32_C(0xa282ead8);
}

static uint32_t length_checksum(const uint8_t *head)
{
    return tfrecord_crc_masked(tfrecord_crc_add(TFRECORD_CRC_START, head, 8));
}

bool tfrecord_head_is_sound(const uint8_t *head)
{
    return load_little(head + 8, 4) == length_checksum(head);
}

static uint64_t varint_bytes(uint64_t value)
{
    uint64_t bytes = 1;
    while (value >>= 7)
        bytes++;
    return bytes;
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static uint64_t field_bytes(uint64_t length)
{
    return 1 + varint_bytes(length) + length;
}

static uint8_t *put_field(uint8_t *at, uint8_t tag, uint64_t length)
{
    *at = tag;
    return put_varint(at + 1, length);
}

/* A map entry holds a key and a Feature, which holds a list, which holds the value. */
static uint64_t entry_bytes(const char *key, uint64_t value_bytes)
{
    return field_bytes(strlen(key)) + field_bytes(field_bytes(field_bytes(value_bytes)));
}

/* Everything of an entry but the value, which comes next. */
static uint8_t *put_entry(uint8_t *at, const char *key, uint8_t list_tag, uint64_t value_bytes)
{
    at = put_field(at, FIELD_1, entry_bytes(key, value_bytes));
    at = mempcpy(put_field(at, FIELD_1, strlen(key)), key, strlen(key));
    at = put_field(at, FIELD_2, field_bytes(field_bytes(value_bytes)));
    at = put_field(at, list_tag, field_bytes(value_bytes));
    return put_field(at, FIELD_1, value_bytes);
}

static uint64_t side_of(uint64_t image_bytes)
{
    return (uint64_t)sqrt((double)image_bytes);
}

static uint64_t features_bytes(uint64_t image_bytes)
{
    return field_bytes(entry_bytes("image", image_bytes)) +
           field_bytes(entry_bytes("size", varint_bytes(side_of(image_bytes))));
}

uint64_t tfrecord_example_bytes(uint64_t image_bytes)
{
    return TFRECORD_HEAD_BYTES + field_bytes(features_bytes(image_bytes)) + TFRECORD_TAIL_BYTES;
}

void tfrecord_example_begin(struct tfrecord_example *example, uint64_t image_bytes)
{
    uint64_t features = features_bytes(image_bytes), side = side_of(image_bytes);
    uint8_t *at = store_little(example->head, field_bytes(features), 8);
    uint8_t *payload = store_little(at, length_checksum(example->head), 4);
    at = put_entry(put_field(payload, FIELD_1, features), "image", FIELD_1, image_bytes);
    example->head_bytes = (size_t)(at - example->head);
    example->crc = tfrecord_crc_add(TFRECORD_CRC_START, payload, (size_t)(at - payload));

    at = put_varint(put_entry(example->tail, "size", FIELD_3, varint_bytes(side)), side);
    example->tail_bytes = (size_t)(at - example->tail) + TFRECORD_TAIL_BYTES;
}

void tfrecord_example_add(struct tfrecord_example *example, const uint8_t *image, size_t length)
{
    example->crc = tfrecord_crc_add(example->crc, image, length);
}

void tfrecord_example_end(struct tfrecord_example *example)
{
    size_t payload_bytes = example->tail_bytes - TFRECORD_TAIL_BYTES;
    uint32_t crc = tfrecord_crc_add(example->crc, example->tail, payload_bytes);
    store_little(example->tail + payload_bytes, tfrecord_crc_masked(crc), TFRECORD_TAIL_BYTES);
}
