#include "interleave.h"

#include "numbers.h"

#include <stdlib.h>

bool interleave_init(struct interleave *interleave, uint64_t lanes, uint64_t lane)
{
    uint64_t *both = calloc(2 * lanes, sizeof *both);
    *interleave = (struct interleave){
        .lanes = lanes, .lane = lane, .totals = both, .dealt = both ? both + lanes : NULL};
    return both;
}

void interleave_release(struct interleave *interleave)
{
    free(interleave->totals);
}

static uint64_t shard_at(const struct interleave *interleave, uint64_t place)
{
    if (interleave->order)
        place = permute(interleave->order, interleave->count, place);
    return interleave->first + place * interleave->stride;
}

/* Gives a shard to the lane that runs out first, and returns that lane. */
static uint64_t deal(const struct interleave *interleave, uint64_t *records, uint64_t shard)
{
    uint64_t emptiest = 0;
    for (uint64_t lane = 1; lane < interleave->lanes; lane++) {
        if (records[lane] < records[emptiest])
            emptiest = lane;
    }
    records[emptiest] += shard_records(interleave->set, shard);
    return emptiest;
}

/* Of the numbers below `count`, those that leave this remainder. */
static uint64_t every_nth(uint64_t count, uint64_t stride, uint64_t remainder)
{
    return (count + stride - 1 - remainder) / stride;
}

void interleave_begin(struct interleave *interleave, const struct shard_set *set, uint64_t streams,
                      uint64_t stream, uint64_t order)
{
    uint64_t lanes = interleave->lanes;
    interleave->set = set;
    interleave->stride = set->shared ? 1 : streams;
    interleave->first = set->shared ? 0 : order ? permute(order, streams, stream) : stream;
    interleave->count = every_nth(set->count, interleave->stride, interleave->first);
    interleave->order = order ? random_at(order, interleave->first) | 1 : 0;
    interleave->next = set->records_each ? interleave->lane : 0;
    for (uint64_t lane = 0; lane < lanes; lane++) {
        interleave->totals[lane] = every_nth(interleave->count, lanes, lane) * set->records_each;
        interleave->dealt[lane] = 0;
    }
    for (uint64_t place = 0; !set->records_each && place < interleave->count; place++)
        deal(interleave, interleave->totals, shard_at(interleave, place));
    interleave->full_rounds = UINT64_MAX;
    for (uint64_t lane = 0; lane < lanes; lane++)
        interleave->full_rounds = smaller(interleave->full_rounds, interleave->totals[lane]);
}

/* Where one of this lane's records comes in the stream. */
static uint64_t position_of(const struct interleave *interleave, uint64_t record)
{
    uint64_t position = 0;
    for (uint64_t lane = 0; lane < interleave->lanes; lane++)
        position += smaller(interleave->totals[lane], record + (lane < interleave->lane));
    return position;
}

uint64_t interleave_share(const struct interleave *interleave, uint64_t records)
{
    if (records <= interleave->full_rounds * interleave->lanes)
        return every_nth(records, interleave->lanes, interleave->lane);
    uint64_t least = interleave->full_rounds, most = interleave->totals[interleave->lane];
    while (least < most) {
        uint64_t middle = least + (most - least) / 2;
        if (position_of(interleave, middle) < records)
            least = middle + 1;
        else
            most = middle;
    }
    return least;
}

uint64_t interleave_next_shard(struct interleave *interleave)
{
    bool even = interleave->set->records_each;
    for (;;) {
        uint64_t shard = shard_at(interleave, interleave->next);
        interleave->next += even ? interleave->lanes : 1;
        if (even || deal(interleave, interleave->dealt, shard) == interleave->lane)
            return shard;
    }
}
