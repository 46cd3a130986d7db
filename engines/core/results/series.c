#include "series.h"

#include "numbers.h"

#define FIRST_INTERVAL (125 * MILLISECOND)

static void double_intervals(struct series *series)
{
    for (unsigned at = 0; at < SERIES_INTERVALS; at++)
        series->amounts[at] =
            at < SERIES_INTERVALS / 2 ? series->amounts[2 * at] + series->amounts[2 * at + 1] : 0;
    series->doublings++;
}

uint64_t series_cover(struct series *series, uint64_t time)
{
    while (time >> series->doublings >= FIRST_INTERVAL * SERIES_INTERVALS)
        double_intervals(series);
    return FIRST_INTERVAL << series->doublings;
}

void series_add(struct series *series, uint64_t time, uint64_t amount)
{
    series_cover(series, time);
    series->amounts[(time >> series->doublings) / FIRST_INTERVAL] += amount;
}

void series_add_span(struct series *series, uint64_t from, uint64_t to)
{
    uint64_t interval = series_cover(series, to);
    while (from < to) {
        uint64_t end = smaller(to, align_down(from, interval) + interval);
        series->amounts[from / interval] += end - from;
        from = end;
    }
}

void series_merge(struct series *into, const struct series *from)
{
    while (into->doublings < from->doublings)
        double_intervals(into);
    for (unsigned at = 0; at < SERIES_INTERVALS; at++)
        into->amounts[at >> smaller(31, into->doublings - from->doublings)] += from->amounts[at];
}
