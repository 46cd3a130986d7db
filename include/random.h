/*
 * Randomness without state: every value is a function of a key and an index, so that any host can
 * compute any part alone. Stored datasets depend on these functions bit for bit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A bijection in which every input bit affects every output bit. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* The index-th value under a key. Also derives keys from keys. */
static inline uint64_t random_at(uint64_t key, uint64_t index)
{
    return scramble(scramble(key) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Maps a random value to [0, 1). */
static inline double random_fraction(uint64_t value)
{
    return (double)(value >> 11) * 0x1p-53;
}

uint64_t hash_text(uint64_t key, const char *text);

/* Where `position` lands in the keyed permutation of 0 .. count - 1. */
uint64_t permute(uint64_t key, uint64_t count, uint64_t position);

/* Positive, right-skewed sizes with exactly this mean and standard deviation. */
struct size_spread {
    uint64_t mean;
    double width;
};

#define SIZE_SPREAD_WIDEST 2 /* the largest standard deviation, in means */

struct size_spread size_spread_of(uint64_t mean, uint64_t stdev);
uint64_t size_spread_draw(const struct size_spread *spread, uint64_t key, uint64_t index);
uint64_t size_spread_largest(const struct size_spread *spread);
