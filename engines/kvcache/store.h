/*
 * The index of a store of cached pieces: bounded in bytes, evicting the least recently used. It
 * holds no pointers but into its own memory, and the caller does the locking and the I/O.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Entries are named by their place in the index, in which 0 is none. */
struct store_entry {
    uint64_t key, bytes;
    uint64_t serial; /* new for every file written */
    uint32_t older, newer;
    uint32_t next; /* in its bucket; once evicted or free, in that list */
    uint32_t holders;
    bool written;
};

struct store {
    uint64_t capacity;
    uint64_t used; /* never less than what the files take, whatever is in flight */
    uint64_t evictable, serials;
    uint32_t places, places_used, spare;
    uint32_t *buckets;
    struct store_entry *entries; /* the first heads the ring of those that nobody holds */
};

/* A piece's place in the store. Its file may be written once those of the victims are gone. */
struct store_lease {
    uint32_t entry, victims;
    uint64_t surplus; /* what the victims free beyond the piece's need */
};

/* `memory` is zeroed, and `places` exceeds the entries that can exist at once. */
size_t store_index_bytes(uint64_t places);
void store_init(struct store *store, uint64_t capacity, uint64_t places, void *memory);

uint32_t store_find(const struct store *store, uint64_t key);

/* A held entry is not evicted. Letting go of it makes it the most recently used. */
void store_hold(struct store *store, uint32_t entry);
void store_let_go(struct store *store, uint32_t entry);

/* Adds a held entry for a key that has none. False while held entries leave no room. */
bool store_reserve(struct store *store, uint64_t key, uint64_t bytes, struct store_lease *lease);

/* The file of the lease's first victim is gone. */
void store_drop_victim(struct store *store, struct store_lease *lease);
