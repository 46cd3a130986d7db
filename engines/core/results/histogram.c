#include "histogram.h"

#include "numbers.h"

#include <math.h>

enum { STEPS = 1 << HISTOGRAM_STEP_BITS };

static unsigned bucket_of(uint64_t duration)
{
    if (duration < STEPS)
        return (unsigned)duration;
    unsigned shift = 63 - (unsigned)__builtin_clzll(duration) - HISTOGRAM_STEP_BITS;
    return (unsigned)smaller((uint64_t)shift * STEPS + (duration >> shift), HISTOGRAM_BUCKETS - 1);
}

uint64_t histogram_bucket_value(unsigned bucket)
{
    if (bucket < STEPS)
        return bucket;
    unsigned shift = bucket / STEPS - 1;
    return ((uint64_t)(STEPS + bucket % STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

void histogram_add(struct histogram *histogram, uint64_t duration)
{
    histogram->count++;
    histogram->sum += duration;
    histogram->longest = larger(histogram->longest, duration);
    histogram->buckets[bucket_of(duration)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return;
    into->count += from->count;
    into->sum += from->sum;
    into->longest = larger(into->longest, from->longest);
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        into->buckets[bucket] += from->buckets[bucket];
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t rank = larger(1, (uint64_t)ceil((double)histogram->count * percent / 100));
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->buckets[bucket];
        if (seen >= rank)
            return smaller(histogram_bucket_value(bucket), histogram->longest);
    }
    return histogram->longest;
}
