#include "unit.h"

#include "offload/visits.h"

enum { LAYERS_MOST = 5, PASSES = 3 };

/* Plays passes in order, keeping each file's last write, and expects every read to name it. */
TEST(every_read_names_the_last_write_of_its_file)
{
    for (uint64_t layers = 1; layers <= LAYERS_MOST; layers++) {
        struct tour tour = {true, layers};
        struct access last[STATE_KINDS][LAYERS_MOST][OPTIMIZER_PARTS] = {0};
        uint64_t writes = 0;
        for (uint64_t visit = 0; visit < PASSES * tour_reads(&tour); visit++) {
            struct access read = tour_read(&tour, visit), write;
            assert_int_equal(read.version, last[read.kind][read.layer][read.part].version);
            assert_int_equal(read.after, last[read.kind][read.layer][read.part].after);
            for (; (write = tour_write(&tour, writes)).after == visit; writes++) {
                assert_int_equal(write.layer, read.layer);
                assert_int_equal(write.version,
                                 last[write.kind][write.layer][write.part].version + 1);
                last[write.kind][write.layer][write.part] = write;
            }
        }
        assert_int_equal(writes, PASSES * tour_writes(&tour));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_read_names_the_last_write_of_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
