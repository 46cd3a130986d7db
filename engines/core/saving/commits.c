#include "commits.h"

#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "fio-ai checkpoint"
#define VERSION 1

enum { LISTING_ATTEMPTS = 5 };

void commit_path(const struct checkpoint_store *store, const struct commit *commit,
                 const char *suffix, char path[PATH_MAX])
{
    *path = '\0';
    text_append(path, PATH_MAX,
                "%s/" COMMITS_FOLDER "/%06" PRIu64 "-%05" PRIu64 "-%05" PRIu64 ".%s", store->folder,
                commit->number, commit->first_rank, commit->end_rank - 1, suffix);
}

char *commit_text(const struct commit *commit)
{
    json_t *mark =
        json_pack("{s:s, s:i, s:o, s:I}", "format", FORMAT, "version", VERSION, "content_seed",
                  json_sprintf("%016" PRIx64, commit->seed), "base", (json_int_t)commit->base);
    char *text = json_dumps(mark, 0);
    json_decref(mark);
    return text;
}

bool commit_read(const struct checkpoint_store *store, struct commit *commit, struct fault *fault)
{
    char path[PATH_MAX];
    size_t bytes;
    commit_path(store, commit, "committed", path);
    char *text = storage_read_file(path, 4 * KIB, &bytes, fault);
    if (!text)
        return false;
    json_t *mark = json_loadb(text, bytes, 0, NULL);
    const char *format, *seed;
    int version;
    json_int_t base;
    bool sound = json_unpack(mark, "{s:s, s:i, s:s, s:I}", "format", &format, "version", &version,
                             "content_seed", &seed, "base", &base) == 0 &&
                 strcmp(format, FORMAT) == 0 && version == VERSION && base > 0 &&
                 (uint64_t)base <= commit->number;
    if (sound) {
        commit->seed = strtoull(seed, NULL, 16);
        commit->base = (uint64_t)base;
    }
    json_decref(mark);
    free(text);
    return sound ||
           fail_corrupt(fault, "%s is damaged: expected \"" FORMAT "\" version %d", path, VERSION);
}

bool commits_add(struct commits *commits, const struct commit *commit, struct fault *fault)
{
    if (commits->count == commits->room) {
        struct commit *grown = reallocarray(commits->all, 2 * commits->room + 8, sizeof *grown);
        if (!grown)
            return fail_memory(fault);
        commits->all = grown;
        commits->room = 2 * commits->room + 8;
    }
    commits->all[commits->count++] = *commit;
    return true;
}

void commits_release(struct commits *commits)
{
    free(commits->all);
    *commits = (struct commits){0};
}

static bool take_number(const char **name, char separator, uint64_t *number)
{
    size_t digits = strspn(*name, "0123456789");
    *number = strtoull(*name, NULL, 10);
    bool found = digits && digits <= 9 && (*name)[digits] == separator;
    *name += found ? digits + 1 : 0;
    return found;
}

static bool same_slice(const struct commit *one, const struct commit *other)
{
    return one->number == other->number && one->first_rank == other->first_rank &&
           one->end_rank == other->end_rank;
}

/* Names come in order, so a slice's marks follow each other. */
static bool note_mark(void *context, const struct storage_entry *entry, struct fault *fault)
{
    struct commits *commits = context;
    struct commit commit = {0};
    const char *name = entry->relative;
    if (!take_number(&name, '-', &commit.number) || !take_number(&name, '-', &commit.first_rank) ||
        !take_number(&name, '.', &commit.end_rank) || commit.end_rank++ < commit.first_rank)
        return true;
    commit.committed = strcmp(name, "committed") == 0;
    if (!commit.committed && strcmp(name, "begun") != 0)
        return true;
    if (!commits->count || !same_slice(&commit, &commits->all[commits->count - 1]))
        return commits_add(commits, &commit, fault);
    commits->all[commits->count - 1].committed |= commit.committed;
    return true;
}

static int by_number_and_rank(const void *one, const void *other)
{
    const struct commit *a = one, *b = other;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->first_rank > b->first_rank) - (a->first_rank < b->first_rank);
}

bool commits_list(const struct checkpoint_store *store, struct commits *commits,
                  struct fault *fault)
{
    char folder[PATH_MAX];
    if (!path_join(folder, store->folder, COMMITS_FOLDER, fault))
        return false;
    /* Another host may delete a mark between the listing of its name and the look at it. */
    for (unsigned attempt = 1; storage_exists(folder); attempt++) {
        struct fault cause = {0};
        commits->count = 0;
        if (storage_walk(folder, note_mark, commits, &cause))
            break;
        if (cause.error_number != ENOENT || attempt == LISTING_ATTEMPTS)
            return fail_io(fault, cause.error_number, "%s", cause.message);
    }
    if (commits->count)
        qsort(commits->all, commits->count, sizeof *commits->all, by_number_and_rank);
    return true;
}

/* The checkpoint's last slice that starts at or below the rank, if it is committed. */
static struct commit *last_from(const struct commits *commits, uint64_t number, uint64_t rank)
{
    struct commit key = {.number = number, .first_rank = rank};
    size_t low = 0, high = commits->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_number_and_rank(&commits->all[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct commit *found = low ? &commits->all[low - 1] : NULL;
    return found && found->number == number && found->committed ? found : NULL;
}

struct commit *commits_find(const struct commits *commits, uint64_t number, uint64_t rank)
{
    struct commit *found = last_from(commits, number, rank);
    return found && rank < found->end_rank ? found : NULL;
}

static bool has_some(const struct commits *commits, uint64_t number, uint64_t first_rank,
                     uint64_t end_rank)
{
    const struct commit *found = last_from(commits, number, end_rank - 1);
    return found && found->end_rank > first_rank;
}

/* Overlap is enough, so that the ranks may be dealt to hosts anew from one run to the next. */
static bool is_whole(const struct commits *commits, uint64_t number)
{
    for (const struct commit *slice = commits->all; slice < commits->all + commits->count;
         slice++) {
        if (!has_some(commits, number, slice->first_rank, slice->end_rank) ||
            (slice->number == number && !slice->committed))
            return false;
    }
    return true;
}

uint64_t commits_newest_whole(const struct commits *commits, uint64_t limit, uint64_t first_rank,
                              uint64_t end_rank)
{
    for (size_t index = commits->count; index-- > 0;) {
        uint64_t number = commits->all[index].number;
        if (number >= limit)
            continue;
        if (has_some(commits, number, first_rank, end_rank) && is_whole(commits, number))
            return number;
        limit = number;
    }
    return 0;
}
