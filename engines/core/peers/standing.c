#include "standing.h"

#include "numbers.h"

bool standing_agree(struct standing *agreed, const struct standing *hosts, size_t count)
{
    bool changed = false;
    for (unsigned kind = 0; kind < MEETINGS; kind++) {
        uint64_t lowest = NEVER, value = 0;
        for (size_t host = 0; host < count; host++) {
            lowest = smaller(lowest, hosts[host].counts[kind]);
            value = larger(value, hosts[host].values[kind]);
        }
        if (lowest <= agreed->counts[kind])
            continue;
        agreed->counts[kind] = lowest;
        agreed->values[kind] = value;
        changed = true;
    }
    return changed;
}

bool standing_is_ahead(const struct standing *one, const struct standing *other)
{
    for (unsigned kind = 0; kind < MEETINGS; kind++) {
        if (one->counts[kind] > other->counts[kind])
            return true;
    }
    return false;
}
