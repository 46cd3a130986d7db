/*
 * TensorFlow's TFRecord files. Records follow one another with no header, footer or alignment:
 *
 *   u64 length | u32 masked CRC32C of the length | payload | u32 masked CRC32C of the payload
 *
 * Fields are little-endian. Compression applies to the whole stream of records, not to each.
 */
#pragma once

#include "job.h"

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

enum { TFRECORD_HEAD_BYTES = 12, TFRECORD_TAIL_BYTES = 4 };

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZLIB };
extern const char *const compression_names[];

/* ai_compression and ai_compressibility. */
struct packing {
    unsigned compression;
    uint64_t compressibility;
};

extern const struct option_spec packing_option_specs[];

unsigned packing_compress_percent(const struct packing *packing, const struct job *job);

/* The share of its size that generated content keeps when it is compressed. */
bool compression_share(unsigned compress_percent, double *share, struct fault *fault);

int compression_window_bits(enum compression compression);

/* For deflateEnd. zlib's fastest level: a reader cannot tell, and the client has other work. */
bool compression_start(z_stream *stream, enum compression compression, struct fault *fault);

/* Of the shards that the suite writes, in a folder such as "train". */
#define TFRECORD_NAMES(in_folder)                                                                  \
    ((struct file_names){.folder = (in_folder), .stem = "shard_", .suffix = ".tfrecord"})

/* A running CRC32C starts as TFRECORD_CRC_START. */
#define TFRECORD_CRC_START UINT32_MAX
uint32_t tfrecord_crc_add(uint32_t running, const uint8_t *bytes, size_t length);
uint32_t tfrecord_crc_masked(uint32_t running);

/* Whether TFRECORD_HEAD_BYTES bytes are a length and its checksum. */
bool tfrecord_head_is_sound(const uint8_t *head);

/*
 * The bytes around an image in a record that holds a tf.train.Example, with the two features that
 * DLIO asks for: `image`, and `size`, the side of a square of as many bytes.
 */
struct tfrecord_example {
    uint8_t head[80], tail[32];
    size_t head_bytes, tail_bytes;
    uint32_t crc;
};

void tfrecord_example_begin(struct tfrecord_example *example, uint64_t image_bytes);
void tfrecord_example_add(struct tfrecord_example *example, const uint8_t *image, size_t length);
/* Completes the tail, once all of the image has been added. */
void tfrecord_example_end(struct tfrecord_example *example);

/* Of the whole record. */
uint64_t tfrecord_example_bytes(uint64_t image_bytes);

/* Protocol Buffers refuses a message of 2 GiB. */
#define TFRECORD_IMAGE_MOST UINT64_C(2000000000)

/*
 * What a file holds, going by its first bytes. False for text, such as an index. Anything else
 * counts as plain records, so that damage at the start is reported and not passed over.
 */
bool tfrecord_recognise(const uint8_t *start, size_t length, enum compression *compression);

/*
 * Checks and counts the records of a file that is fed to it front to back, in pieces of any size.
 * It keeps no payload, so its memory does not depend on what a length field says. Starts as zero.
 */
struct tfrecord_reader {
    uint64_t records;
    uint64_t stored_bytes; /* of the file, that those records took */
    /* Optional. Sees the stream of records, after inflation, once it has been checked. */
    bool (*witness)(void *context, const uint8_t *bytes, size_t length, struct fault *fault);
    void *context;

    const char *path;
    enum compression compression;
    enum { TFRECORD_IN_HEAD, TFRECORD_IN_PAYLOAD, TFRECORD_IN_TAIL } part;
    uint8_t field[TFRECORD_HEAD_BYTES];
    size_t field_bytes;
    uint64_t offset, record_offset; /* in the stream of records */
    uint64_t payload_bytes, payload_left;
    uint32_t crc;
    bool skipped;

    z_stream inflater;
    bool inflater_made, member_ended;
    uint64_t compressed_offset;
};

/* What is left of a piece. `pending` is true until the reader is through with it. */
struct tfrecord_piece {
    const uint8_t *bytes;
    size_t length; /* below 2 GiB */
    bool pending;
};

bool tfrecord_reader_begin(struct tfrecord_reader *reader, const char *path,
                           enum compression compression, struct fault *fault);

/* Takes all of a plain piece, or as much of a compressed one as inflates in a short time. */
bool tfrecord_reader_feed(struct tfrecord_reader *reader, struct tfrecord_piece *piece,
                          struct fault *fault);

/*
 * For counting a plain file of `file_bytes` quickly: passes over the rest of the current payload,
 * unchecked. The next piece starts at `reader->offset`.
 */
void tfrecord_reader_skip(struct tfrecord_reader *reader, uint64_t file_bytes);

/* The file has ended: fails unless that is between records. */
bool tfrecord_reader_end(const struct tfrecord_reader *reader, struct fault *fault);
void tfrecord_reader_release(struct tfrecord_reader *reader);
