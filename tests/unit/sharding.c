/* Who holds what and who reads what, against a count of every element. */
#include "sharding.h"
#include "checkpoint/spans.h"
#include "numbers.h"
#include "random.h"
#include "unit.h"

#include <stdlib.h>

enum { CASES = 150, ELEMENTS_MOST = 64 * 24, FILE_BYTES = 600 };

static uint64_t draws;

static uint64_t pick(uint64_t least, uint64_t most)
{
    return least + random_at(7, draws++) % (most - least + 1);
}

static void divide_anew(struct sharding *sharding)
{
    sharding->tp = pick(1, 5);
    sharding->pp = pick(1, sharding->model.layers);
    sharding->cp = pick(1, 2);
    sharding->dp = pick(1, 3);
    sharding->zero = pick(0, 3);
    sharding->balanced = pick(0, 1);
}

static struct sharding random_sharding(void)
{
    struct sharding sharding = {.gradients = true, .optimizer_arrays = 1};
    sharding.model = (struct model){.heads = 2, .kv_heads = 1};
    sharding.model.family = (unsigned)pick(0, 1);
    sharding.model.layers = pick(1, 5);
    sharding.model.hidden = pick(4, 13);
    sharding.model.ffn = pick(2, 23);
    sharding.model.vocabulary = pick(1, 30);
    sharding.weight_type = (unsigned)pick(0, 4);
    sharding.layout = (unsigned)pick(0, 2);
    divide_anew(&sharding);
    return sharding;
}

static uint64_t place_of(const struct piece *piece, uint64_t element)
{
    return (piece->row + element / piece->columns) * piece->tensor.columns + piece->column +
           element % piece->columns;
}

static bool find_piece(const struct sharding *sharding, uint64_t rank, enum state_kind state,
                       uint64_t index, struct piece *piece)
{
    struct holding holding;
    sharding_hold(sharding, rank, state, model_tensor(&sharding->model, index).block, &holding);
    for (size_t at = 0; at < holding.count; at++) {
        *piece = holding.pieces[at];
        if (piece->index == index)
            return true;
    }
    return false;
}

static uint64_t random_tensor(const struct sharding *sharding)
{
    return pick(0, model_first_tensor(&sharding->model, sharding_blocks(sharding)) - 1);
}

TEST(every_element_is_held_once_and_every_byte_is_in_a_file)
{
    static const enum state_kind states[] = {STATE_WEIGHTS, STATE_GRADIENTS, STATE_MOMENTUM};
    for (unsigned round = 0; round < CASES; round++) {
        struct sharding sharding = random_sharding();
        uint64_t index = random_tensor(&sharding), bytes = 0;
        struct model_tensor tensor = model_tensor(&sharding.model, index);
        unsigned held[ELEMENTS_MOST] = {0};
        for (uint64_t rank = 0; rank < sharding_world(&sharding); rank++) {
            struct piece piece;
            bytes += sharding_rank_bytes(&sharding, rank, false);
            if (!find_piece(&sharding, rank, states[round % 3], index, &piece))
                continue;
            for (uint64_t element = piece.first; element < piece.end; element++)
                held[place_of(&piece, element)]++;
        }
        for (uint64_t place = 0; place < tensor.rows * tensor.columns; place++)
            assert_int_equal(held[place], tensor.split == SPLIT_NONE ? sharding.tp : 1);
        assert_int_equal(bytes, sharding_total_bytes(&sharding));
    }
}

static bool wants(const struct span *span, uint64_t offset)
{
    return offset >= span->start && offset < span->end &&
           (offset + span->phase) % span->period < span->run;
}

static void check_span(const struct piece *stored, const struct piece *wanted, uint64_t offset)
{
    bool is_wanted[ELEMENTS_MOST] = {false};
    for (uint64_t element = wanted->first; element < wanted->end; element++)
        is_wanted[place_of(wanted, element)] = true;
    struct span span = span_between(stored, offset, wanted);
    uint64_t width = stored->bytes / (stored->end - stored->first), bytes = 0;
    for (uint64_t byte = 0; byte < stored->bytes; byte++) {
        bool expected = is_wanted[place_of(stored, stored->first + byte / width)];
        assert_int_equal(wants(&span, offset + byte), expected);
        bytes += expected;
    }
    assert_int_equal(span_bytes(&span), bytes);
}

TEST(a_span_is_exactly_the_elements_that_both_pieces_have)
{
    for (unsigned round = 0; round < 2 * CASES; round++) {
        struct sharding before = random_sharding(), after = before;
        divide_anew(&after);
        enum state_kind kind = round % 2 ? STATE_WEIGHTS : STATE_MOMENTUM;
        uint64_t index = random_tensor(&before);
        struct piece stored, wanted;
        for (uint64_t writer = 0; writer < sharding_world(&before); writer++) {
            if (!find_piece(&before, writer, kind, index, &stored))
                continue;
            for (uint64_t reader = 0; reader < sharding_world(&after); reader++) {
                if (find_piece(&after, reader, kind, index, &wanted))
                    check_span(&stored, &wanted, pick(0, 5000));
            }
        }
    }
}

static void add_random_spans(struct spans *spans, bool wanted[FILE_BYTES])
{
    for (uint64_t start = pick(0, 40); start < FILE_BYTES - 200; start += pick(0, 30)) {
        struct span span = {.start = start, .end = start + pick(1, 120)};
        span.period = pick(1, 40);
        span.run = pick(1, span.period);
        span.phase = pick(0, 50);
        spans_add(spans, span);
        for (; start < span.end; start++)
            wanted[start] = wants(&span, start);
    }
}

TEST(reads_fetch_each_wanted_byte_once_and_cross_no_wide_gap)
{
    for (unsigned round = 0; round < 10 * CASES; round++) {
        bool wanted[FILE_BYTES] = {false};
        struct spans spans = {0};
        add_random_spans(&spans, wanted);
        struct read_rules rules = {.alignment = round % 2 ? 8 : 1};
        rules.request_bytes = 8 * pick(1, 10);
        rules.gap = pick(0, 20);
        uint64_t position = 0, fetched = 0;
        while (!spans_are_read(&spans)) {
            struct span_read read = spans_next_read(&spans, &rules);
            assert_true(read.offset >= position && read.offset % rules.alignment == 0);
            assert_in_range(read.length, 1, rules.request_bytes);
            uint64_t found = 0, gap = 0;
            for (position = read.offset; position < read.offset + read.length; position++) {
                found += wanted[position];
                gap = wanted[position] ? 0 : gap + 1;
                assert_true(gap <= rules.gap + rules.alignment - 1);
            }
            assert_true(found > 0 && found == read.wanted);
            fetched += found;
        }
        for (size_t offset = 0; offset < FILE_BYTES; offset++)
            fetched -= wanted[offset];
        assert_int_equal(fetched, 0);
        free(spans.all);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_element_is_held_once_and_every_byte_is_in_a_file),
        cmocka_unit_test(a_span_is_exactly_the_elements_that_both_pieces_have),
        cmocka_unit_test(reads_fetch_each_wanted_byte_once_and_cross_no_wide_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
