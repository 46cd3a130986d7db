#include "distance.h"

#include "lanes.h"

#include <string.h>

#define INLINED static inline __attribute__((always_inline))

INLINED float element_at(enum element element, const uint8_t *stored, size_t index)
{
    typedef float unaligned_float __attribute__((aligned(1), may_alias));
    return element == ELEMENT_FLOAT32 ? ((const unaligned_float *)stored)[index]
           : element == ELEMENT_UINT8 ? (float)stored[index]
                                      : (float)(int8_t)stored[index];
}

void elements_to_floats(enum element element, const uint8_t *stored, size_t count, float *floats)
{
    for (size_t index = 0; index < count; index++)
        floats[index] = element_at(element, stored, index);
}

INLINED float term(float one, float other, bool inner_product)
{
    return inner_product ? -one * other : (one - other) * (one - other);
}

INLINED float sum_terms(const float *query, const uint8_t *stored, enum element element,
                        size_t dimensions, bool inner_product)
{
    float sums[LANES] = {0}, sum = 0;
    size_t first = 0;
    for (; first + LANES <= dimensions; first += LANES) {
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] +=
                term(query[first + lane], element_at(element, stored, first + lane), inner_product);
    }
    for (; first < dimensions; first++)
        sum += term(query[first], element_at(element, stored, first), inner_product);
    for (size_t lane = 0; lane < LANES / 4; lane++)
        sum += (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]);
    return sum;
}

/* Constant arguments give each case a loop of its own. */
WIDEST_VECTORS static float measure(const float *query, const uint8_t *stored, enum element element,
                                    size_t dimensions, bool inner_product)
{
    if (inner_product)
        return element == ELEMENT_FLOAT32
                   ? sum_terms(query, stored, ELEMENT_FLOAT32, dimensions, true)
                   : sum_terms(query, stored, element, dimensions, true);
    if (element == ELEMENT_FLOAT32)
        return sum_terms(query, stored, ELEMENT_FLOAT32, dimensions, false);
    return element == ELEMENT_UINT8 ? sum_terms(query, stored, ELEMENT_UINT8, dimensions, false)
                                    : sum_terms(query, stored, ELEMENT_INT8, dimensions, false);
}

float distance_between(const float *query, const uint8_t *stored, enum element element,
                       size_t dimensions, bool inner_product)
{
    return measure(query, stored, element, dimensions, inner_product);
}

INLINED void add_terms(float value, const float *restrict centroids, bool inner_product,
                       float *restrict row)
{
    for (size_t centroid = 0; centroid < PQ_CENTROIDS; centroid++)
        row[centroid] += term(value, centroids[centroid], inner_product);
}

WIDEST_VECTORS static void fill_table(const struct codebook *book, const float *query,
                                      bool inner_product, float *table)
{
    for (size_t chunk = 0; chunk < book->chunks; chunk++, table += PQ_CENTROIDS) {
        memset(table, 0, PQ_CENTROIDS * sizeof *table);
        for (size_t at = book->bounds[chunk]; at < book->bounds[chunk + 1]; at++) {
            if (inner_product)
                add_terms(query[at], book->centroids + at * PQ_CENTROIDS, true, table);
            else
                add_terms(query[at], book->centroids + at * PQ_CENTROIDS, false, table);
        }
    }
}

void codebook_table(const struct codebook *book, const float *query, bool inner_product,
                    float *table)
{
    fill_table(book, query, inner_product, table);
}

void codebook_take(struct codebook *book, size_t first, size_t dimensions, const uint8_t *stored)
{
    for (size_t centroid = 0; centroid < PQ_CENTROIDS; centroid++) {
        for (size_t at = 0; at < dimensions; at++)
            book->centroids[(first + at) * PQ_CENTROIDS + centroid] =
                element_at(ELEMENT_FLOAT32, stored, centroid * dimensions + at);
    }
}
