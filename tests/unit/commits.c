/* Saves on real files, cut off after every possible number of operations. */
#include "checkpoint/checkpoint.h"
#include "core/transport/backends.h"
#include "manifest.h"
#include "numbers.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPTIONS_MOST = 24, FILES_MOST = 1024 };

#define MODEL "ai_layers=2 ai_hidden=8 ai_heads=2 ai_vocabulary=8 ai_dp=2 ai_zero=3 ai_verify=1 "
#define BOTH MODEL "ai_accelerators=2 "
#define FIRST MODEL "ai_world=2 ai_first_rank=0 "
#define SECOND_HOST MODEL "ai_world=2 ai_first_rank=1 "

extern const struct engine checkpoint_engine;

static char directory[PATH_MAX];

struct outcome {
    bool finished;
    uint64_t renames, restored_number, verified_bytes;
    struct fault fault;
};

static bool never(void *context)
{
    (void)context;
    return false;
}

/* A killed process loses nothing that it wrote, so syncs would only cost time. */
static void drive(struct planner *planner, uint64_t operations, struct outcome *outcome)
{
    static uint8_t buffer[MIB];
    bool is_open[FILES_MOST] = {false};
    for (uint64_t now = 2; operations && !outcome->fault.kind && !outcome->finished; now++) {
        struct op op = {.buffer = buffer};
        struct plan_turn turn = {now, &op, NEVER, &outcome->fault};
        enum plan_answer answer = planner->next(planner, &turn);
        outcome->finished = answer == PLAN_DONE;
        if (answer != PLAN_ISSUE)
            continue;
        operations--;
        if (op.kind != OP_SYNC)
            posix_execute(&op);
        assert_true(op.result >= 0 || op.tolerated);
        assert_true(op.kind != OP_READ || op.result >= (int64_t)op.needed);
        if ((op.kind == OP_OPEN && op.result >= 0) || op.kind == OP_CLOSE)
            is_open[op.kind == OP_OPEN ? op.result : op.file] = op.kind == OP_OPEN;
        outcome->renames += op.kind == OP_RENAME;
        planner->complete(planner, &op, &outcome->fault);
    }
    for (int file = 0; file < FILES_MOST; file++) {
        if (is_open[file])
            close(file);
    }
}

static struct outcome run(const char *options, const char *more, uint64_t operations)
{
    char text[512], *rest = text;
    snprintf(text, sizeof text, "%s ai_io=sync %s", options, more);
    struct option_value values[OPTIONS_MOST];
    size_t count = 0;
    for (char *word; (word = strtok_r(rest, " ", &rest)); count++) {
        values[count].name = strsep(&word, "=");
        values[count].text = word;
    }
    struct job_request request = {.name = "test", .directory = directory, .clones = 1, .loops = 1};
    struct job *job =
        job_create(&checkpoint_engine, &request, &(struct job_host){.interrupted = never});
    struct outcome outcome = {0};
    struct tally *tally = calloc(1, sizeof *tally);
    assert_true(job_resolve(job, values, count, &outcome.fault) &&
                job_prepare(job, &outcome.fault));
    crew_join(job->crew, 1);
    struct planner *planner = checkpoint_engine.start(job, 0, tally, &outcome.fault);
    if (planner) {
        drive(planner, operations, &outcome);
        planner->destroy(planner);
    }
    outcome.restored_number = ((struct checkpoint_shared *)job->shared)->restores.last.number;
    outcome.verified_bytes = tally->counters[COUNTER_VERIFIED_BYTES];
    free(tally);
    job_destroy(job);
    return outcome;
}

static void save(const char *options)
{
    assert_true(run(options, "ai_mode=save", NEVER).finished);
}

static uint64_t restore(const char *options)
{
    struct outcome outcome = run(options, "ai_mode=restore", NEVER);
    assert_string_equal(outcome.fault.message, "");
    assert_true(outcome.verified_bytes > 0);
    return outcome.restored_number;
}

static int clean(void **state)
{
    (void)state;
    struct removal removal;
    struct fault fault = {0};
    return !manifest_clean(directory, &removal, &fault) || removal.kept;
}

/* Each run also has to clear away what the one before it left. */
static void cut_off_everywhere(const char *options)
{
    save(options);
    uint64_t newest = restore(options);
    for (uint64_t operations = 0;; operations++) {
        struct outcome outcome = run(options, "ai_mode=save", operations);
        assert_string_equal(outcome.fault.message, "");
        newest += outcome.renames;
        assert_int_equal(restore(options), newest);
        if (outcome.finished)
            return;
    }
}

TEST(a_save_that_dies_anywhere_leaves_the_newest_committed_checkpoint_whole)
{
    cut_off_everywhere(BOTH "ai_keep=1");
}

TEST(so_does_one_to_a_shared_file)
{
    cut_off_everywhere(BOTH "ai_keep=1 ai_checkpoint_layout=shared");
}

TEST(so_does_an_incremental_one)
{
    cut_off_everywhere(MODEL "ai_accelerators=1 ai_keep=1 ai_changed_percent=50 ai_saves=2");
}

TEST(a_checkpoint_counts_only_when_every_host_has_committed_it)
{
    save(FIRST "ai_keep=1");
    save(SECOND_HOST "ai_keep=1");
    assert_int_equal(restore(BOTH), 1);
    save(FIRST "ai_keep=1 ai_saves=3");
    assert_int_equal(restore(FIRST), 1);
    assert_false(run(SECOND_HOST, "ai_mode=save", 8).finished);
    assert_int_equal(restore(BOTH), 1);
    save(SECOND_HOST "ai_keep=1 ai_saves=3");
    assert_int_equal(restore(BOTH), 4);
    assert_int_equal(restore(FIRST), 4);
}

TEST(a_host_that_never_finished_is_named)
{
    save(FIRST);
    assert_false(run(SECOND_HOST, "ai_mode=save", 8).finished);
    assert_non_null(strstr(run(FIRST, "ai_mode=restore", NEVER).fault.message,
                           "ranks 1 to 1 did not finish checkpoint 1"));
}

TEST(ranks_may_be_dealt_to_hosts_anew)
{
    save(BOTH);
    save(FIRST);
    assert_int_equal(restore(BOTH), 1);
    save(SECOND_HOST);
    assert_int_equal(restore(BOTH), 2);
    save(BOTH);
    assert_int_equal(restore(SECOND_HOST), 3);
}

int main(int count, char **arguments)
{
    (void)count;
    snprintf(directory, sizeof directory, "%s.XXXXXX", arguments[0]);
    if (!mkdtemp(directory))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(
            a_save_that_dies_anywhere_leaves_the_newest_committed_checkpoint_whole, clean),
        cmocka_unit_test_teardown(so_does_one_to_a_shared_file, clean),
        cmocka_unit_test_teardown(so_does_an_incremental_one, clean),
        cmocka_unit_test_teardown(a_checkpoint_counts_only_when_every_host_has_committed_it, clean),
        cmocka_unit_test_teardown(a_host_that_never_finished_is_named, clean),
        cmocka_unit_test_teardown(ranks_may_be_dealt_to_hosts_anew, clean),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return rmdir(directory) || failed;
}
