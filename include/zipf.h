/* Draws from a Zipf distribution over any number of items, in constant time and memory. */
#pragma once

#include <stdint.h>

struct zipf {
    uint64_t count;
    double exponent;
    double least, most; /* of the integral that is inverted */
};

struct zipf zipf_of(uint64_t count, double exponent);

/* A rank below `count`, a function of the key. Rank r is drawn in proportion to (r + 1)^-exponent.
 */
uint64_t zipf_draw(const struct zipf *zipf, uint64_t key);
