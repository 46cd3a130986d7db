#include "arrivals.h"
#include "numbers.h"
#include "random.h"
#include "unit.h"

#include <math.h>

TEST(percentiles_of_merged_histograms_are_within_one_percent)
{
    static struct histogram odd, even;
    for (uint64_t rank = 1; rank <= 10000; rank++)
        histogram_add(rank % 2 ? &odd : &even, rank * rank * 1000);
    histogram_merge(&odd, &even);
    for (uint64_t percent = 1; percent <= 100; percent++) {
        uint64_t exact = percent * 100 * percent * 100 * 1000;
        assert_in_range(histogram_percentile(&odd, (double)percent), exact - exact / 100,
                        exact + exact / 100);
    }
}

TEST(a_series_keeps_its_total_as_it_widens_and_merges)
{
    struct series brief = {0}, lengthy = {0};
    series_add_span(&brief, SECOND / 3, 7 * SECOND);
    for (uint64_t time = 0; time < 1000; time++)
        series_add(&lengthy, time * SECOND, 5);
    series_merge(&brief, &lengthy);
    uint64_t total = 0;
    for (unsigned at = 0; at < SERIES_INTERVALS; at++)
        total += brief.amounts[at];
    assert_int_equal(total, 7 * SECOND - SECOND / 3 + 5000);
    assert_int_equal(series_cover(&brief, 0), 8 * SECOND);
}

TEST(arrivals_come_at_their_rate_with_exponential_gaps)
{
    static struct job job = {.clones = 2};
    struct fault fault = {0};
    job.crew = crew_create(1, &fault);
    crew_join(job.crew, SECOND);
    struct arrivals arrivals = arrivals_of(&(struct arrival_options){.rate = 2000}, &job, 0);
    uint64_t last = SECOND, long_gaps = 0;
    for (unsigned count = 0; count < 100000; count++) {
        uint64_t due = arrivals_take(&arrivals, &job);
        long_gaps += due - last > MILLISECOND;
        last = due;
    }
    assert_in_range(last, 100 * SECOND, 102 * SECOND);
    assert_in_range(long_gaps, 36000, 37500); /* 1 / e */
    assert_in_range(arrivals_abandon(&arrivals, &job, last + 11 * SECOND, SECOND), 9700, 10300);
    crew_destroy(job.crew);
}

static enum status verdict(uint64_t quick, uint64_t slow, uint64_t overdue)
{
    static struct histogram latency;
    latency = (struct histogram){0};
    for (uint64_t request = 0; request < quick + slow; request++)
        histogram_add(&latency, request < quick ? MILLISECOND : SECOND);
    struct report report = {json_object(), json_array(), json_array(), .comparable = true};
    arrivals_report(&(struct arrival_options){100, 10 * MILLISECOND, 99}, &latency, overdue,
                    &report);
    json_decref(report.metrics);
    json_decref(report.summary);
    json_decref(report.reasons);
    return report.status;
}

TEST(the_latency_verdict_counts_what_never_finished)
{
    assert_int_equal(verdict(1000, 10, 0), STATUS_PASS);
    assert_int_equal(verdict(1000, 11, 0), STATUS_FAIL);
    assert_int_equal(verdict(1000, 0, 11), STATUS_FAIL);
    assert_int_equal(verdict(100, 0, 0), STATUS_INCONCLUSIVE);
    assert_int_equal(verdict(0, 100, 0), STATUS_FAIL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_of_merged_histograms_are_within_one_percent),
        cmocka_unit_test(a_series_keeps_its_total_as_it_widens_and_merges),
        cmocka_unit_test(arrivals_come_at_their_rate_with_exponential_gaps),
        cmocka_unit_test(the_latency_verdict_counts_what_never_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
