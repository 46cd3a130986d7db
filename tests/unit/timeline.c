#include "timeline.h"
#include "numbers.h"
#include "random.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>

enum { START = 1000 };

static const struct load one_sample = {.samples = 1};
static struct crew *crew;
static struct timeline *timeline;

static void begin(struct schedule schedule)
{
    struct fault fault = {0};
    crew = crew_create(1, &fault);
    crew_join(crew, START);
    schedule.parts = larger(1, schedule.parts);
    timeline = malloc(timeline_bytes(schedule.streams));
    timeline_init(timeline, &schedule, crew);
}

static int end(void **state)
{
    (void)state;
    free(timeline);
    crew_destroy(crew);
    return 0;
}

static struct gate gate_at(uint64_t now)
{
    struct gate gate = {0};
    timeline_refresh(timeline, &gate, now);
    return gate;
}

static void assert_au(double percent)
{
    assert_true(fabs(pass_au_percent(&timeline_totals(timeline)->training) - percent) < 1e-9);
}

TEST(a_step_waits_for_its_slowest_stream)
{
    begin((struct schedule){
        .streams = 2, .epoch_steps = 4, .step_time = 10, .total_steps = 4, .window = 2});
    assert_int_equal(gate_at(START).open_below, 2);
    timeline_deliver(timeline, 0, 0, &one_sample, START + 1);
    assert_int_equal(gate_at(START + 5).changes_at, NEVER);
    timeline_deliver(timeline, 0, 1, &one_sample, START + 7);
    assert_int_equal(gate_at(START + 8).changes_at, START + 17);
    assert_int_equal(gate_at(START + 8).open_below, 3);
}

TEST(nothing_is_loaded_ahead_into_the_next_epoch)
{
    begin((struct schedule){
        .streams = 1, .epoch_steps = 1, .step_time = 10, .total_steps = 2, .window = 4});
    timeline_deliver(timeline, 0, 0, &one_sample, START);
    assert_int_equal(gate_at(START + 9).open_below, 1);
    assert_int_equal(gate_at(START + 10).open_below, 2);
}

/* One loader that takes a random time per batch, against the recurrence written out. */
TEST(times_follow_the_definition)
{
    enum { STEPS = 300, STEP_TIME = 100, WINDOW = 3 };
    begin((struct schedule){.streams = 1,
                            .epoch_steps = STEPS,
                            .step_time = STEP_TIME,
                            .total_steps = STEPS,
                            .window = WINDOW});
    uint64_t starts[STEPS], now = START;
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t allowed = larger(now, step >= WINDOW ? starts[step - WINDOW] : 0);
        for (struct gate gate; (gate = gate_at(now)).open_below <= step;)
            now = gate.changes_at;
        assert_int_equal(now, allowed);
        now += 1 + random_at(11, step) % (2 * STEP_TIME);
        starts[step] = larger(now, step ? starts[step - 1] + STEP_TIME : 0);
        timeline_deliver(timeline, step, 0, &one_sample, now);
    }
    timeline_finish(timeline, now + SECOND);
    const struct pass_record *all = &timeline_totals(timeline)->training;
    assert_int_equal(all->load.samples, STEPS);
    assert_int_equal(all->elapsed, starts[STEPS - 1] + STEP_TIME - START);
    assert_au(100 * quotient((STEPS - 1) * STEP_TIME, starts[STEPS - 1] - starts[0]));
}

/* Two streams of two parts, whose first batches are whole at 20 and 60. */
static void run_with_uneven_start(uint64_t ramp)
{
    begin((struct schedule){.streams = 2,
                            .parts = 2,
                            .epoch_steps = 2,
                            .step_time = 40,
                            .total_steps = 2,
                            .window = 2});
    timeline_deliver(timeline, 0, 0, &one_sample, START + 5);
    timeline_deliver(timeline, 0, 1, &one_sample, START + 10);
    timeline_deliver(timeline, 0, 0, &one_sample, START + 20);
    if (ramp)
        timeline_restart(timeline, START + ramp);
    timeline_deliver(timeline, 0, 1, &one_sample, START + 60);
    for (uint64_t part = 0; part < 4; part++)
        timeline_deliver(timeline, 1, part % 2, &one_sample, START + 70);
    timeline_finish(timeline, START + SECOND);
}

TEST(each_stream_leaves_out_only_its_own_first_step)
{
    run_with_uneven_start(0);
    assert_au((50 + 100) / 2.0);
}

TEST(a_wait_for_another_stream_during_the_ramp_does_not_count)
{
    run_with_uneven_start(50);
    assert_au((80 + 100) / 2.0);
}

TEST(a_stall_at_the_end_counts_and_the_ramp_does_not)
{
    begin((struct schedule){
        .streams = 1, .epoch_steps = 9, .step_time = 10, .total_steps = NEVER, .window = 2});
    timeline_deliver(timeline, 0, 0, &one_sample, START);
    timeline_deliver(timeline, 1, 0, &one_sample, START + 100);
    timeline_restart(timeline, START + 104);
    timeline_finish(timeline, START + 200);
    assert_au(100.0 * 6 / 96);
}

TEST(evaluation_follows_every_so_many_epochs)
{
    struct schedule schedule = {.epoch_steps = 5, .eval_steps = 2, .eval_every = 2};
    assert_int_equal(schedule_total_steps(&schedule, 25), 29);
    struct step_place evaluating = schedule_locate(&schedule, 11),
                      after = schedule_locate(&schedule, 12);
    assert_true(evaluating.evaluation && evaluating.epoch == 1 && evaluating.index == 1);
    assert_true(!after.evaluation && after.epoch == 2 && after.index == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_step_waits_for_its_slowest_stream, end),
        cmocka_unit_test_teardown(nothing_is_loaded_ahead_into_the_next_epoch, end),
        cmocka_unit_test_teardown(times_follow_the_definition, end),
        cmocka_unit_test_teardown(each_stream_leaves_out_only_its_own_first_step, end),
        cmocka_unit_test_teardown(a_wait_for_another_stream_during_the_ramp_does_not_count, end),
        cmocka_unit_test_teardown(a_stall_at_the_end_counts_and_the_ramp_does_not, end),
        cmocka_unit_test(evaluation_follows_every_so_many_epochs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
