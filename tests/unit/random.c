#include "random.h"
#include "unit.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

TEST(a_permutation_visits_every_index_once)
{
    for (uint64_t trial = 0; trial < 200; trial++) {
        uint64_t count = trial < 70 ? trial + 1 : 1 + random_at(1, trial) % 5000;
        bool *seen = test_calloc(count, sizeof *seen);
        for (uint64_t position = 0; position < count; position++) {
            uint64_t index = permute(trial, count, position);
            assert_true(index < count && !seen[index]);
            seen[index] = true;
        }
        test_free(seen);
    }
}

TEST(every_index_is_as_likely_to_come_first)
{
    enum { COUNT = 10, KEYS = 20000, EXPECTED = KEYS / COUNT };
    unsigned firsts[COUNT] = {0};
    for (uint64_t key = 0; key < KEYS; key++)
        firsts[permute(key, COUNT, 0)]++;
    for (unsigned index = 0; index < COUNT; index++)
        assert_in_range(firsts[index], EXPECTED * 9 / 10, EXPECTED * 11 / 10);
}

TEST(sizes_have_the_mean_and_deviation_asked_for)
{
    enum { DRAWS = 100000 };
    struct size_spread spread = size_spread_of(146600628, 49000000);
    double sum = 0, squares = 0;
    for (uint64_t index = 0; index < DRAWS; index++) {
        uint64_t size = size_spread_draw(&spread, 7, index);
        assert_in_range(size, 1, size_spread_largest(&spread));
        sum += (double)size;
        squares += (double)size * (double)size;
    }
    double mean = sum / DRAWS;
    assert_true(fabs(mean / 146600628 - 1) < 0.005);
    assert_true(fabs(sqrt(squares / DRAWS - mean * mean) / 49000000 - 1) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_permutation_visits_every_index_once),
        cmocka_unit_test(every_index_is_as_likely_to_come_first),
        cmocka_unit_test(sizes_have_the_mean_and_deviation_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
