#include "unit.h"

#include "numbers.h"
#include "zipf.h"

#include <math.h>

TEST(ranks_are_drawn_in_proportion)
{
    enum { ITEMS = 20, DRAWS = 100000 };
    static const double exponents[] = {0.01, 0.5, 0.99, 1, 1.000000001, 2, 4};
    for (size_t row = 0; row < COUNT_OF(exponents); row++) {
        struct zipf zipf = zipf_of(ITEMS, exponents[row]);
        double seen[ITEMS] = {0}, total = 0;
        for (uint64_t key = 0; key < DRAWS; key++)
            seen[zipf_draw(&zipf, key)]++;
        for (int rank = 1; rank <= ITEMS; rank++)
            total += pow(rank, -exponents[row]);
        for (int rank = 1; rank <= ITEMS; rank++) {
            double expected = DRAWS * pow(rank, -exponents[row]) / total;
            assert_true(fabs(seen[rank - 1] - expected) < 4.5 * sqrt(expected) + 1);
        }
    }
}

TEST(draws_stay_in_range_at_the_extremes)
{
    struct zipf one = zipf_of(1, 0.99), many = zipf_of(UINT32_MAX, 0.5);
    uint64_t highest = 0;
    for (uint64_t key = 0; key < 1000; key++) {
        assert_int_equal(zipf_draw(&one, key), 0);
        highest = larger(highest, zipf_draw(&many, key));
    }
    assert_in_range(highest, UINT32_MAX / 2, UINT32_MAX - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_are_drawn_in_proportion),
        cmocka_unit_test(draws_stay_in_range_at_the_extremes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
