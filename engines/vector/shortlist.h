/*
 * The best few of many, in order. An entry is one word: a distance of 31 bits, an item of 32, and
 * a mark that does not affect the order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SHORTLIST_MARK UINT64_C(1)

struct shortlist {
    uint64_t *entries;
    uint64_t *labels; /* optional: one for each entry, which moves with it */
    unsigned count, room;
};

bool shortlist_init(struct shortlist *list, unsigned room, bool labelled);
void shortlist_release(struct shortlist *list);

static inline uint64_t shortlist_entry(uint32_t distance, uint32_t item)
{
    return (uint64_t)distance << 33 | (uint64_t)item << 1;
}

static inline uint32_t shortlist_item(uint64_t entry)
{
    return (uint32_t)(entry >> 1);
}

static inline uint32_t shortlist_entry_distance(uint64_t entry)
{
    return (uint32_t)(entry >> 33);
}

/* Only an entry below this can get in. */
static inline uint64_t shortlist_bar(const struct shortlist *list)
{
    return list->count < list->room ? UINT64_MAX : list->entries[list->room - 1] & ~SHORTLIST_MARK;
}

/* Where an unmarked entry went, or `room` if it is not good enough or is there already. */
unsigned shortlist_offer(struct shortlist *list, uint64_t entry, uint64_t label);

/* A score of either sign as a distance in the same order, less its last bit. */
static inline uint32_t shortlist_distance(float score)
{
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    return (bits >> 31 ? ~bits : bits | UINT32_C(1) << 31) >> 1;
}
