/*
 * A graph in DiskANN's layout: sectors of 4,096 bytes, little-endian.
 *
 *   sector 0   i32 9, i32 1, then u64 nodes, dimensions, entry node, node bytes, nodes per sector
 *              (0 if a node needs several), three fields that are 0 here, and the file's size
 *   a node     its vector, u32 neighbour count (1 to the degree), then room for `degree` u32 ids
 *
 * A node's id is its position. Nodes that share a sector never cross into the next, and a larger
 * node starts a sector.
 */
#pragma once

#include "index.h"
#include "ring.h"

enum { SECTOR_BYTES = 4096, GRAPH_HEADER_BYTES = 80 };

/* The nodes nearest the entry, which searches never read. */
struct node_cache {
    uint32_t count, mask;
    uint32_t *ids;   /* in breadth-first order */
    uint32_t *table; /* open addressing: one more than an index into `ids`, or 0 */
    uint8_t *nodes;  /* in the same order. NULL in a generated graph, whose links are computed */
};

/* What DiskANN keeps in memory beside its graph. */
struct graph_codes {
    struct codebook book;
    float *mean;
    const uint8_t *codes;
    bool normalises; /* built for inner product: queries get length 1 and one more dimension */
    struct vector_rows entry_vectors; /* no rows unless there are several entries */
    char *code_bytes, *entry_vector_bytes;
};

struct graph {
    struct index index;
    uint64_t vector_bytes, node_bytes;
    uint64_t per_read; /* nodes in each `largest_read` of the file */
    uint32_t *entries, entry_count;
    struct node_cache cache;
    struct ring ring; /* generated */
    struct ring_links links;
    struct graph_codes user; /* a user's */
};

/* A graph with one entry, of which only the options are set. */
struct graph *graph_create(const struct index_options *options, struct fault *fault);

/* Works out the layout and the file's size from the options. */
void graph_measure(struct graph *graph);

/* Refuses a file that ends before the last node. */
bool graph_check_length(const struct graph *graph, struct fault *fault);

static inline uint64_t graph_read_offset(const struct graph *graph, uint32_t id)
{
    return SECTOR_BYTES + id / (uint32_t)graph->per_read * graph->index.largest_read;
}

static inline uint64_t graph_node_offset(const struct graph *graph, uint32_t id)
{
    return graph_read_offset(graph, id) + id % (uint32_t)graph->per_read * graph->node_bytes;
}

/* Makes `op` the read of a node, tagged with its id. */
void graph_plan_read(const struct graph *graph, const struct job *job, uint32_t id, struct op *op);

struct neighbours {
    unsigned count;
    uint32_t ids[DEGREE_MOST]; /* all valid, up to the next multiple of LANES */
};

bool graph_neighbours(const struct graph *graph, uint32_t id, const uint8_t *node,
                      struct neighbours *neighbours, struct fault *fault);

/* Fills the cache breadth first, in order of id within a level, as DiskANN does. */
bool node_cache_fill(struct graph *graph, const struct job *job, struct fault *fault);

/* The node's index in the cache, or `count`. */
uint32_t node_cache_find(const struct node_cache *cache, uint32_t id);

/* Returns the cached node's bytes, or NULL in a generated graph. */
const uint8_t *node_cache_neighbours(const struct graph *graph, uint32_t index,
                                     struct neighbours *neighbours);

struct search *graph_search_create(const struct index *index, const struct job *job);
