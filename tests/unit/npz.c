#include "content.h"
#include "npy.h"
#include "numbers.h"
#include "unit.h"

#include <isa-l/crc.h>
#include <string.h>

enum { DATA_BYTES = 700 };

static uint8_t file[2048];

static size_t make_file(void)
{
    uint8_t member[NPY_HEADER_BYTES + DATA_BYTES];
    npy_header(member, 1, DATA_BYTES);
    content_fill(&(struct content){0}, 0, 0, member + NPY_HEADER_BYTES, DATA_BYTES);
    struct npz_frame frame;
    npz_frame(&frame, DATA_BYTES, crc32_gzip_refl(0, member, sizeof member), 1);
    uint8_t *at = mempcpy(file, frame.head, frame.head_bytes);
    at = mempcpy(at, member + NPY_HEADER_BYTES, DATA_BYTES);
    return (size_t)((uint8_t *)mempcpy(at, frame.tail, frame.tail_bytes) - file);
}

static bool is_sound(size_t bytes, size_t piece)
{
    struct fault fault = {0};
    struct npz_checker *checker = npz_checker_create();
    npz_checker_begin(checker, "sample.npz");
    bool sound = true;
    for (size_t at = 0; sound && at < bytes; at += piece)
        sound = npz_checker_feed(checker, file + at, smaller(piece, bytes - at), &fault);
    sound = sound && npz_checker_end(checker, &fault);
    npz_checker_destroy(checker);
    return sound;
}

TEST(a_whole_file_passes_in_pieces_of_any_size)
{
    size_t bytes = make_file();
    for (size_t piece = 1; piece <= bytes; piece++)
        assert_true(is_sound(bytes, piece));
}

TEST(every_truncation_is_caught)
{
    for (size_t bytes = make_file(); bytes-- > 0;)
        assert_false(is_sound(bytes, 100));
}

TEST(every_flip_in_the_array_is_caught)
{
    enum { ARRAY_AT = 55 };
    size_t bytes = make_file();
    for (size_t at = ARRAY_AT; at < ARRAY_AT + NPY_HEADER_BYTES + DATA_BYTES; at++) {
        file[at] ^= 4;
        assert_false(is_sound(bytes, 512));
        file[at] ^= 4;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_file_passes_in_pieces_of_any_size),
        cmocka_unit_test(every_truncation_is_caught),
        cmocka_unit_test(every_flip_in_the_array_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
