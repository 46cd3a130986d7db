#include "random.h"

#include "numbers.h"

#include <math.h>

uint64_t hash_text(uint64_t key, const char *text)
{
    for (; *text; text++)
        key = random_at(key, (unsigned char)*text);
    return scramble(key);
}

/* A Feistel network over the next power of four, repeated until it lands below the count. */
uint64_t permute(uint64_t key, uint64_t count, uint64_t position)
{
    enum { ROUNDS = 6, NARROWEST_HALF = 3 }; /* narrower halves favour some orders */
    unsigned half = NARROWEST_HALF;
    while (half < 32 && UINT64_C(1) << (2 * half) < count)
        half++;
    uint64_t mask = (UINT64_C(1) << half) - 1;
    key = scramble(key);
    do {
        uint64_t left = position >> half, right = position & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = left ^ (scramble(key + (round << 32 | right)) & mask);
            left = right;
            right = mixed;
        }
        position = left << half | right;
    } while (position >= count);
    return position;
}

/*
 * A size is the mean times eight factors, each uniform within `width` of 1: close to log-normal.
 * Unlike exp and log, the operations used round the same way in every C library.
 */
enum { FACTORS = 8 };

struct size_spread size_spread_of(uint64_t mean, uint64_t stdev)
{
    double relative = ratio((double)stdev, (double)mean);
    double factor_variance = sqrt(sqrt(sqrt(1 + relative * relative))) - 1;
    return (struct size_spread){mean, sqrt(3 * factor_variance)};
}

uint64_t size_spread_draw(const struct size_spread *spread, uint64_t key, uint64_t index)
{
    if (spread->width == 0)
        return spread->mean;
    double size = (double)spread->mean;
    for (uint64_t factor = 0; factor < FACTORS; factor++) {
        double fraction = random_fraction(random_at(key, index * FACTORS + factor));
        size *= 1 + spread->width * (2 * fraction - 1);
    }
    return larger(1, (uint64_t)llround(size));
}

uint64_t size_spread_largest(const struct size_spread *spread)
{
    return (uint64_t)ceil((double)spread->mean * pow(1 + spread->width, FACTORS));
}
