#include "graph.h"

#include "loop_team.h"
#include "units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LOADING_DEPTH = 64 };

static uint32_t *slot_of(const struct node_cache *cache, uint32_t id)
{
    uint32_t at = (uint32_t)(id * UINT64_C(0x9e3779b97f4a7c15) >> 32) & cache->mask;
    while (cache->table[at] && cache->ids[cache->table[at] - 1] != id)
        at = (at + 1) & cache->mask;
    return &cache->table[at];
}

uint32_t node_cache_find(const struct node_cache *cache, uint32_t id)
{
    uint32_t slot = cache->count ? *slot_of(cache, id) : 0;
    return slot ? slot - 1 : cache->count;
}

const uint8_t *node_cache_neighbours(const struct graph *graph, uint32_t index,
                                     struct neighbours *neighbours)
{
    const struct node_cache *cache = &graph->cache;
    if (!cache->nodes) {
        neighbours->count = graph->links.count;
        ring_neighbours(&graph->ring, &graph->links, cache->ids[index], neighbours->ids);
        return NULL;
    }
    const uint8_t *node = cache->nodes + index * graph->node_bytes;
    /* It was checked when it was loaded. */
    graph_neighbours(graph, cache->ids[index], node, neighbours, NULL);
    return node;
}

/* The planner that reads the nodes from `next` to the end of the cache. */
struct cache_loader {
    struct planner planner;
    const struct graph *graph;
    const struct job *job;
    uint32_t next;
    int handle; /* -1 until it is open */
    bool opening;
};

static enum plan_answer plan_load(struct planner *planner, struct plan_turn *turn)
{
    struct cache_loader *loader = (struct cache_loader *)planner;
    const struct graph *graph = loader->graph;
    const struct job *job = loader->job;
    struct op *op = turn->op;
    if (job->host.interrupted(job->host.context)) {
        fail_interrupted(turn->fault);
        return PLAN_FAILED;
    }
    op->path = graph->index.file.path;
    if (!loader->opening) {
        loader->opening = true;
        op->kind = OP_OPEN;
        op->flags = OPEN_RANDOM | (job->fio.direct ? OPEN_DIRECT : 0);
        return PLAN_ISSUE;
    }
    if (loader->handle < 0)
        return PLAN_WAIT;
    if (loader->next == graph->cache.count)
        return PLAN_DONE;
    op->file = loader->handle;
    graph_plan_read(graph, job, graph->cache.ids[loader->next++], op);
    return PLAN_ISSUE;
}

static bool take_loaded(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct cache_loader *loader = (struct cache_loader *)planner;
    const struct graph *graph = loader->graph;
    if (op->kind == OP_OPEN) {
        loader->handle = (int)op->result;
        return true;
    }
    uint32_t id = (uint32_t)op->tag;
    uint8_t *node = graph->cache.nodes + node_cache_find(&graph->cache, id) * graph->node_bytes;
    memcpy(node, stored_at(op, graph_node_offset(graph, id)), graph->node_bytes);
    struct neighbours neighbours;
    return graph_neighbours(graph, id, node, &neighbours, fault);
}

static bool load_level(const struct graph *graph, const struct job *job, uint32_t first,
                       struct fault *fault)
{
    struct cache_loader loader = {
        {.next = plan_load, .complete = take_loaded}, graph, job, first, .handle = -1};
    struct loop_config config = {
        .planner = &loader.planner,
        .transport = transport_for_untimed_work(job->transport),
        .local = job->local,
        .depth = LOADING_DEPTH,
        .buffer_bytes = graph->index.largest_read + 2 * job->alignment,
        .alignment = job->alignment,
    };
    job_progress(job, "caching %" PRIu32 " of %" PRIu64 " nodes", graph->cache.count,
                 graph->index.options.cached_nodes);
    return loop_run_alone(config, fault);
}

static void admit(struct graph *graph, const uint32_t *ids, unsigned count)
{
    struct node_cache *cache = &graph->cache;
    for (unsigned at = 0; at < count && cache->count < graph->index.options.cached_nodes; at++) {
        uint32_t *slot = slot_of(cache, ids[at]);
        if (!*slot) {
            cache->ids[cache->count] = ids[at];
            *slot = ++cache->count;
        }
    }
}

static int by_value(const void *one, const void *other)
{
    uint32_t first = *(const uint32_t *)one, second = *(const uint32_t *)other;
    return (first > second) - (first < second);
}

static void sort_level(struct node_cache *cache, uint32_t first)
{
    qsort(cache->ids + first, cache->count - first, sizeof *cache->ids, by_value);
    memset(cache->table, 0, (cache->mask + 1UL) * sizeof *cache->table);
    for (uint32_t index = 0; index < cache->count; index++)
        *slot_of(cache, cache->ids[index]) = index + 1;
}

static bool make_room(struct graph *graph, const struct job *job, struct fault *fault)
{
    struct node_cache *cache = &graph->cache;
    uint64_t wanted = graph->index.options.cached_nodes, slots = 4;
    while (slots < 2 * wanted)
        slots *= 2;
    uint64_t node_bytes = graph->index.queries ? wanted * graph->node_bytes : 0;
    uint64_t bytes = node_bytes + (wanted + slots) * sizeof(uint32_t);
    if (bytes > job->memory_bytes / 2)
        return fail_input(fault, "ai_cached_nodes needs %s, more than half of this host's memory",
                          show_bytes((double)bytes).text);
    cache->mask = (uint32_t)(slots - 1);
    cache->ids = calloc(wanted, sizeof *cache->ids);
    cache->table = calloc(slots, sizeof *cache->table);
    return (cache->ids && cache->table && (!node_bytes || (cache->nodes = malloc(node_bytes)))) ||
           fail_memory(fault);
}

bool node_cache_fill(struct graph *graph, const struct job *job, struct fault *fault)
{
    struct node_cache *cache = &graph->cache;
    uint64_t wanted = graph->index.options.cached_nodes;
    if (!wanted)
        return true;
    if (!make_room(graph, job, fault))
        return false;
    admit(graph, graph->entries, graph->entry_count);
    for (uint32_t first = 0, end; first < cache->count; first = end) {
        end = cache->count;
        sort_level(cache, first);
        if (cache->nodes && !load_level(graph, job, first, fault))
            return false;
        for (uint32_t index = first; index < end && cache->count < wanted; index++) {
            struct neighbours neighbours;
            node_cache_neighbours(graph, index, &neighbours);
            admit(graph, neighbours.ids, neighbours.count);
        }
    }
    return true;
}
