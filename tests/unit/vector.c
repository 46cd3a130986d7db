/* Searches at full size, with each read rendered on demand in place of storage. */
#include "unit.h"

#include "numbers.h"
#include "random.h"
#include "vector/graph.h"
#include "vector/ivf.h"

#include <math.h>
#include <stdlib.h>

static const struct job job = {.alignment = 1, .memory_bytes = 4 * GIB};
static const struct content content = {.seed = 1};

struct cost {
    double reads, bytes;
};

/* Also checks that each search finds exactly the vectors nearest on the ring. */
static struct cost mean_cost(const struct index *index, const struct ring *ring, unsigned queries)
{
    struct search *search = index->create_search(index, &job);
    uint8_t *buffer = malloc(PIECE_BYTES);
    struct cost cost = {0};
    struct fault fault = {0};
    for (unsigned query = 0; query < queries; query++) {
        uint32_t sought = (uint32_t)(random_at(7, query) % ring->size);
        for (search->begin(search, sought); !search->done;) {
            struct op op = {.buffer = buffer};
            assert_true(search->plan(search, &op));
            assert_true(op.offset + op.length <= index->file.bytes);
            stored_render(&index->file,
                          &(struct rendering){&content, 0, op.offset, buffer, .length = op.length});
            assert_true(search->take(search, &op, &fault));
            cost.reads += 1.0 / queries;
            cost.bytes += (double)op.length / queries;
        }
        assert_int_equal(search->found.count, index->options.top_k);
        for (unsigned rank = 0; rank < search->found.count; rank++) {
            uint32_t ids[LANES] = {(uint32_t)search->found.labels[rank]}, distances[LANES];
            ring_distances(ring, ring_place(ring, sought), ids, 1, distances);
            assert_int_equal(distances[0], (rank + 1) / 2);
        }
    }
    search->destroy(search);
    free(buffer);
    return cost;
}

static struct cost graph_cost(struct index_options options, unsigned queries)
{
    struct fault fault = {0};
    struct graph *graph = (struct graph *)graph_generate(&options, &fault);
    assert_non_null(graph);
    assert_true(node_cache_fill(graph, &job, &fault));
    struct cost cost = mean_cost(&graph->index, &graph->ring, queries);
    graph->index.destroy(&graph->index);
    return cost;
}

TEST(a_billion_nodes_cost_the_published_reads)
{
    struct index_options bigann = {.element = ELEMENT_UINT8,
                                   .vectors = 1000000000,
                                   .dimensions = 128,
                                   .top_k = 10,
                                   .degree = 100,
                                   .search_list = 30,
                                   .beam_width = 4,
                                   .cached_nodes = 1000000};
    static const struct {
        uint64_t search_list;
        double reads;
    } published[] = {{30, 41.2}, {50, 55.7}, {70, 68.5}, {100, 85.2}};
    for (size_t row = 0; row < COUNT_OF(published); row++) {
        bigann.search_list = published[row].search_list;
        double reads = graph_cost(bigann, 1000).reads;
        print_message("search list %d: %.1f reads per query, published %.1f\n",
                      (int)bigann.search_list, reads, published[row].reads);
        /* docs/vector.md states how far off the longer lists are. */
        assert_true(fabs(reads / published[row].reads - 1) < (row < 2 ? 0.15 : 0.3));
    }
}

TEST(every_graph_can_be_searched)
{
    static const uint32_t sizes[] = {65,      66,        1000,       65536,
                                     1000003, INT32_MAX, 3000000000, UINT32_MAX};
    for (size_t row = 0; row < 4 * COUNT_OF(sizes); row++) {
        uint64_t draw = random_at(3, row), vectors = sizes[row % COUNT_OF(sizes)];
        struct index_options options = {.element = draw % 3,
                                        .vectors = vectors,
                                        .dimensions = 1 + (draw >> 8) % 1500,
                                        .top_k = 5,
                                        .degree = 16 + (draw >> 24) %
                                                           smaller(vectors - 16, DEGREE_MOST - 15),
                                        .search_list = 5 + (draw >> 40) % 20,
                                        .beam_width = 1 + (draw >> 48) % 8,
                                        .cached_nodes = row % 3 * 100};
        assert_true(graph_cost(options, 10).reads < 400);
    }
}

TEST(the_least_degree_still_reaches_a_billion_nodes_quickly)
{
    struct index_options options = {.vectors = 1000000000,
                                    .dimensions = 8,
                                    .top_k = 3,
                                    .degree = DEGREE_LEAST,
                                    .search_list = 3,
                                    .beam_width = 1};
    assert_true(graph_cost(options, 20).reads < 400);
}

TEST(places_and_ids_are_inverse)
{
    for (uint64_t round = 0; round < 20000; round++) {
        uint32_t size = (uint32_t)larger(3, random_at(1, round) >> (32 + round % 30));
        struct ring ring = ring_of(size);
        uint32_t id = round % 2 ? size - 1 : (uint32_t)(random_at(2, round) % size);
        assert_true(ring_place(&ring, id) < size);
        assert_int_equal(ring_id(&ring, ring_place(&ring, id)), id);
    }
}

TEST(a_billion_codes_cost_what_the_job_states)
{
    struct index_options deep = {.vectors = 1000000000,
                                 .top_k = 1,
                                 .lists = 1000000,
                                 .code_bytes = 72,
                                 .probes = 100,
                                 .list_spread = 0.5};
    struct fault fault = {0};
    struct ivf *ivf = (struct ivf *)ivf_generate(&deep, &fault);
    assert_int_equal(ivf->index.file.bytes, 80 * deep.vectors);
    struct cost cost = mean_cost(&ivf->index, &ivf->ring, 40);
    assert_true(fabs(cost.bytes / 10e6 - 1) < 0.02);
    assert_true(fabs(ivf->index.typical_reads * ivf->index.typical_bytes / 10e6 - 1) < 0.02);
    ivf->index.destroy(&ivf->index);
}

TEST(probes_are_distinct_and_start_with_the_list_of_the_place)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t lists = 1 + random_at(1, round) % 50;
        struct index_options options = {.vectors = 2 + lists + round % 2 * 999,
                                        .lists = lists,
                                        .code_bytes = 3,
                                        .probes = 1 + random_at(2, round) % lists,
                                        .list_spread = (double)(round % 3)};
        struct fault fault = {0};
        struct ivf *ivf = (struct ivf *)ivf_generate(&options, &fault);
        uint32_t probed[50], place = (uint32_t)(random_at(3, round) % options.vectors);
        uint64_t seen = 0;
        ivf_generated_probes(ivf, place, probed);
        for (uint64_t probe = 0; probe < options.probes; probe++)
            seen |= UINT64_C(1) << probed[probe];
        assert_int_equal(__builtin_popcountll(seen), options.probes);
        const struct ivf_list *home = &ivf->lists[probed[0]];
        assert_in_range(place, home->offset / 11, home->offset / 11 + home->size - 1);
        ivf->index.destroy(&ivf->index);
    }
}

TEST(a_file_is_the_same_in_pieces_of_any_size)
{
    struct index_options options = {.element = ELEMENT_INT8,
                                    .vectors = 700,
                                    .dimensions = 33,
                                    .degree = 19,
                                    .lists = 9,
                                    .code_bytes = 13,
                                    .list_spread = 1};
    struct fault fault = {0};
    struct index *indexes[] = {graph_generate(&options, &fault), ivf_generate(&options, &fault)};
    for (size_t kind = 0; kind < COUNT_OF(indexes); kind++) {
        const struct stored_file *file = &indexes[kind]->file;
        uint8_t *whole = malloc(file->bytes), piece[300];
        stored_render(file, &(struct rendering){&content, .buffer = whole, .length = file->bytes});
        for (uint64_t offset = 0, length; offset < file->bytes; offset += length) {
            length = smaller(1 + random_at(0, offset) % sizeof piece, file->bytes - offset);
            stored_render(file, &(struct rendering){&content, 0, offset, piece, .length = length});
            assert_memory_equal(piece, whole + offset, length);
        }
        free(whole);
        indexes[kind]->destroy(indexes[kind]);
    }
}

TEST(a_shortlist_keeps_the_best_once_each_with_their_labels)
{
    for (unsigned room = 1; room < 70; room++) {
        struct shortlist list;
        assert_true(shortlist_init(&list, room, true));
        for (uint32_t turn = 0; turn < 300; turn++) {
            uint32_t item = (uint32_t)permute(room + turn / 100, 100, turn % 100);
            uint64_t entry = shortlist_entry(shortlist_distance((float)(item >> 1) - 20), item);
            unsigned at = shortlist_offer(&list, entry, 1000 + item);
            if (at < room && item % 3)
                list.entries[at] |= SHORTLIST_MARK;
        }
        for (unsigned rank = 0; rank < room; rank++) {
            assert_int_equal(shortlist_item(list.entries[rank]), rank);
            assert_int_equal(list.labels[rank], 1000 + rank);
        }
        shortlist_release(&list);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_billion_nodes_cost_the_published_reads),
        cmocka_unit_test(every_graph_can_be_searched),
        cmocka_unit_test(the_least_degree_still_reaches_a_billion_nodes_quickly),
        cmocka_unit_test(places_and_ids_are_inverse),
        cmocka_unit_test(a_billion_codes_cost_what_the_job_states),
        cmocka_unit_test(probes_are_distinct_and_start_with_the_list_of_the_place),
        cmocka_unit_test(a_file_is_the_same_in_pieces_of_any_size),
        cmocka_unit_test(a_shortlist_keeps_the_best_once_each_with_their_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
