/* The record format, and the order in which interleaved shards give their records. */
#include "tfrecord.h"
#include "little_endian.h"
#include "numbers.h"
#include "tfrecord/interleave.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

struct file {
    uint8_t bytes[4096];
    size_t length;
    uint64_t records, starts[8];
};

static uint32_t masked(const void *bytes, size_t length)
{
    return tfrecord_crc_masked(tfrecord_crc_add(TFRECORD_CRC_START, bytes, length));
}

static void add_record(struct file *file, size_t length)
{
    uint8_t *head = file->bytes + file->length;
    store_little(head, length, 8);
    uint8_t *payload = store_little(head + 8, masked(head, 8), 4);
    for (size_t at = 0; at < length; at++)
        payload[at] = (uint8_t)(random_at(file->records, at) % 7);
    store_little(payload + length, masked(payload, length), 4);
    file->starts[file->records++] = file->length;
    file->starts[file->records] = file->length += length + 16;
}

static struct file sample_file(enum compression compression)
{
    static const size_t lengths[] = {5, 0, 1, 120, 0, 31};
    struct file plain = {0};
    for (size_t index = 0; index < COUNT_OF(lengths); index++)
        add_record(&plain, lengths[index]);
    if (!compression)
        return plain;
    struct file packed = plain;
    z_stream deflater;
    assert_true(compression_start(&deflater, compression, &(struct fault){0}));
    deflater.next_in = plain.bytes;
    deflater.avail_in = (unsigned)plain.length;
    deflater.next_out = packed.bytes;
    deflater.avail_out = sizeof packed.bytes;
    assert_int_equal(deflate(&deflater, Z_FINISH), Z_STREAM_END);
    packed.length = deflater.total_out;
    deflateEnd(&deflater);
    return packed;
}

/* The records, or -1. */
static int read_file(const struct file *file, size_t piece_bytes, struct fault *fault)
{
    struct tfrecord_reader reader = {0};
    enum compression compression;
    assert_true(tfrecord_recognise(file->bytes, file->length, &compression));
    bool sound = tfrecord_reader_begin(&reader, "f", compression, fault);
    for (size_t at = 0; sound && at < file->length; at += piece_bytes) {
        struct tfrecord_piece piece = {file->bytes + at, smaller(piece_bytes, file->length - at),
                                       true};
        while (sound && piece.pending)
            sound = tfrecord_reader_feed(&reader, &piece, fault);
    }
    sound = sound && tfrecord_reader_end(&reader, fault);
    tfrecord_reader_release(&reader);
    return sound ? (int)reader.records : -1;
}

static void assert_names_record_at(const struct file *file, size_t offset,
                                   const struct fault *fault)
{
    unsigned record = 0;
    while (file->starts[record + 1] <= offset)
        record++;
    char expected[64];
    snprintf(expected, sizeof expected, "record %u at offset %u:", record,
             (unsigned)file->starts[record]);
    assert_non_null(strstr(fault->message, expected));
}

TEST(checksums_are_the_published_ones)
{
    assert_int_equal(masked("", 0), 0xa282ead8);
    assert_int_equal(masked("123456789", 9), 0xc78ab0e5);
    assert_int_equal(masked((uint8_t[32]){0}, 32), 0x0fd7fffa);
}

TEST(an_example_is_what_protocol_buffers_writes)
{
    static const char expected[] =
        "\x24\0\0\0\0\0\0\0\x42\x2b\x80\x4d\x0a\x22\x0a\x11\x0a\x05image"
        "\x12\x08\x0a\x06\x0a\x04"
        "abcd\x0a\x0d\x0a\x04size\x12\x05\x1a\x03\x0a\x01\x02\xfa\x69\x46\xd3";
    struct tfrecord_example example;
    tfrecord_example_begin(&example, 4);
    tfrecord_example_add(&example, (const uint8_t *)"abcd", 4);
    tfrecord_example_end(&example);
    assert_int_equal(tfrecord_example_bytes(4), sizeof expected - 1);
    assert_memory_equal(example.head, expected, example.head_bytes);
    assert_memory_equal(example.tail, expected + example.head_bytes + 4, example.tail_bytes);
    assert_int_equal(tfrecord_example_bytes(114244), 114303);
}

TEST(pieces_of_every_size_give_the_same_records)
{
    for (unsigned compression = 0; compression_names[compression]; compression++) {
        struct file file = sample_file(compression);
        for (size_t piece = 1; piece <= file.length; piece++)
            assert_int_equal(read_file(&file, piece, &(struct fault){0}), file.records);
    }
}

TEST(every_flipped_bit_is_placed)
{
    struct file file = sample_file(COMPRESSION_NONE);
    for (size_t bit = 0; bit < 8 * file.length; bit++) {
        struct fault fault = {0};
        file.bytes[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(read_file(&file, 7, &fault), -1);
        if (bit >= 16) /* the first two bytes may now read as a compressed stream's */
            assert_names_record_at(&file, bit / 8, &fault);
        file.bytes[bit / 8] ^= 1 << bit % 8;
    }
}

TEST(every_cut_is_placed_unless_between_records)
{
    struct file file = sample_file(COMPRESSION_NONE);
    for (unsigned record = 0; record < file.records; record++) {
        file.length = file.starts[record];
        assert_int_equal(read_file(&file, 9, &(struct fault){0}), record);
        while (++file.length < file.starts[record + 1]) {
            struct fault fault = {0};
            assert_int_equal(read_file(&file, 9, &fault), -1);
            assert_names_record_at(&file, file.length, &fault);
        }
    }
}

TEST(every_cut_of_a_compressed_file_is_refused)
{
    for (unsigned compression = COMPRESSION_GZIP; compression <= COMPRESSION_ZLIB; compression++) {
        for (struct file file = sample_file(compression); --file.length;)
            assert_int_equal(read_file(&file, 5, &(struct fault){0}), -1);
    }
}

TEST(joined_gzip_files_are_one_stream)
{
    struct file file = sample_file(COMPRESSION_GZIP);
    memcpy(file.bytes + file.length, file.bytes, file.length);
    file.length *= 2;
    for (size_t piece = 1; piece <= file.length; piece++)
        assert_int_equal(read_file(&file, piece, &(struct fault){0}), 2 * file.records);
}

TEST(a_length_that_begins_like_a_compressed_stream_is_plain)
{
    static const uint64_t lengths[] = {0x8b1f, 0x9c78};
    for (size_t index = 0; index < COUNT_OF(lengths); index++) {
        uint8_t head[TFRECORD_HEAD_BYTES];
        store_little(head, lengths[index], 8);
        store_little(head + 8, masked(head, 8), 4);
        enum compression compression;
        assert_true(tfrecord_recognise(head, sizeof head, &compression));
        assert_int_equal(compression, COMPRESSION_NONE);
    }
}

enum { LANES_MOST = 6, SHARDS_MOST = 20 };

/* Plays tf.data's rotation record by record, beside what each lane works out alone. */
static void check_rotation(const struct shard_set *set, uint64_t lanes)
{
    struct interleave all[LANES_MOST];
    uint64_t left[LANES_MOST] = {0}, taken[LANES_MOST] = {0}, next_shard = 0, position = 0;
    for (uint64_t lane = 0; lane < lanes; lane++) {
        assert_true(interleave_init(&all[lane], lanes, lane));
        interleave_begin(&all[lane], set, 1, 0, 0);
    }
    for (uint64_t lane = 0; position < set->records; lane = lane + 1 < lanes ? lane + 1 : 0) {
        if (!left[lane] && next_shard < set->count) {
            assert_int_equal(interleave_next_shard(&all[lane]), next_shard);
            left[lane] = shard_records(set, next_shard++);
        }
        if (!left[lane])
            continue;
        left[lane]--;
        taken[lane]++;
        position++;
        for (uint64_t other = 0; other < lanes; other++)
            assert_int_equal(interleave_share(&all[other], position), taken[other]);
    }
    for (uint64_t lane = 0; lane < lanes; lane++) {
        assert_int_equal(interleave_share(&all[lane], UINT64_MAX), taken[lane]);
        interleave_release(&all[lane]);
    }
}

TEST(lanes_agree_with_strict_rotation)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct counted_shard counted[SHARDS_MOST];
        struct shard_set set = {.count = 1 + random_at(seed, 100) % SHARDS_MOST,
                                .records_each = seed % 3 ? 0 : 1 + seed % 5,
                                .counted = counted};
        for (uint64_t shard = 0; shard < set.count; shard++)
            set.records += counted[shard].records =
                set.records_each ? set.records_each : 1 + random_at(seed, shard) % 9;
        check_rotation(&set, 1 + random_at(seed, 101) % LANES_MOST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_are_the_published_ones),
        cmocka_unit_test(an_example_is_what_protocol_buffers_writes),
        cmocka_unit_test(pieces_of_every_size_give_the_same_records),
        cmocka_unit_test(every_flipped_bit_is_placed),
        cmocka_unit_test(every_cut_is_placed_unless_between_records),
        cmocka_unit_test(every_cut_of_a_compressed_file_is_refused),
        cmocka_unit_test(joined_gzip_files_are_one_stream),
        cmocka_unit_test(a_length_that_begins_like_a_compressed_stream_is_plain),
        cmocka_unit_test(lanes_agree_with_strict_rotation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
