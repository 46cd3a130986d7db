/*
 * A stream is cut into 4 KiB pages. Each page is the interleaved output of 16 xorshift128+
 * generators, whose state is one word from the stream and one from the page number. The result is
 * the same at every vector width.
 */
#include "content.h"

#include "numbers.h"
#include "random.h"

#include <string.h>

enum { PAGE = 4096, SECTOR = 512, LANES = 16, REPEATED_PAGES = 16 };

/* The stream from which deduplicable pages are copied. */
#define REPEATED_STREAM UINT64_MAX

struct stream_state {
    uint64_t key;
    uint64_t lanes[LANES];
};

/* The compiler keeps the lanes in registers only if the vector type is as wide as they are. */
#define DEFINE_GENERATOR(name, vector_bytes, attributes)                                           \
    attributes static void name(const struct stream_state *stream, uint64_t page, uint8_t *out)    \
    {                                                                                              \
        typedef uint64_t vector __attribute__((vector_size(vector_bytes)));                        \
        enum { VECTORS = LANES * sizeof(uint64_t) / (vector_bytes) };                              \
        uint64_t page_key = random_at(stream->key, page);                                          \
        vector older[VECTORS], newer[VECTORS];                                                     \
        memcpy(older, stream->lanes, sizeof older);                                                \
        _Pragma("GCC unroll 8") for (int at = 0; at < VECTORS; at++)                               \
        {                                                                                          \
            vector mixed = (older[at] ^ page_key) * UINT64_C(0xbf58476d1ce4e5b9);                  \
            newer[at] = mixed ^ (mixed >> 29);                                                     \
        }                                                                                          \
        for (uint8_t *end = out + PAGE; out < end;) {                                              \
            _Pragma("GCC unroll 8") for (int at = 0; at < VECTORS; at++)                           \
            {                                                                                      \
                vector first = older[at] ^ (older[at] << 23), second = newer[at];                  \
                older[at] = second;                                                                \
                newer[at] = first ^ second ^ (first >> 18) ^ (second >> 5);                        \
                vector sum = newer[at] + second;                                                   \
                memcpy(out, &sum, sizeof sum);                                                     \
                out += sizeof sum;                                                                 \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_GENERATOR(generate_128, 16, )
#ifdef __x86_64__
DEFINE_GENERATOR(generate_256, 32, __attribute__((target("avx2"))))
DEFINE_GENERATOR(generate_512, 64, __attribute__((target("avx512f,avx512dq"))))
#endif

static void generate(const struct stream_state *stream, uint64_t page, uint8_t *out)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq"))
        generate_512(stream, page, out);
    else if (__builtin_cpu_supports("avx2"))
        generate_256(stream, page, out);
    else
#endif
        generate_128(stream, page, out);
}

static struct stream_state stream_state(uint64_t seed, uint64_t stream)
{
    struct stream_state state = {.key = random_at(seed, stream)};
    for (uint64_t lane = 0; lane < LANES; lane++)
        state.lanes[lane] = random_at(~state.key, lane);
    return state;
}

static void fill_page(const struct content *content, const struct stream_state *stream,
                      uint64_t page, uint8_t *out)
{
    uint64_t draw = content->dedupe_percent ? random_at(stream->lanes[0], page) : 0;
    if (draw % 100 < content->dedupe_percent) {
        struct stream_state repeated = stream_state(content->seed, REPEATED_STREAM);
        generate(&repeated, (draw >> 32) % REPEATED_PAGES, out);
    } else {
        generate(stream, page, out);
    }
    size_t zeros = SECTOR * content->compress_percent / 100;
    for (size_t end = SECTOR; zeros && end <= PAGE; end += SECTOR)
        memset(out + end - zeros, 0, zeros);
}

void content_fill(const struct content *content, uint64_t stream, uint64_t offset, void *buffer,
                  size_t length)
{
    struct stream_state state = stream_state(content->seed, stream);
    for (uint8_t *out = buffer; length;) {
        size_t skipped = offset % PAGE, taken = smaller(length, PAGE - skipped);
        if (taken == PAGE) {
            fill_page(content, &state, offset / PAGE, out);
        } else {
            uint8_t whole[PAGE];
            fill_page(content, &state, offset / PAGE, whole);
            memcpy(out, whole + skipped, taken);
        }
        out += taken;
        offset += taken;
        length -= taken;
    }
}

size_t content_match(const struct content *content, uint64_t stream, uint64_t offset,
                     const void *buffer, size_t length)
{
    const uint8_t *actual = buffer;
    _Alignas(64) uint8_t expected[4 * PAGE];
    for (size_t matched = 0; matched < length;) {
        size_t piece = smaller(length - matched, sizeof expected - (offset + matched) % PAGE);
        content_fill(content, stream, offset + matched, expected, piece);
        if (memcmp(expected, actual + matched, piece) != 0) {
            size_t same = 0;
            while (expected[same] == actual[matched + same])
                same++;
            return matched + same;
        }
        matched += piece;
    }
    return length;
}
