#include "unit.h"

#include "kvcache/store.h"
#include "random.h"

#include <stdlib.h>

enum { CAPACITY = 100, SMALLEST = 5, LARGEST = 30, WORKERS = 3, KEYS = 40 };
enum { PLACES = CAPACITY / SMALLEST + WORKERS + 1 };

/* The obvious model: a table of keys with the time of their last use. */
struct trial {
    struct store store;
    struct {
        uint64_t bytes, used_at, holders;
    } keys[KEYS];
    struct store_lease leases[WORKERS];
    uint64_t unwritten[WORKERS];
    uint64_t clock, on_disk, evictions;
};

static uint64_t oldest_unheld(const struct trial *trial)
{
    uint64_t oldest = KEYS;
    for (uint64_t key = 0; key < KEYS; key++) {
        if (trial->keys[key].bytes && !trial->keys[key].holders &&
            (oldest == KEYS || trial->keys[key].used_at < trial->keys[oldest].used_at))
            oldest = key;
    }
    return oldest;
}

static void begin(struct trial *trial, unsigned worker, uint64_t key, uint64_t bytes)
{
    struct store *store = &trial->store;
    struct store_lease *lease = &trial->leases[worker];
    if (trial->keys[key].bytes) {
        *lease = (struct store_lease){.entry = store_find(store, key)};
        store_hold(store, lease->entry);
    } else if (store_reserve(store, key, bytes, lease)) {
        for (uint32_t victim = lease->victims; victim; victim = store->entries[victim].next)
            trial->keys[oldest_unheld(trial)].bytes = 0;
        trial->keys[key].bytes = trial->unwritten[worker] = bytes;
    } else {
        return;
    }
    trial->keys[key].holders++;
}

/* One operation of the worker's task. */
static void go_on(struct trial *trial, unsigned worker)
{
    struct store *store = &trial->store;
    struct store_lease *lease = &trial->leases[worker];
    if (lease->victims) {
        trial->on_disk -= store->entries[lease->victims].bytes;
        trial->evictions++;
        store_drop_victim(store, lease);
        return;
    }
    uint64_t key = store->entries[lease->entry].key;
    trial->on_disk += trial->unwritten[worker];
    trial->unwritten[worker] = 0;
    trial->keys[key].holders--;
    trial->keys[key].used_at = ++trial->clock;
    store_let_go(store, lease->entry);
    lease->entry = 0;
}

TEST(evicts_as_the_model_does_and_never_overfills)
{
    void *memory = calloc(1, store_index_bytes(PLACES));
    struct trial trial = {0};
    store_init(&trial.store, CAPACITY, PLACES, memory);
    for (uint64_t step = 0; step < 200000; step++) {
        unsigned worker = random_at(1, step) % WORKERS;
        /* Stretches of the smallest pieces fill the index. */
        uint64_t spread = step / 1000 % 2 ? LARGEST - SMALLEST : 1;
        if (trial.leases[worker].entry)
            go_on(&trial, worker);
        else
            begin(&trial, worker, random_at(2, step) % KEYS,
                  SMALLEST + random_at(3, step) % spread);
        assert_in_range(trial.store.used, trial.on_disk, CAPACITY);
        assert_in_range(trial.store.places_used, 0, PLACES - 1);
        for (uint64_t key = 0; key < KEYS; key++)
            assert_int_equal(store_find(&trial.store, key) != 0, trial.keys[key].bytes != 0);
    }
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        while (trial.leases[worker].entry)
            go_on(&trial, worker);
    }
    assert_int_equal(trial.store.used, trial.on_disk);
    assert_true(trial.evictions > 10000);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evicts_as_the_model_does_and_never_overfills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
