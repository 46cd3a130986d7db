/* The bytes of a generated file: a head, the samples back to back, and a tail. */
#include "npy.h"
#include "numbers.h"
#include "samples.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdlib.h>

enum { LABELS = 1000 };

void samples_generate(struct sample_set *set)
{
    set->key = hash_text(0, set->names.folder);
    set->samples = set->files * set->samples_per_file;
    set->path_bytes = FILE_NAME_ROOM;
    if (set->format == FORMAT_NPY)
        set->head_bytes = NPY_HEADER_BYTES;
    if (set->format == FORMAT_NPZ) {
        struct npz_frame frame;
        npz_frame(&frame, 0, 0, 0);
        set->head_bytes = frame.head_bytes;
        set->tail_bytes = frame.tail_bytes;
    }
    set->largest_read = set->head_bytes + size_spread_largest(&set->sizes) + set->tail_bytes;
}

static uint64_t stream_of(const struct sample_set *set, uint64_t file)
{
    return set->key + file;
}

static uint64_t file_size(const void *source, uint64_t file)
{
    const struct sample_set *set = source;
    return sample_locate(set, file * set->samples_per_file).file_bytes;
}

/* The ZIP header comes first and holds the CRC, so the data is generated twice. */
static uint32_t member_crc(const struct sample_set *set, uint64_t file, uint64_t data_bytes)
{
    _Alignas(64) uint8_t piece[16 * KIB];
    npy_header(piece, 1, data_bytes);
    uint32_t crc = crc32_gzip_refl(0, piece, NPY_HEADER_BYTES);
    for (uint64_t offset = 0; offset < data_bytes; offset += sizeof piece) {
        size_t length = smaller(sizeof piece, data_bytes - offset);
        content_fill(&set->dataset->content, stream_of(set, file), set->head_bytes + offset, piece,
                     length);
        crc = crc32_gzip_refl(crc, piece, length);
    }
    return crc;
}

/* Content is addressed by file offset, so that its pages are the file's whatever the head. */
static bool render(const void *source, struct rendering *rendering, struct fault *fault)
{
    const struct sample_set *set = source;
    uint64_t file = rendering->file, sample_bytes = sample_bytes_in(set, file);
    content_fill(rendering->content, stream_of(set, file), rendering->offset, rendering->buffer,
                 rendering->length);
    if (set->format == FORMAT_NPY) {
        uint8_t header[NPY_HEADER_BYTES];
        npy_header(header, set->samples_per_file, sample_bytes);
        rendering_put(rendering, 0, header, sizeof header);
    }
    if (set->format != FORMAT_NPZ)
        return true;
    struct npz_frame *frame = rendering->state;
    if (!frame) {
        if (!(rendering->state = frame = malloc(sizeof *frame)))
            return fail_memory(fault);
        npz_frame(frame, sample_bytes, member_crc(set, file, sample_bytes), file % LABELS);
    }
    rendering_put(rendering, 0, frame->head, frame->head_bytes);
    rendering_put(rendering, frame->head_bytes + sample_bytes, frame->tail, frame->tail_bytes);
    return true;
}

struct file_family samples_family(const struct sample_set *set)
{
    return (struct file_family){
        .name = set->names.folder,
        .names = set->names,
        .files = set->files,
        .mean_bytes = set->head_bytes + set->samples_per_file * set->sizes.mean + set->tail_bytes,
        .divisible = set->format != FORMAT_NPZ,
        .source = set,
        .size = file_size,
        .render = render,
        .discard = free,
    };
}

bool sample_verify(const struct sample_set *set, const struct sample *sample, const char *path,
                   uint64_t offset, const uint8_t *bytes, size_t length, struct fault *fault)
{
    if (offset + length > sample->file_bytes)
        return fail_corrupt(fault, "%s is too long: expected %" PRIu64 " bytes", path,
                            sample->file_bytes);
    if (set->format == FORMAT_NPY && offset < NPY_HEADER_BYTES) {
        uint8_t header[NPY_HEADER_BYTES];
        npy_header(header, set->samples_per_file, sample_bytes_in(set, sample->file));
        for (uint64_t at = offset; at < smaller(NPY_HEADER_BYTES, offset + length); at++) {
            if (bytes[at - offset] != header[at])
                return fail_wrong_byte(fault, path, at);
        }
    }
    uint64_t from = larger(offset, set->head_bytes);
    uint64_t to = smaller(offset + length, sample->file_bytes - set->tail_bytes);
    if (from >= to)
        return true;
    size_t sound = content_match(&set->dataset->content, stream_of(set, sample->file), from,
                                 bytes + (from - offset), to - from);
    return sound == to - from || fail_wrong_byte(fault, path, from + sound);
}
