#include "content.h"
#include "random.h"
#include "unit.h"

enum { BYTES = 64 * 1024 };

TEST(any_range_equals_that_part_of_the_whole)
{
    static uint8_t whole[BYTES], part[BYTES];
    for (uint64_t trial = 0; trial < 200; trial++) {
        struct content content = {trial, trial % 3 * 40, trial % 2 * 50};
        size_t offset = random_at(1, trial) % BYTES,
               length = random_at(2, trial) % (BYTES - offset);
        content_fill(&content, 5, 0, whole, BYTES);
        content_fill(&content, 5, offset, part, length);
        assert_memory_equal(part, whole + offset, length);
    }
}

TEST(a_match_stops_at_the_first_wrong_byte)
{
    static uint8_t bytes[BYTES];
    const struct content content = {.seed = 3};
    for (uint64_t trial = 0; trial < 100; trial++) {
        size_t wrong = random_at(4, trial) % BYTES;
        content_fill(&content, 9, trial * 1001, bytes, BYTES);
        assert_int_equal(content_match(&content, 9, trial * 1001, bytes, BYTES), BYTES);
        bytes[wrong] ^= 1;
        assert_int_equal(content_match(&content, 9, trial * 1001, bytes, BYTES), wrong);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_equals_that_part_of_the_whole),
        cmocka_unit_test(a_match_stops_at_the_first_wrong_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
