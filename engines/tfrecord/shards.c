#include "shards.h"

#include "numbers.h"

#include <stdlib.h>

uint64_t shard_records(const struct shard_set *set, uint64_t number)
{
    if (set->counted)
        return set->counted[number].records;
    return smaller(set->records_per_shard, set->records - number * set->records_per_shard);
}

struct shard shard_locate(const struct shard_set *set, uint64_t number)
{
    const struct counted_shard *counted = set->counted ? &set->counted[number] : NULL;
    return (struct shard){shard_records(set, number),
                          counted ? counted->compression : set->compression,
                          counted && counted->partial};
}

const char *shard_path(const struct shard_set *set, uint64_t number, char *room)
{
    if (set->counted)
        return listing_path(&set->listing, set->counted[number].file);
    file_names_path(&set->names, set->dataset->folder, number, room);
    return room;
}

static uint64_t poorest_hand(const struct shard_set *set, uint64_t hands)
{
    if (set->records_each)
        return set->count / hands * set->records_each;
    uint64_t poorest = UINT64_MAX;
    for (uint64_t hand = 0; hand < hands && poorest; hand++) {
        uint64_t records = 0;
        for (uint64_t number = hand; number < set->count; number += hands)
            records += shard_records(set, number);
        poorest = smaller(poorest, records);
    }
    return poorest;
}

void shards_share_out(struct shard_set *set, uint64_t streams, uint64_t batch)
{
    uint64_t poorest = poorest_hand(set, streams);
    set->shared = streams > 1 && set->records && poorest < batch;
    set->usable_records = set->shared ? set->records : poorest * streams;
}

void shards_release(struct shard_set *set)
{
    listing_release(&set->listing);
    free(set->counted);
}
