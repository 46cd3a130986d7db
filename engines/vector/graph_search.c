/*
 * DiskANN's beam search. Each hop takes the nearest candidates not yet expanded, reads those that
 * are not cached, and waits for them all. Their neighbours become candidates. The search ends when
 * every candidate on the list has been expanded.
 *
 * It needs no set of visited nodes: the list refuses a node that it holds, and one that it has
 * dropped can never be good enough again.
 */
#include "graph.h"

#include "numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RECENT_BITS = 10 };

struct graph_search {
    struct search search;
    const struct graph *graph;
    const struct job *job;
    struct shortlist candidates; /* marked once expanded */
    unsigned unexpanded;         /* all candidates before this one are marked */
    uint32_t *beam;              /* this hop's reads first, and its cached nodes at the end */
    unsigned reads, planned, arrived;
    uint32_t place;                    /* in a generated graph */
    float *query, *centred, *table;    /* in a user's */
    uint32_t recent[1 << RECENT_BITS]; /* one more than ids offered, only to save work */
};

static void offer(struct graph_search *walk, uint32_t distance, uint32_t id)
{
    unsigned at = shortlist_offer(&walk->candidates, shortlist_entry(distance, id), 0);
    walk->unexpanded = at < walk->unexpanded ? at : walk->unexpanded;
}

static bool is_new(struct graph_search *walk, uint32_t id)
{
    uint32_t *slot = &walk->recent[id * UINT32_C(0x9e3779b1) >> (32 - RECENT_BITS)];
    bool fresh = *slot != id + 1;
    *slot = id + 1;
    return fresh;
}

static void offer_by_ring(struct graph_search *walk, const struct neighbours *neighbours)
{
    uint32_t distances[DEGREE_MOST];
    uint16_t near[DEGREE_MOST];
    ring_distances(&walk->graph->ring, walk->place, neighbours->ids, neighbours->count, distances);
    uint32_t bar = shortlist_entry_distance(shortlist_bar(&walk->candidates));
    unsigned count = 0, fresh = 0;
    for (unsigned at = 0; at < neighbours->count; at++) {
        near[count] = (uint16_t)at;
        count += distances[at] <= bar;
    }
    for (unsigned at = 0; at < count; at++) {
        near[fresh] = near[at];
        fresh += is_new(walk, neighbours->ids[near[at]]);
    }
    for (unsigned at = 0; at < fresh; at++)
        offer(walk, distances[near[at]], neighbours->ids[near[at]]);
}

/* Codes are not aligned, so even a short one often lies in two cache lines. */
static void prefetch_code(const uint8_t *code, size_t chunks)
{
    __builtin_prefetch(code);
    __builtin_prefetch(code + chunks - 1);
}

static void offer_by_codes(struct graph_search *walk, const struct neighbours *neighbours)
{
    const struct graph_codes *user = &walk->graph->user;
    size_t chunks = user->book.chunks;
    uint32_t ids[DEGREE_MOST], distances[DEGREE_MOST];
    unsigned fresh = 0, count = 0;
    for (unsigned at = 0; at < neighbours->count; at++) {
        ids[fresh] = neighbours->ids[at];
        fresh += is_new(walk, ids[fresh]);
    }
    for (unsigned at = 0; at < fresh; at++)
        prefetch_code(user->codes + ids[at] * chunks, chunks);
    uint32_t bar = shortlist_entry_distance(shortlist_bar(&walk->candidates));
    for (unsigned at = 0; at < fresh; at++) {
        ids[count] = ids[at];
        distances[count] = shortlist_distance(
            codebook_distance(walk->table, user->codes + ids[at] * chunks, chunks));
        count += distances[count] <= bar;
    }
    for (unsigned at = 0; at < count; at++)
        offer(walk, distances[at], ids[at]);
}

static void offer_all(struct graph_search *walk, const struct neighbours *neighbours)
{
    (walk->query ? offer_by_codes : offer_by_ring)(walk, neighbours);
}

/* Codes only steer the search. A user's results are ranked by the full vectors read on the way. */
static void expand(struct graph_search *walk, uint32_t id, const uint8_t *node,
                   const struct neighbours *neighbours)
{
    const struct index_options *options = &walk->graph->index.options;
    if (walk->query) {
        float exact =
            distance_between(walk->query, node, options->element, options->dimensions, false);
        shortlist_offer(&walk->search.found, shortlist_entry(shortlist_distance(exact), id), id);
    }
    offer_all(walk, neighbours);
}

static void conclude(struct graph_search *walk)
{
    struct shortlist *found = &walk->search.found;
    walk->search.done = true;
    for (unsigned at = 0; !walk->query && at < smaller(walk->candidates.count, found->room); at++)
        found->labels[found->count++] = shortlist_item(walk->candidates.entries[at]);
}

/* Goes on until a hop needs storage, or the search is over. */
static void advance(struct graph_search *walk)
{
    const struct graph *graph = walk->graph;
    struct shortlist *candidates = &walk->candidates;
    unsigned width = (unsigned)graph->index.width;
    walk->reads = walk->planned = walk->arrived = 0;
    while (!walk->reads) {
        unsigned cached = 0;
        while (walk->unexpanded < candidates->count && walk->reads + cached < width) {
            uint64_t *entry = &candidates->entries[walk->unexpanded++];
            if (*entry & SHORTLIST_MARK)
                continue;
            *entry |= SHORTLIST_MARK;
            uint32_t id = shortlist_item(*entry), index = node_cache_find(&graph->cache, id);
            if (index < graph->cache.count)
                walk->beam[width - ++cached] = index;
            else
                walk->beam[walk->reads++] = id;
        }
        if (!walk->reads && !cached) {
            conclude(walk);
            return;
        }
        walk->search.cache_hits += cached;
        for (const uint32_t *index = walk->beam + width - cached; cached--; index++) {
            struct neighbours neighbours;
            const uint8_t *node = node_cache_neighbours(graph, *index, &neighbours);
            expand(walk, graph->cache.ids[*index], node, &neighbours);
        }
    }
    walk->search.hops++;
}

static void take_query(struct graph_search *walk, uint64_t subject)
{
    const struct graph_codes *user = &walk->graph->user;
    size_t dimensions = walk->graph->index.options.dimensions;
    queries_vector(walk->graph->index.queries, subject, walk->query);
    if (user->normalises) {
        float length = sqrtf(-distance_between(walk->query, (const uint8_t *)walk->query,
                                               ELEMENT_FLOAT32, dimensions, true));
        for (size_t at = 0; length > 0 && at < dimensions; at++)
            walk->query[at] /= length;
    }
    for (size_t at = 0; at < dimensions; at++)
        walk->centred[at] = walk->query[at] - user->mean[at];
    codebook_table(&user->book, walk->centred, false, walk->table);
}

/* An index built in shards has an entry for each. */
static uint32_t nearest_entry(const struct graph_search *walk)
{
    const struct vector_rows *vectors = &walk->graph->user.entry_vectors;
    uint64_t nearest = 0;
    float least = INFINITY;
    for (uint64_t entry = 0; entry < vectors->count; entry++) {
        float distance = distance_between(walk->query, vectors->first + entry * vectors->stride,
                                          ELEMENT_FLOAT32, vectors->columns, false);
        if (distance < least) {
            least = distance;
            nearest = entry;
        }
    }
    return walk->graph->entries[nearest];
}

static void begin(struct search *search, uint64_t subject)
{
    struct graph_search *walk = (struct graph_search *)search;
    search->done = false;
    search->hops = search->cache_hits = 0;
    search->found.count = walk->candidates.count = walk->unexpanded = 0;
    memset(walk->recent, 0, sizeof walk->recent);
    if (walk->query)
        take_query(walk, subject);
    else
        walk->place = ring_place(&walk->graph->ring, (uint32_t)subject);
    offer_all(walk, &(struct neighbours){1, {nearest_entry(walk)}});
    advance(walk);
}

static bool plan(struct search *search, struct op *op)
{
    struct graph_search *walk = (struct graph_search *)search;
    if (walk->planned == walk->reads)
        return false;
    graph_plan_read(walk->graph, walk->job, walk->beam[walk->planned++], op);
    return true;
}

static bool take(struct search *search, const struct op *op, struct fault *fault)
{
    struct graph_search *walk = (struct graph_search *)search;
    uint32_t id = (uint32_t)op->tag;
    const uint8_t *node = stored_at(op, graph_node_offset(walk->graph, id));
    struct neighbours neighbours;
    if (!graph_neighbours(walk->graph, id, node, &neighbours, fault))
        return false;
    expand(walk, id, node, &neighbours);
    if (++walk->arrived == walk->reads)
        advance(walk);
    return true;
}

static void destroy(struct search *search)
{
    struct graph_search *walk = (struct graph_search *)search;
    shortlist_release(&search->found);
    shortlist_release(&walk->candidates);
    free(walk->beam);
    free(walk->query);
    free(walk);
}

struct search *graph_search_create(const struct index *index, const struct job *job)
{
    const struct index_options *options = &index->options;
    struct graph_search *walk = calloc(1, sizeof *walk);
    if (!walk)
        return NULL;
    walk->search = (struct search){begin, plan, take, .destroy = destroy};
    walk->graph = (const struct graph *)index;
    walk->job = job;
    walk->beam = calloc(index->width, sizeof *walk->beam);
    size_t floats = 2 * options->dimensions + walk->graph->user.book.chunks * PQ_CENTROIDS;
    if (index->queries && (walk->query = calloc(floats, sizeof(float)))) {
        walk->centred = walk->query + options->dimensions;
        walk->table = walk->centred + options->dimensions;
    }
    if (walk->beam && (walk->query || !index->queries) &&
        shortlist_init(&walk->candidates, (unsigned)options->search_list, false) &&
        shortlist_init(&walk->search.found, (unsigned)options->top_k, true))
        return &walk->search;
    destroy(&walk->search);
    return NULL;
}
