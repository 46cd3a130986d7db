#include "graph.h"

#include "little_endian.h"
#include "numbers.h"
#include "storage.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ids and vectors are used as stored");

static void describe(const struct index *index, struct report *plan)
{
    const struct graph *graph = (const struct graph *)index;
    const struct index_options *options = &index->options;
    report_count(plan->metrics, "node_bytes", graph->node_bytes);
    report_count(plan->metrics, "node_read_bytes", index->largest_read);
    report_count(plan->metrics, "degree", options->degree);
    report_count(plan->metrics, "cached_nodes", options->cached_nodes);
    report_line(plan, "graph",
                "%" PRIu64 " nodes of %" PRIu64 " bytes and degree %" PRIu64 ", %" PRIu64
                " of them cached; search list %" PRIu64 ", beam %" PRIu64,
                options->vectors, graph->node_bytes, options->degree, options->cached_nodes,
                options->search_list, options->beam_width);
}

static void destroy(struct index *index)
{
    struct graph *graph = (struct graph *)index;
    free(graph->entries);
    free(graph->cache.ids);
    free(graph->cache.table);
    free(graph->cache.nodes);
    free(graph->user.book.centroids);
    free(graph->user.mean);
    free(graph->user.code_bytes);
    free(graph->user.entry_vector_bytes);
    free(graph);
}

struct graph *graph_create(const struct index_options *options, struct fault *fault)
{
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph || !(graph->entries = calloc(1, sizeof *graph->entries))) {
        free(graph);
        fail_memory(fault);
        return NULL;
    }
    graph->entry_count = 1;
    graph->index.options = *options;
    graph->index.options.kind = INDEX_GRAPH;
    graph->index.describe = describe;
    graph->index.create_search = graph_search_create;
    graph->index.destroy = destroy;
    return graph;
}

void graph_measure(struct graph *graph)
{
    struct index *index = &graph->index;
    struct index_options *options = &index->options;
    graph->vector_bytes = options->dimensions * element_bytes(options->element);
    graph->node_bytes = graph->vector_bytes + 4 + 4 * options->degree;
    graph->per_read = larger(1, SECTOR_BYTES / graph->node_bytes);
    index->largest_read = align_up(graph->node_bytes, SECTOR_BYTES);
    index->width = smaller(options->beam_width, options->search_list);
    index->file.bytes =
        SECTOR_BYTES + divide_up(options->vectors, graph->per_read) * index->largest_read;
    /* DiskANN's own limit. */
    options->cached_nodes = smaller(options->cached_nodes, (options->vectors + 5) / 10);
    /* The search list, and a beam for each hop on the way to it from the edge of the cache. */
    const double hops_per_level = 1.4;
    double far =
        (double)options->vectors / (double)larger(options->search_list, options->cached_nodes);
    double hops = hops_per_level * log(fmax(1, far)) / log((double)larger(2, options->degree));
    index->typical_reads = (double)options->search_list + (double)index->width * hops;
    index->typical_bytes = (double)index->largest_read;
}

bool graph_check_length(const struct graph *graph, struct fault *fault)
{
    const struct stored_file *file = &graph->index.file;
    uint64_t bytes;
    if (!storage_file_bytes(file->path, &bytes, fault))
        return false;
    uint64_t whole_reads = (bytes - smaller(bytes, SECTOR_BYTES)) / graph->index.largest_read;
    return bytes >= file->bytes || fail_corrupt(fault,
                                                "%s is truncated at node %" PRIu64 " of %" PRIu64
                                                ": it has %" PRIu64 " bytes, expected %" PRIu64,
                                                file->path, whole_reads * graph->per_read,
                                                graph->index.options.vectors, bytes, file->bytes);
}

void graph_plan_read(const struct graph *graph, const struct job *job, uint32_t id, struct op *op)
{
    uint64_t offset = graph_read_offset(graph, id);
    op_read_range(op, offset, offset + graph->index.largest_read, job->alignment, UINT64_MAX);
    op->tag = id;
}

WIDEST_VECTORS static uint32_t largest_of(const uint32_t *ids, size_t count)
{
    uint32_t largest = 0;
    for (size_t at = 0; at < count / LANES * LANES; at++)
        largest = ids[at] > largest ? ids[at] : largest;
    return largest;
}

bool graph_neighbours(const struct graph *graph, uint32_t id, const uint8_t *node,
                      struct neighbours *neighbours, struct fault *fault)
{
    const struct index *index = &graph->index;
    uint32_t count = (uint32_t)load_little(node + graph->vector_bytes, 4);
    if (count == 0 || count > index->options.degree)
        return fail_corrupt(fault,
                            "%s: node %" PRIu32 " has a neighbour count of %" PRIu32
                            ", expected 1 to %" PRIu64 "%s",
                            index->file.path, id, count, index->options.degree,
                            index->queries ? " (if the index is sound, check ai_element)" : "");
    size_t padded = align_up(count, LANES);
    neighbours->count = count;
    memset(neighbours->ids + padded - LANES, 0, LANES * sizeof(uint32_t));
    memcpy(neighbours->ids, node + graph->vector_bytes + 4, count * sizeof(uint32_t));
    uint32_t largest = largest_of(neighbours->ids, padded);
    return largest < index->options.vectors ||
           fail_corrupt(fault,
                        "%s: node %" PRIu32 " has the neighbour %" PRIu32 ", and there are only "
                        "%" PRIu64 " nodes",
                        index->file.path, id, largest, index->options.vectors);
}
