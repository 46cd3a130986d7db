/*
 * A scan of the probed lists. Several are read at once, each from front to back. A list's ids come
 * after its codes, so a user's best entries are first known by number, and get their ids later.
 */
#include "ivf.h"

#include "little_endian.h"
#include "numbers.h"

#include <inttypes.h>
#include <stdlib.h>

struct scan {
    uint32_t list;
    uint64_t first;        /* the number of its first entry among all that the search scans */
    uint64_t coded, named; /* entries whose code, and whose id, have been read */
    uint64_t reads;
};

struct ivf_search {
    struct search search;
    const struct ivf *ivf;
    const struct job *job;
    const uint32_t *probed;
    uint64_t next_probe, entries, reads;
    struct scan *scans;
    unsigned *ready; /* a stack of scans that want a read */
    unsigned ready_count, working;
    uint32_t place, *drawn;          /* in generated lists */
    float *query, *residual, *table; /* in a user's */
};

static bool take_list(struct ivf_search *probe, struct scan *scan)
{
    while (probe->next_probe < probe->ivf->index.options.probes) {
        uint32_t list = probe->probed[probe->next_probe++];
        *scan = (struct scan){.list = list, .first = probe->entries};
        probe->entries += probe->ivf->lists[list].size;
        if (probe->entries > scan->first)
            return true;
    }
    return false;
}

static void begin(struct search *search, uint64_t subject)
{
    struct ivf_search *probe = (struct ivf_search *)search;
    const struct ivf *ivf = probe->ivf;
    if (probe->query) {
        queries_vector(ivf->index.queries, subject, probe->query);
        probe->probed = ivf->user.probed + subject * ivf->index.options.probes;
    } else {
        probe->place = ring_place(&ivf->ring, (uint32_t)subject);
        ivf_generated_probes(ivf, probe->place, probe->drawn);
        probe->probed = probe->drawn;
    }
    search->hops = probe->next_probe = probe->entries = probe->reads = 0;
    search->found.count = probe->working = 0;
    while (probe->working < ivf->index.width && take_list(probe, &probe->scans[probe->working]))
        probe->ready[probe->ready_count++] = probe->working++;
    search->done = !probe->working;
}

static uint64_t code_offset(const struct ivf *ivf, const struct ivf_list *list, uint64_t entry)
{
    return list->offset + entry * ivf->index.options.code_bytes;
}

static bool plan(struct search *search, struct op *op)
{
    struct ivf_search *probe = (struct ivf_search *)search;
    if (!probe->ready_count)
        return false;
    const struct ivf *ivf = probe->ivf;
    op->tag = probe->ready[--probe->ready_count];
    struct scan *scan = &probe->scans[op->tag];
    const struct ivf_list *list = &ivf->lists[scan->list];
    bool coding = scan->coded != list->size, has_gap = list->capacity != list->size;
    uint64_t from =
        coding ? code_offset(ivf, list, scan->coded) : ivf_id_offset(ivf, list, scan->named);
    uint64_t to = coding && has_gap ? code_offset(ivf, list, list->size)
                                    : ivf_id_offset(ivf, list, list->size);
    op_read_range(op, from, to, probe->job->alignment, job_request_bytes(probe->job, PIECE_BYTES));
    /* The fewest rounds of reads there could be, so that it does not depend on their timing. */
    uint64_t rounds = divide_up(++probe->reads, ivf->index.width);
    search->hops = larger(search->hops, larger(rounds, ++scan->reads));
    return true;
}

/* Returns what is to be added to every distance in the table. */
static float fill_table(struct ivf_search *probe, uint32_t list)
{
    const struct ivf_codes *user = &probe->ivf->user;
    size_t dimensions = probe->ivf->index.options.dimensions;
    const uint8_t *centroid = user->centroids + list * dimensions * sizeof(float);
    bool shifts = user->by_residual && !user->inner_product;
    if (shifts) {
        elements_to_floats(ELEMENT_FLOAT32, centroid, dimensions, probe->residual);
        for (size_t at = 0; at < dimensions; at++)
            probe->residual[at] = probe->query[at] - probe->residual[at];
    }
    codebook_table(&user->book, shifts ? probe->residual : probe->query, user->inner_product,
                   probe->table);
    return user->by_residual && user->inner_product
               ? distance_between(probe->query, centroid, ELEMENT_FLOAT32, dimensions, true)
               : 0;
}

static void score_codes(struct ivf_search *probe, const struct scan *scan, const uint8_t *code,
                        uint64_t count)
{
    const struct index_options *options = &probe->ivf->index.options;
    const struct ivf_codes *user = &probe->ivf->user;
    struct shortlist *found = &probe->search.found;
    float base = user->book.chunks ? fill_table(probe, scan->list) : 0;
    for (uint64_t at = 0; at < count; at++, code += options->code_bytes) {
        float score = user->book.chunks
                          ? base + codebook_distance(probe->table, code, user->book.chunks)
                          : distance_between(probe->query, code, ELEMENT_FLOAT32,
                                             options->dimensions, user->inner_product);
        uint64_t entry =
            shortlist_entry(shortlist_distance(score), (uint32_t)(scan->first + scan->coded + at));
        if (entry < shortlist_bar(found))
            shortlist_offer(found, entry, 0);
    }
}

static void name_found(struct shortlist *found, uint64_t first, const uint8_t *ids, uint64_t count)
{
    for (unsigned rank = 0; rank < found->count; rank++) {
        uint64_t at = shortlist_item(found->entries[rank]) - first;
        if (at < count)
            found->labels[rank] = load_little(ids + at * ID_BYTES, ID_BYTES);
    }
}

static bool score_ids(struct ivf_search *probe, const struct scan *scan, const uint8_t *stored,
                      uint64_t count, struct fault *fault)
{
    enum { BATCH = 16 * LANES };
    const struct ivf *ivf = probe->ivf;
    struct shortlist *found = &probe->search.found;
    uint32_t ids[BATCH] = {0}, distances[BATCH];
    for (uint64_t first = 0; first < count; first += BATCH) {
        unsigned batch = (unsigned)smaller(BATCH, count - first);
        for (unsigned at = 0; at < batch; at++) {
            uint64_t id;
            memcpy(&id, stored + (first + at) * ID_BYTES, sizeof id);
            if (id >= ivf->ring.size)
                return fail_corrupt(fault,
                                    "%s: list %" PRIu32 " has the id %" PRIu64
                                    ", and there are only %" PRIu32 " vectors",
                                    ivf->index.file.path, scan->list, id, ivf->ring.size);
            ids[at] = (uint32_t)id;
        }
        ring_distances(&ivf->ring, probe->place, ids, batch, distances);
        uint32_t bar = shortlist_entry_distance(shortlist_bar(found));
        for (unsigned at = 0; at < batch; at++) {
            if (distances[at] <= bar)
                shortlist_offer(found, shortlist_entry(distances[at], ids[at]), ids[at]);
        }
    }
    return true;
}

/* How many of the `wanted` items from `offset` on are whole in the read. */
static uint64_t items_read(const struct op *op, uint64_t offset, uint64_t bytes, uint64_t wanted)
{
    return smaller(wanted, (larger(op->offset + op->needed, offset) - offset) / bytes);
}

static bool take(struct search *search, const struct op *op, struct fault *fault)
{
    struct ivf_search *probe = (struct ivf_search *)search;
    const struct ivf *ivf = probe->ivf;
    struct scan *scan = &probe->scans[op->tag];
    const struct ivf_list *list = &ivf->lists[scan->list];
    uint64_t offset = code_offset(ivf, list, scan->coded);
    uint64_t count =
        items_read(op, offset, ivf->index.options.code_bytes, list->size - scan->coded);
    if (count && probe->query)
        score_codes(probe, scan, stored_at(op, offset), count);
    scan->coded += count;

    offset = ivf_id_offset(ivf, list, scan->named);
    count = items_read(op, offset, ID_BYTES, list->size - scan->named);
    if (count && probe->query)
        name_found(&search->found, scan->first + scan->named, stored_at(op, offset), count);
    else if (count && !score_ids(probe, scan, stored_at(op, offset), count, fault))
        return false;
    scan->named += count;

    if (scan->named < list->size || take_list(probe, scan))
        probe->ready[probe->ready_count++] = (unsigned)op->tag;
    else
        search->done = --probe->working == 0;
    return true;
}

static void destroy(struct search *search)
{
    struct ivf_search *probe = (struct ivf_search *)search;
    shortlist_release(&search->found);
    free(probe->scans);
    free(probe->ready);
    free(probe->drawn);
    free(probe->query);
    free(probe);
}

struct search *ivf_search_create(const struct index *index, const struct job *job)
{
    const struct index_options *options = &index->options;
    struct ivf_search *probe = calloc(1, sizeof *probe);
    if (!probe)
        return NULL;
    probe->search = (struct search){begin, plan, take, .destroy = destroy};
    probe->ivf = (const struct ivf *)index;
    probe->job = job;
    probe->scans = calloc(index->width, sizeof *probe->scans);
    probe->ready = calloc(index->width, sizeof *probe->ready);
    size_t floats = 2 * options->dimensions + probe->ivf->user.book.chunks * PQ_CENTROIDS;
    if (!index->queries) {
        probe->drawn = calloc(options->probes, sizeof *probe->drawn);
    } else if ((probe->query = calloc(floats, sizeof(float)))) {
        probe->residual = probe->query + options->dimensions;
        probe->table = probe->residual + options->dimensions;
    }
    if (probe->scans && probe->ready && (probe->drawn || probe->query) &&
        shortlist_init(&probe->search.found, (unsigned)options->top_k, true))
        return &probe->search;
    destroy(&probe->search);
    return NULL;
}
