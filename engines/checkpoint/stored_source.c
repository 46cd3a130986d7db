/* Shards that the suite wrote. Their headers follow from the sharding, and must match it. */
#include "numbers.h"
#include "source.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The stored ranks that one reader needs. */
struct suppliers {
    uint64_t reader; /* its rank among the readers' */
    uint32_t *ranks;
    size_t count;
};

struct stored_source {
    struct source source;
    const struct job *job;
    const struct checkpoint *checkpoint;
    const struct sharding *stored;
    struct commits commits;
    size_t reader_count;
    struct suppliers suppliers[];
};

struct search {
    const struct stored_source *source;
    uint64_t reader;
    bool unchanged_only; /* the rest comes from an incremental checkpoint */
    uint64_t data_at, bytes;
    struct spans *spans; /* or NULL, only to count */
};

static void match_pieces(void *context, const struct holding *stored)
{
    struct search *search = context;
    const struct sharding *sharding = search->source->stored;
    const struct piece *have = stored->pieces, *end = have + stored->count;
    if (search->unchanged_only && sharding_changes(sharding, have->tensor.block))
        return;
    struct holding wanted;
    sharding_hold(&search->source->checkpoint->readers, search->reader, have->state,
                  have->tensor.block, &wanted);
    for (const struct piece *want = wanted.pieces; want < wanted.pieces + wanted.count; want++) {
        while (have < end && have->index < want->index)
            have++;
        if (have == end || have->index != want->index ||
            (have->tensor.split == SPLIT_NONE &&
             have->tensor_rank != want->tensor_rank % sharding->tp))
            continue;
        struct span span = span_between(have, search->data_at + have->offset, want);
        search->bytes += span_bytes(&span);
        if (search->spans)
            spans_add(search->spans, span);
    }
}

static bool supplies(const struct stored_source *source, uint64_t rank, uint64_t reader)
{
    struct search search = {.source = source, .reader = reader};
    for (uint64_t file = 0; !search.bytes && file < sharding_files_per_rank(source->stored); file++)
        shard_walk(source->stored, &(struct state_shard){rank, file, false}, match_pieces, &search);
    return search.bytes;
}

static bool add_supplier(struct suppliers *suppliers, uint64_t rank, struct fault *fault)
{
    uint32_t *grown = reallocarray(suppliers->ranks, suppliers->count + 1, sizeof *grown);
    if (!grown)
        return fail_memory(fault);
    suppliers->ranks = grown;
    suppliers->ranks[suppliers->count++] = (uint32_t)rank;
    return true;
}

/* Half way round the committed ranks, which is on another host if there is one. */
static uint64_t opposite_rank(const struct stored_source *source, uint64_t rank)
{
    const struct commits *commits = &source->commits;
    uint64_t first = rank, end = rank, number = source->source.number;
    for (const struct commit *slice; first && (slice = commits_find(commits, number, first - 1));)
        first = slice->first_rank;
    for (const struct commit *slice; (slice = commits_find(commits, number, end));)
        end = slice->end_rank;
    return end == rank ? rank : first + (rank - first + (end - first) / 2) % (end - first);
}

static bool find_suppliers(struct stored_source *source, uint64_t rank, struct suppliers *suppliers,
                           struct fault *fault)
{
    const struct checkpoint *checkpoint = source->checkpoint;
    if (!checkpoint->reshards) {
        suppliers->reader = opposite_rank(source, rank);
        return add_supplier(suppliers, suppliers->reader, fault);
    }
    bool loads = checkpoint->mode == MODE_LOAD;
    suppliers->reader = loads ? rank % sharding_world(&checkpoint->readers) : rank;
    for (uint64_t stored = 0; stored < sharding_world(source->stored); stored++) {
        if (supplies(source, stored, suppliers->reader) && !add_supplier(suppliers, stored, fault))
            return false;
    }
    return true;
}

static bool read_commits(struct stored_source *source, uint64_t rank,
                         const struct suppliers *suppliers, struct fault *fault)
{
    const struct checkpoint_store *store = &source->checkpoint->saving.store;
    const struct sharding *stored = source->stored;
    for (size_t index = 0; index < suppliers->count; index++) {
        uint64_t needed = suppliers->ranks[index];
        struct commit *commit = commits_find(&source->commits, source->source.number, needed);
        if (!commit || needed >= sharding_world(stored) ||
            (stored->layout == LAYOUT_SHARED &&
             needed - stored->shared_first >= stored->shared_ranks))
            return fail_input(fault,
                              "rank %" PRIu64 " needs the shards of rank %" PRIu64 " of %" PRIu64
                              ", which %s %s",
                              rank, needed, sharding_world(stored),
                              source->checkpoint->saves ? "this job does not save in"
                                                        : "are not in the newest checkpoint of",
                              store->folder);
        if (!commit->base && !commit_read(store, commit, fault))
            return false;
    }
    return true;
}

static bool has_all(const struct commits *commits, uint64_t number, uint64_t first, uint64_t end)
{
    for (const struct commit *slice; first < end && (slice = commits_find(commits, number, first));)
        first = slice->end_rank;
    return first >= end;
}

static bool refuse_empty(const struct stored_source *source, struct fault *fault)
{
    const struct commits *commits = &source->commits;
    char unfinished[128] = "";
    for (size_t index = commits->count; !*unfinished && index-- > 0;) {
        const struct commit *slice = &commits->all[index];
        if (!slice->committed)
            text_append(unfinished, sizeof unfinished,
                        ": ranks %" PRIu64 " to %" PRIu64 " did not finish checkpoint %" PRIu64,
                        slice->first_rank, slice->end_rank - 1, slice->number);
    }
    return fail_input(fault, "%s holds no committed checkpoint%s",
                      source->checkpoint->saving.store.folder, unfinished);
}

static bool choose_checkpoint(struct stored_source *source, struct fault *fault)
{
    const struct job *job = source->job;
    const struct commits *commits = &source->commits;
    struct checkpoint_shared *shared = job->shared;
    if (!commits_list(&source->checkpoint->saving.store, &source->commits, fault))
        return false;
    uint64_t first = job->options.first_rank, end = first + job->options.accelerators;
    uint64_t newest = commits_newest_whole(commits, NEVER, 0, NEVER), number = newest;
    while (number && !source->checkpoint->reshards && !has_all(commits, number, first, end))
        number = commits_newest_whole(commits, number, 0, NEVER);
    crew_lock(job->crew);
    if (!shared->restored_number)
        shared->restored_number = number ? number : newest;
    source->source.number = shared->restored_number;
    crew_unlock(job->crew);
    return source->source.number || refuse_empty(source, fault);
}

static void name_file(const struct stored_source *source, const struct state_shard *shard,
                      uint64_t number, char path[PATH_MAX])
{
    char name[SHARD_NAME_ROOM];
    shard_name(source->stored, shard, name);
    *path = '\0';
    if (source->stored->published)
        text_append(path, PATH_MAX, "%s/%s", source->checkpoint->published.folder, name);
    else
        store_path(&source->checkpoint->saving.store, number, name, path);
}

/* Each file of each supplier is tried twice: in the base, and in an incremental checkpoint. */
static bool find(struct source *base, uint64_t rank, uint64_t *cursor, struct visit *visit,
                 struct fault *fault)
{
    struct stored_source *source = (struct stored_source *)base;
    const struct job *job = source->job;
    const struct checkpoint_store *store = &source->checkpoint->saving.store;
    const struct suppliers *suppliers =
        &source->suppliers[(rank - job->options.first_rank) / job->clones];
    uint64_t files = sharding_files_per_rank(source->stored);
    *visit->path = '\0';
    while (!*visit->path && *cursor < 2 * files * suppliers->count) {
        uint64_t at = (*cursor)++;
        struct state_shard shard = {suppliers->ranks[at / 2 / files], at / 2 % files, at % 2};
        const struct commit *commit = commits_find(&source->commits, base->number, shard.rank);
        bool incremental = commit->base != commit->number;
        struct search search = {source, suppliers->reader, incremental && !shard.incremental, 0, 0,
                                NULL};
        if (incremental || !shard.incremental)
            shard_walk(source->stored, &shard, match_pieces, &search);
        if (!search.bytes)
            continue;
        uint64_t number = shard.incremental ? commit->number : commit->base;
        if (!shard_render(source->stored, &shard, number, &visit->image, fault))
            return false;
        search.data_at = visit->image.data_at;
        search.spans = &visit->spans;
        visit->partial =
            shard_walk(source->stored, &shard, match_pieces, &search) > visit->spans.bytes;
        visit->content =
            (struct content){commit->seed, store->compress_percent, store->dedupe_percent};
        name_file(source, &shard, number, visit->path);
    }
    return true;
}

static bool take_header(struct source *source, uint64_t rank, struct visit *visit,
                        const uint8_t *header, struct fault *fault)
{
    (void)source;
    (void)rank;
    const struct shard_image *image = &visit->image;
    if (memcmp(header, image->header, image->header_bytes) == 0)
        return true;
    uint64_t same = 0;
    while (header[same] == (uint8_t)image->header[same])
        same++;
    return fail_corrupt(fault, "%s has a damaged header: byte %" PRIu64 " is not what was saved",
                        visit->path, image->header_at + same);
}

static void destroy(struct source *base)
{
    struct stored_source *source = (struct stored_source *)base;
    for (size_t index = 0; index < source->reader_count; index++)
        free(source->suppliers[index].ranks);
    commits_release(&source->commits);
    free(source);
}

static bool find_commits(struct stored_source *source, struct fault *fault)
{
    const struct job_options *options = &source->job->options;
    const struct checkpoint *checkpoint = source->checkpoint;
    if (source->stored->published)
        return commits_add(&source->commits,
                           &(struct commit){0, 0, 1, true, checkpoint->published.content.seed, 0},
                           fault);
    if (!checkpoint->saves)
        return choose_checkpoint(source, fault);
    /* Stands for the saves to come. */
    source->source.number = 1;
    uint64_t end = options->first_rank + options->accelerators;
    return commits_add(&source->commits, &(struct commit){1, options->first_rank, end, true, 0, 1},
                       fault);
}

struct source *stored_source_create(const struct job *job, unsigned clone, struct fault *fault)
{
    const struct checkpoint *checkpoint = job->workload;
    size_t readers = divide_up(job->options.accelerators - clone, job->clones);
    struct stored_source *source = calloc(1, sizeof *source + readers * sizeof(struct suppliers));
    if (!source) {
        fail_memory(fault);
        return NULL;
    }
    *source = (struct stored_source){{find, take_header, destroy, 0}, job, checkpoint,
                                     &checkpoint->saving.sharding,    {0}, readers};
    bool ready = find_commits(source, fault);
    for (size_t index = 0; ready && index < readers; index++) {
        uint64_t rank = job->options.first_rank + clone + index * job->clones;
        ready = find_suppliers(source, rank, &source->suppliers[index], fault) &&
                (source->stored->published ||
                 read_commits(source, rank, &source->suppliers[index], fault));
    }
    if (ready)
        return &source->source;
    destroy(&source->source);
    return NULL;
}

void stored_source_follow(struct source *source, const struct commit *commit)
{
    ((struct stored_source *)source)->commits.all[0] = *commit;
    source->number = commit->number;
}
