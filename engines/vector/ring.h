/*
 * The hidden space of a generated index. Every vector has its own place on a ring, computed from
 * its id, and distance around the ring stands in for distance between vectors. Neighbours on the
 * ring have unrelated ids, so they lie far apart on storage, as real neighbours do.
 */
#pragma once

#include "lanes.h"

#include <stdint.h>

/* The sum of two places must fit in 33 bits, and an id in DiskANN's 32. */
#define RING_MOST UINT32_MAX

/* With fewer links the scales lie so far apart that a search crawls. The most is DiskANN's. */
enum { DEGREE_LEAST = 16, DEGREE_MOST = 512 };

/* Multiplication modulo the ring's size, with the quotient worked out beforehand (Shoup). */
struct ring_factor {
    uint32_t value, quotient;
};

struct ring {
    uint32_t size;
    struct ring_factor to_place, to_id;
};

/* `size` is 2 or more. */
struct ring ring_of(uint32_t size);

static inline uint32_t ring_multiply(uint32_t value, struct ring_factor factor, uint32_t size)
{
    uint32_t quotient = (uint32_t)((uint64_t)value * factor.quotient >> 32);
    uint64_t rest = (uint64_t)value * factor.value - (uint64_t)quotient * size;
    uint32_t low = (uint32_t)rest, high = (uint32_t)(rest >> 32);
    return (high | (low >= size)) ? low - size : low;
}

static inline uint32_t ring_place(const struct ring *ring, uint32_t id)
{
    return ring_multiply(id, ring->to_place, ring->size);
}

static inline uint32_t ring_id(const struct ring *ring, uint32_t place)
{
    return ring_multiply(place, ring->to_id, ring->size);
}

/* Each below 2^31. Both arrays have room for `count` rounded up to LANES. */
void ring_distances(const struct ring *ring, uint32_t place, const uint32_t *ids, unsigned count,
                    uint32_t *distances);

/*
 * Links at every scale. Each has its own band of steps forward around the ring, and the bands
 * widen geometrically in both directions, so a node's neighbours are distinct, include the nodes
 * beside it, and bring a search closer by a like factor wherever it is.
 */
struct ring_links {
    unsigned count;
    uint32_t start[DEGREE_MOST], width[DEGREE_MOST];
};

/* The ring has more places than `count`, which is at most DEGREE_MOST. */
void ring_links_init(struct ring_links *links, const struct ring *ring, unsigned count);

/* `neighbours` has room for DEGREE_MOST. */
void ring_neighbours(const struct ring *ring, const struct ring_links *links, uint32_t id,
                     uint32_t *neighbours);
