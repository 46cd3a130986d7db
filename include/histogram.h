/* Durations in buckets 1/64 of their value wide. Histograms merge without loss. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 6,
    HISTOGRAM_OCTAVES = 39, /* up to 2^44 ns, nearly five hours */
    HISTOGRAM_BUCKETS = HISTOGRAM_OCTAVES << HISTOGRAM_STEP_BITS,
};

struct histogram {
    uint64_t count, sum, longest;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t duration);
void histogram_merge(struct histogram *into, const struct histogram *from);
uint64_t histogram_percentile(const struct histogram *histogram, double percent);

/* The duration in the middle of a bucket. */
uint64_t histogram_bucket_value(unsigned bucket);
