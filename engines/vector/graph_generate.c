/* A graph whose links come from the hidden ring. Everything else in the file is plain content. */
#include "graph.h"

#include "little_endian.h"
#include "numbers.h"

#include <inttypes.h>

static void put_header(const struct graph *graph, struct rendering *rendering)
{
    const struct index *index = &graph->index;
    const uint64_t fields[] = {
        index->options.vectors, index->options.dimensions,        graph->entries[0],
        graph->node_bytes,      SECTOR_BYTES / graph->node_bytes, [8] = index->file.bytes,
    };
    uint8_t header[GRAPH_HEADER_BYTES];
    uint8_t *at = store_little(store_little(header, COUNT_OF(fields), 4), 1, 4);
    for (size_t field = 0; field < COUNT_OF(fields); field++)
        at = store_little(at, fields[field], 8);
    rendering_put(rendering, 0, header, sizeof header);
}

static void overlay(const void *source, struct rendering *rendering)
{
    const struct graph *graph = source;
    uint64_t end = rendering->offset + rendering->length, read_bytes = graph->index.largest_read;
    if (rendering->offset < GRAPH_HEADER_BYTES)
        put_header(graph, rendering);
    uint64_t first = (larger(rendering->offset, SECTOR_BYTES) - SECTOR_BYTES) / read_bytes;
    uint32_t links[1 + DEGREE_MOST];
    links[0] = graph->links.count;
    for (uint64_t id = first * graph->per_read; id < graph->ring.size; id++) {
        uint64_t offset = graph_node_offset(graph, (uint32_t)id) + graph->vector_bytes;
        if (offset >= end)
            break;
        ring_neighbours(&graph->ring, &graph->links, (uint32_t)id, links + 1);
        rendering_put(rendering, offset, links, graph->node_bytes - graph->vector_bytes);
    }
}

static json_t *shape(const struct index *index)
{
    const struct index_options *options = &index->options;
    return json_pack("{s:s, s:I, s:I, s:i, s:I}", "index", "graph", "vectors",
                     (json_int_t)options->vectors, "dimensions", (json_int_t)options->dimensions,
                     "element_bytes", element_bytes(options->element), "degree",
                     (json_int_t)options->degree);
}

static bool prepare(struct index *index, const struct job *job, struct fault *fault)
{
    struct graph *graph = (struct graph *)index;
    return graph_check_length(graph, fault) && node_cache_fill(graph, job, fault);
}

struct index *graph_generate(const struct index_options *options, struct fault *fault)
{
    if (options->vectors <= options->degree) {
        fail_input(fault,
                   "a graph of %" PRIu64 " vectors is too small for ai_degree=%" PRIu64
                   ": raise ai_vectors, ai_segment_vectors or ai_size",
                   options->vectors, options->degree);
        return NULL;
    }
    struct graph *graph = graph_create(options, fault);
    if (!graph)
        return NULL;
    graph_measure(graph);
    graph->ring = ring_of((uint32_t)options->vectors);
    ring_links_init(&graph->links, &graph->ring, (unsigned)options->degree);
    graph->entries[0] = graph->ring.size / 2;
    struct index *index = &graph->index;
    index->shape = shape;
    index->prepare = prepare;
    index->file.stem = "graph";
    index->file.suffix = DISKANN_SUFFIX;
    index->file.overlay = overlay;
    index->file.source = graph;
    return index;
}
