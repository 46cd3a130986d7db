/* An amount over time, in fixed memory: when the run outgrows it, its intervals double. */
#pragma once

#include <stdint.h>

enum { SERIES_INTERVALS = 240 };

/* All zero is empty. */
struct series {
    unsigned doublings;
    uint64_t amounts[SERIES_INTERVALS];
};

/* Times count from the start of the measurement. */
void series_add(struct series *series, uint64_t time, uint64_t amount);

/* Adds each nanosecond from `from` to `to` to its own interval. */
void series_add_span(struct series *series, uint64_t from, uint64_t to);

void series_merge(struct series *into, const struct series *from);

/* Widens the intervals until they reach `time`, and returns their length. */
uint64_t series_cover(struct series *series, uint64_t time);
