/* Distances to real vectors, whole or product-quantized (PQ). Lower is always nearer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum element { ELEMENT_FLOAT32, ELEMENT_UINT8, ELEMENT_INT8 };

static inline unsigned element_bytes(enum element element)
{
    return element == ELEMENT_FLOAT32 ? 4 : 1;
}

/* `stored` need not be aligned, here or below. */
void elements_to_floats(enum element element, const uint8_t *stored, size_t count, float *floats);

/* The squared Euclidean distance, or the inner product negated. */
float distance_between(const float *query, const uint8_t *stored, enum element element,
                       size_t dimensions, bool inner_product);

enum { PQ_CENTROIDS = 256, PQ_CHUNKS_MOST = 512 };

/* A code has a byte for each chunk of the dimensions, which names one of the chunk's centroids. */
struct codebook {
    unsigned chunks;
    uint32_t bounds[PQ_CHUNKS_MOST + 1];
    float *centroids; /* PQ_CENTROIDS for the first dimension, then for the second, ... */
};

/* Takes some dimensions of every centroid from stored floats, which hold a centroid a row. */
void codebook_take(struct codebook *book, size_t first, size_t dimensions, const uint8_t *stored);

/* Fills PQ_CENTROIDS distances per chunk. */
void codebook_table(const struct codebook *book, const float *query, bool inner_product,
                    float *table);

static inline float codebook_distance(const float *table, const uint8_t *code, size_t chunks)
{
    /* Four sums, so that the additions do not wait for each other. */
    float sums[4] = {0};
    for (; chunks >= 4; chunks -= 4, code += 4, table += 4 * PQ_CENTROIDS) {
        sums[0] += table[code[0]];
        sums[1] += table[PQ_CENTROIDS + code[1]];
        sums[2] += table[2 * PQ_CENTROIDS + code[2]];
        sums[3] += table[3 * PQ_CENTROIDS + code[3]];
    }
    for (; chunks; chunks--, code++, table += PQ_CENTROIDS)
        sums[0] += table[*code];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}
