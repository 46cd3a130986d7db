#include "cache_share.h"

#include "numbers.h"

#include <math.h>

uint64_t cache_probe_stride(uint64_t reads)
{
    return larger(1, smaller(reads / 256, 64));
}

double cache_share(const struct job *job, uint64_t probed_bytes, uint64_t cached_bytes)
{
    if (job->hides_cache)
        return NAN;
    if (job->in_memory)
        return 100;
    if (job->fio.direct || job->objects)
        return 0;
    return 100 * quotient(cached_bytes, probed_bytes);
}

void cache_share_report(struct report *report, double percent, bool cache_intended)
{
    report_number(report->metrics, "cache_share_percent", percent);
    if (isnan(percent)) {
        report_line(report, "page cache", "share unknown");
        report_not_comparable(report, "the share of reads served from memory is unknown here");
        return;
    }
    report_line(report, "page cache", "served %.1f%% of the bytes", percent);
    if (!cache_intended && percent > CACHE_SHARE_TOLERATED_PERCENT)
        report_not_comparable(report, "%.0f%% of the bytes came from the client's memory", percent);
}
