#include "engine.h"
#include "loop_team.h"
#include "unit.h"

TEST(every_engine_has_the_required_members)
{
    for (const struct engine *const *each = all_engines; *each; each++) {
        const struct engine *engine = *each;
        assert_non_null(engine->name);
        assert_non_null(engine->options);
        assert_int_not_equal(engine->workload_bytes, 0);
        assert_true(engine->resolve && engine->describe && engine->prepare);
        assert_true(engine->start && engine->report);
    }
}

static enum plan_answer fail_silently(struct planner *planner, struct plan_turn *turn)
{
    (void)planner, (void)turn;
    return PLAN_FAILED;
}

TEST(a_planner_that_fails_without_a_fault_still_fails_the_run)
{
    struct planner planner = {.next = fail_silently};
    struct loop_config config = {&planner, TRANSPORT_SYNC, .depth = 1, .alignment = 1};
    struct fault fault = {0};
    assert_false(loop_run_alone(config, &fault));
    assert_int_equal(fault.kind, FAULT_IO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_has_the_required_members),
        cmocka_unit_test(a_planner_that_fails_without_a_fault_still_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
