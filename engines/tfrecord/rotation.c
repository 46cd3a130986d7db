/* Each side stores before it looks, so a lane either sees the others arrive or is seen waiting. */
#include "rotation.h"

#include "numbers.h"

static uint64_t whole_rounds(const struct rotation *rotation)
{
    uint64_t least = UINT64_MAX;
    for (uint64_t lane = 0; lane < rotation->lanes; lane++)
        least = smaller(least, atomic_load(&rotation->all[lane].rounds));
    return least;
}

void rotation_reach(const struct rotation *rotation, uint64_t rounds)
{
    uint64_t before = atomic_load(&rotation->own->rounds);
    if (rounds <= before)
        return;
    atomic_store(&rotation->own->rounds, rounds);
    uint64_t whole = whole_rounds(rotation);
    for (uint64_t lane = 0; before < whole && lane < rotation->lanes; lane++) {
        uint64_t awaited = atomic_load(&rotation->all[lane].awaited);
        if (before < awaited && awaited <= whole) {
            crew_announce(rotation->crew);
            return;
        }
    }
}

bool rotation_has_reached(const struct rotation *rotation, uint64_t rounds)
{
    if (atomic_load(&rotation->own->awaited) != rounds)
        atomic_store(&rotation->own->awaited, rounds);
    return whole_rounds(rotation) >= rounds;
}
