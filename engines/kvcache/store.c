#include "store.h"

#include "numbers.h"

size_t store_index_bytes(uint64_t places)
{
    return places * (sizeof(struct store_entry) + sizeof(uint32_t));
}

void store_init(struct store *store, uint64_t capacity, uint64_t places, void *memory)
{
    struct store_entry *entries = memory;
    *store = (struct store){
        .capacity = capacity,
        .places = (uint32_t)places,
        .buckets = (uint32_t *)(entries + places),
        .entries = entries,
    };
}

/* Keys are hashes already. */
static uint32_t *link_to(const struct store *store, uint64_t key)
{
    uint32_t *link = &store->buckets[key % store->places];
    while (*link && store->entries[*link].key != key)
        link = &store->entries[*link].next;
    return link;
}

uint32_t store_find(const struct store *store, uint64_t key)
{
    return *link_to(store, key);
}

void store_hold(struct store *store, uint32_t entry)
{
    struct store_entry *held = &store->entries[entry];
    if (held->holders++)
        return;
    store->entries[held->older].newer = held->newer;
    store->entries[held->newer].older = held->older;
    store->evictable -= held->bytes;
}

void store_let_go(struct store *store, uint32_t entry)
{
    struct store_entry *held = &store->entries[entry], *ring = store->entries;
    if (--held->holders)
        return;
    held->older = ring->older;
    held->newer = 0;
    store->entries[ring->older].newer = entry;
    ring->older = entry;
    store->evictable += held->bytes;
}

static uint64_t evict_oldest(struct store *store, struct store_lease *lease)
{
    uint32_t oldest = store->entries[0].newer;
    struct store_entry *victim = &store->entries[oldest];
    store_hold(store, oldest);
    *link_to(store, victim->key) = victim->next;
    victim->next = lease->victims;
    lease->victims = oldest;
    return victim->bytes;
}

bool store_reserve(struct store *store, uint64_t key, uint64_t bytes, struct store_lease *lease)
{
    uint64_t room = store->capacity - store->used, freed = 0;
    if (room + store->evictable < bytes)
        return false;
    *lease = (struct store_lease){.entry = store->spare ? store->spare : ++store->places_used};
    store->spare = store->entries[lease->entry].next;
    while (room + freed < bytes)
        freed += evict_oldest(store, lease);
    lease->surplus = freed - smaller(freed, bytes);
    store->used += bytes - smaller(freed, bytes);
    store->entries[lease->entry] =
        (struct store_entry){.key = key, .bytes = bytes, .serial = store->serials++, .holders = 1};
    *link_to(store, key) = lease->entry;
    return true;
}

void store_drop_victim(struct store *store, struct store_lease *lease)
{
    uint32_t victim = lease->victims;
    lease->victims = store->entries[victim].next;
    store->entries[victim].next = store->spare;
    store->spare = victim;
    if (!lease->victims)
        store->used -= lease->surplus;
}
