#include "ring.h"

#include "random.h"

#include <string.h>

/* The inverse of `value` modulo `size`, or 0 if it has none. */
static uint32_t inverse_of(uint32_t value, uint32_t size)
{
    int64_t rest = size, next_rest = value, factor = 0, next_factor = 1;
    while (next_rest) {
        int64_t times = rest / next_rest;
        int64_t new_rest = rest - times * next_rest, new_factor = factor - times * next_factor;
        rest = next_rest;
        factor = next_factor;
        next_rest = new_rest;
        next_factor = new_factor;
    }
    return rest == 1 ? (uint32_t)(factor < 0 ? factor + size : factor) : 0;
}

static struct ring_factor factor_of(uint32_t value, uint32_t size)
{
    return (struct ring_factor){value, (uint32_t)(((uint64_t)value << 32) / size)};
}

struct ring ring_of(uint32_t size)
{
    /* Multiples of the golden section spread more evenly than those of any other step. */
    uint32_t step = (uint32_t)((uint64_t)size * UINT32_C(0x9e3779b9) >> 32);
    while (!inverse_of(step, size))
        step++;
    return (struct ring){size, factor_of(inverse_of(step, size), size), factor_of(step, size)};
}

WIDEST_VECTORS static void measure(struct ring ring, uint32_t place, const uint32_t *restrict ids,
                                   size_t count, uint32_t *restrict distances)
{
    for (size_t first = 0; first < count; first += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            uint32_t other = ring_place(&ring, ids[first + lane]);
            uint32_t apart = other > place ? other - place : place - other;
            uint32_t around = ring.size - apart;
            distances[first + lane] = apart < around ? apart : around;
        }
    }
}

void ring_distances(const struct ring *ring, uint32_t place, const uint32_t *ids, unsigned count,
                    uint32_t *distances)
{
    measure(*ring, place, ids, count, distances);
}

/* Where the last of `bands` ends. Only operations that round the same way everywhere are used. */
static double lay_bands(double growth, unsigned bands, double *edges)
{
    edges[0] = 1;
    edges[1] = 2; /* the step to the next place is what connects the graph */
    for (unsigned band = 1; band < bands; band++) {
        double grown = edges[band] * growth;
        edges[band + 1] = grown > edges[band] + 1 ? grown : edges[band] + 1;
    }
    return edges[bands];
}

/* Cuts the steps from 1 to `reach` into bands: those of band b are edges[b] to edges[b + 1]. */
static void cut_bands(uint32_t reach, unsigned bands, double *edges)
{
    double low = 1, high = reach + 1.0;
    for (unsigned round = 0; round < 100; round++) {
        double middle = (low + high) / 2;
        *(lay_bands(middle, bands, edges) > reach + 1.0 ? &high : &low) = middle;
    }
    lay_bands(low, bands, edges);
    edges[bands] = reach + 1.0;
}

void ring_links_init(struct ring_links *links, const struct ring *ring, unsigned count)
{
    memset(links, 0, sizeof *links);
    links->count = count;
    for (unsigned backward = 0; backward < 2; backward++) {
        double edges[DEGREE_MOST / 2 + 1];
        unsigned bands = (count + !backward) / 2;
        cut_bands((ring->size - backward) / 2, bands, edges);
        for (unsigned band = 0; band < bands; band++) {
            uint32_t from = (uint32_t)edges[band], to = (uint32_t)edges[band + 1];
            links->start[2 * band + backward] = backward ? ring->size - (to - 1) : from;
            links->width[2 * band + backward] = to - from;
        }
    }
}

WIDEST_VECTORS static void draw_links(struct ring ring, const struct ring_links *restrict links,
                                      uint32_t id, uint32_t *restrict neighbours)
{
    uint32_t place = ring_place(&ring, id), to_end = ring.size - place;
    uint32_t key = (uint32_t)random_at(0, id);
    for (size_t first = 0; first < links->count; first += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t link = first + lane;
            uint32_t draw = (key ^ links->start[link]) * UINT32_C(0x9e3779b1);
            draw = (draw ^ draw >> 15) * UINT32_C(0x85ebca6b);
            uint32_t step =
                links->start[link] + (uint32_t)((uint64_t)draw * links->width[link] >> 32);
            neighbours[link] = ring_id(&ring, step < to_end ? place + step : step - to_end);
        }
    }
}

void ring_neighbours(const struct ring *ring, const struct ring_links *links, uint32_t id,
                     uint32_t *neighbours)
{
    draw_links(*ring, links, id, neighbours);
}
