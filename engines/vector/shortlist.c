#include "shortlist.h"

#include <stdlib.h>
#include <string.h>

bool shortlist_init(struct shortlist *list, unsigned room, bool labelled)
{
    *list = (struct shortlist){.entries = calloc(room, sizeof(uint64_t)), .room = room};
    return list->entries && (!labelled || (list->labels = calloc(room, sizeof(uint64_t))));
}

void shortlist_release(struct shortlist *list)
{
    free(list->entries);
    free(list->labels);
}

/* Without branches, since each comparison is a coin toss. */
static unsigned count_below(const struct shortlist *list, uint64_t entry)
{
    unsigned first = 0;
    for (unsigned left = list->count; left > 1; left -= left / 2)
        first += list->entries[first + left / 2 - 1] < entry ? left / 2 : 0;
    return first + (list->count && list->entries[first] < entry);
}

unsigned shortlist_offer(struct shortlist *list, uint64_t entry, uint64_t label)
{
    if (entry >= shortlist_bar(list))
        return list->room;
    unsigned at = count_below(list, entry);
    if (at < list->count && (list->entries[at] & ~SHORTLIST_MARK) == entry)
        return list->room;
    list->count += list->count < list->room;
    size_t moved_bytes = (list->count - 1 - at) * sizeof(uint64_t);
    memmove(list->entries + at + 1, list->entries + at, moved_bytes);
    list->entries[at] = entry;
    if (list->labels) {
        memmove(list->labels + at + 1, list->labels + at, moved_bytes);
        list->labels[at] = label;
    }
    return at;
}
