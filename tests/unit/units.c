#include "units.h"
#include "numbers.h"
#include "unit.h"

TEST(sizes_take_the_suffixes_of_fio)
{
    const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"115000", 115000},
                 {"256k", 262144},
                 {"1.5G", 3 * GIB / 2},
                 {"2 MB", 2 * MIB},
                 {"1gib", 1000000000}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        uint64_t bytes;
        assert_true(parse_bytes(cases[at].text, &bytes));
        assert_int_equal(bytes, cases[at].bytes);
    }
}

TEST(what_could_be_misread_is_refused)
{
    const char *sizes[] = {"", "-1", "1,000", "1.000", "12x", "1k2", "99999999999999999999", "nan"};
    uint64_t value;
    for (size_t at = 0; at < COUNT_OF(sizes); at++)
        assert_false(parse_bytes(sizes[at], &value));
    assert_false(parse_time("224", &value));
    assert_true(parse_time("0.224s", &value));
    assert_int_equal(value, 224 * MILLISECOND);
}

TEST(figures_show_three_digits)
{
    assert_string_equal(show_bytes(1715e6).text, "1.72 GB");
    assert_string_equal(show_bytes(999.7e3).text, "1.00 MB");
    assert_string_equal(show_seconds(0.0035).text, "3.50 ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_the_suffixes_of_fio),
        cmocka_unit_test(what_could_be_misread_is_refused),
        cmocka_unit_test(figures_show_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
