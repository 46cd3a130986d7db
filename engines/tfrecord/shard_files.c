/* The bytes of generated shards and of their index files. */
#include "numbers.h"
#include "shards.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_PIECE (64 * KIB)

static uint64_t shard_image_bytes(const struct shard_set *set, uint64_t number, uint64_t record)
{
    return size_spread_draw(&set->sizes, set->key, number * set->records_per_shard + record);
}

static void begin_record(struct shard_maker *maker)
{
    maker->record_offset = maker->offset;
    maker->image_bytes = shard_image_bytes(maker->set, maker->number, maker->record);
    tfrecord_example_begin(&maker->example, maker->image_bytes);
}

void shard_maker_begin(struct shard_maker *maker, const struct shard_set *set, uint64_t number)
{
    *maker = (struct shard_maker){set, set->dataset->content, .number = number};
    maker->content.compress_percent = set->compress_percent;
    begin_record(maker);
}

/* Frames content in place, as far as the end of the head, the image or the tail. */
static size_t frame_part(struct shard_maker *maker, uint8_t *buffer, size_t length)
{
    struct tfrecord_example *example = &maker->example;
    uint64_t at = maker->offset - maker->record_offset;
    uint64_t tail_at = example->head_bytes + maker->image_bytes;
    if (at < example->head_bytes) {
        length = smaller(length, example->head_bytes - at);
        memcpy(buffer, example->head + at, length);
    } else if (at < tail_at) {
        length = smaller(length, tail_at - at);
        tfrecord_example_add(example, buffer, length);
    } else {
        if (at == tail_at)
            tfrecord_example_end(example);
        length = smaller(length, tail_at + example->tail_bytes - at);
        memcpy(buffer, example->tail + (at - tail_at), length);
    }
    maker->offset += length;
    if (at + length == tail_at + example->tail_bytes) {
        maker->record++;
        begin_record(maker);
    }
    return length;
}

/* Content is addressed by stream offset, so that its pages are the file's whatever the framing. */
size_t shard_maker_fill(struct shard_maker *maker, uint8_t *buffer, size_t length)
{
    const struct shard_set *set = maker->set;
    size_t made = 0, filled = 0;
    while (made < length && maker->record < set->records_per_shard) {
        if (made == filled) {
            filled = smaller(length, made + PLAIN_PIECE);
            content_fill(&maker->content, set->key + maker->number, maker->offset, buffer + made,
                         filled - made);
        }
        made += frame_part(maker, buffer + made, filled - made);
    }
    return made;
}

static uint64_t plain_size(const void *source, uint64_t number)
{
    const struct shard_set *set = source;
    if (set->sizes.width == 0)
        return set->records_per_shard * tfrecord_example_bytes(set->sizes.mean);
    uint64_t bytes = 0;
    for (uint64_t record = 0; record < set->records_per_shard; record++)
        bytes += tfrecord_example_bytes(shard_image_bytes(set, number, record));
    return bytes;
}

static bool render_plain(const void *source, struct rendering *rendering, struct fault *fault)
{
    if (!rendering->state) {
        if (!(rendering->state = malloc(sizeof(struct shard_maker))))
            return fail_memory(fault);
        shard_maker_begin(rendering->state, source, rendering->file);
    }
    shard_maker_fill(rendering->state, rendering->buffer, rendering->length);
    return true;
}

struct packer {
    struct shard_maker maker;
    z_stream deflater;
    bool made_all;
    uint8_t plain[PLAIN_PIECE];
};

static void discard_packer(void *state)
{
    deflateEnd(&((struct packer *)state)->deflater);
    free(state);
}

static bool render_compressed(const void *source, struct rendering *rendering, struct fault *fault)
{
    const struct shard_set *set = source;
    struct packer *packer = rendering->state;
    if (!packer) {
        if (!(rendering->state = packer = calloc(1, sizeof *packer)))
            return fail_memory(fault);
        shard_maker_begin(&packer->maker, set, rendering->file);
        if (!compression_start(&packer->deflater, set->compression, fault))
            return false;
    }
    z_stream *deflater = &packer->deflater;
    deflater->next_out = rendering->buffer;
    deflater->avail_out = (unsigned)rendering->length;
    for (int status = Z_OK; status == Z_OK && deflater->avail_out;) {
        if (!deflater->avail_in && !packer->made_all) {
            deflater->next_in = packer->plain;
            deflater->avail_in =
                (unsigned)shard_maker_fill(&packer->maker, packer->plain, sizeof packer->plain);
            packer->made_all = deflater->avail_in < sizeof packer->plain;
        }
        status = deflate(deflater, packer->made_all ? Z_FINISH : Z_NO_FLUSH);
    }
    rendering->length -= deflater->avail_out;
    return true;
}

struct file_family shards_family(const struct shard_set *set)
{
    bool plain = set->compression == COMPRESSION_NONE;
    return (struct file_family){
        .name = set->names.folder,
        .names = set->names,
        .files = set->count,
        .mean_bytes = set->stored_bytes / larger(1, set->count),
        .source = set,
        .size = plain ? plain_size : NULL,
        .render = plain ? render_plain : render_compressed,
        .discard = plain ? free : discard_packer,
    };
}

/* An index has a line per record: its offset, and its size with the framing. */
struct indexer {
    uint64_t record, offset;
    char line[48];
    size_t line_bytes, line_copied;
};

static bool render_index(const void *source, struct rendering *rendering, struct fault *fault)
{
    const struct shard_set *set = source;
    struct indexer *indexer = rendering->state;
    if (!indexer && !(rendering->state = indexer = calloc(1, sizeof *indexer)))
        return fail_memory(fault);
    size_t made = 0;
    while (made < rendering->length) {
        if (indexer->line_copied == indexer->line_bytes) {
            if (indexer->record == set->records_per_shard)
                break;
            uint64_t bytes =
                tfrecord_example_bytes(shard_image_bytes(set, rendering->file, indexer->record++));
            indexer->line_bytes =
                (size_t)snprintf(indexer->line, sizeof indexer->line, "%" PRIu64 " %" PRIu64 "\n",
                                 indexer->offset, bytes);
            indexer->line_copied = 0;
            indexer->offset += bytes;
        }
        size_t taken =
            smaller(rendering->length - made, indexer->line_bytes - indexer->line_copied);
        memcpy(rendering->buffer + made, indexer->line + indexer->line_copied, taken);
        indexer->line_copied += taken;
        made += taken;
    }
    rendering->length = made;
    return true;
}

struct file_family shards_index_family(const struct shard_set *set, const char *folder)
{
    enum { LINE_BYTES = 17 };
    return (struct file_family){
        .name = folder,
        .names = {.folder = folder, .stem = set->names.stem, .suffix = ".tfrecord.idx"},
        .files = set->count,
        .mean_bytes = LINE_BYTES * set->records_per_shard,
        .source = set,
        .render = render_index,
        .discard = free,
    };
}
