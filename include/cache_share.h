/* The share of reads that the page cache served, estimated from OP_PROBE on some of them. */
#pragma once

#include "job.h"
#include "report.h"

/* Above this, a job that means to measure storage has measured memory. */
#define CACHE_SHARE_TOLERATED_PERCENT 5.0

/* Probe every so many of `reads`: enough for a good estimate, too few to cost anything. */
uint64_t cache_probe_stride(uint64_t reads);

/* In percent; NAN if unknown. */
double cache_share(const struct job *job, uint64_t probed_bytes, uint64_t cached_bytes);

/* Adds the metric and its row; and a reason, if the job meant to miss the cache and did not. */
void cache_share_report(struct report *report, double percent, bool cache_intended);
