/* Lists of uneven size, back to back, which hold the hidden ring's vectors in order of place. */
#include "ivf.h"

#include "numbers.h"
#include "random.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t entry_bytes(const struct ivf *ivf)
{
    return ivf->index.options.code_bytes + ID_BYTES;
}

static uint32_t list_at(const struct ivf *ivf, uint64_t offset)
{
    uint64_t first = 0;
    for (uint64_t left = ivf->index.options.lists; left > 1; left -= left / 2)
        first += ivf->lists[first + left / 2].offset <= offset ? left / 2 : 0;
    return (uint32_t)first;
}

static void overlay(const void *source, struct rendering *rendering)
{
    enum { BATCH = 256 };
    const struct ivf *ivf = source;
    const struct ivf_list *last = ivf->lists + ivf->index.options.lists - 1;
    uint64_t start = rendering->offset, end = start + rendering->length;
    for (const struct ivf_list *list = ivf->lists + list_at(ivf, start);
         list <= last && list->offset < end; list++) {
        uint64_t ids_at = ivf_id_offset(ivf, list, 0), place = list->offset / entry_bytes(ivf);
        uint64_t entry = (larger(start, ids_at) - ids_at) / ID_BYTES;
        uint64_t entries = smaller(list->size, divide_up(larger(end, ids_at) - ids_at, ID_BYTES));
        for (; entry < entries; entry += BATCH) {
            uint64_t ids[BATCH], count = smaller(BATCH, entries - entry);
            for (uint64_t at = 0; at < count; at++)
                ids[at] = ring_id(&ivf->ring, (uint32_t)(place + entry + at));
            rendering_put(rendering, ids_at + entry * ID_BYTES, ids, count * ID_BYTES);
        }
    }
}

/*
 * The list that holds the place, and one from each of the other equal sectors of the file, the same
 * for all queries in that list. A list is thus probed in proportion to its size: real queries, too,
 * fall where vectors are dense.
 */
void ivf_generated_probes(const struct ivf *ivf, uint32_t place, uint32_t *probed)
{
    uint64_t probes = ivf->index.options.probes, lists = ivf->index.options.lists;
    uint32_t home = list_at(ivf, place * entry_bytes(ivf));
    uint64_t home_sector = ((home + UINT64_C(1)) * probes - 1) / lists;
    probed[0] = home;
    for (uint64_t probe = 1; probe < probes; probe++) {
        uint64_t sector = (home_sector + permute(home, probes - 1, probe - 1) + 1) % probes;
        const struct ivf_list *last = &ivf->lists[(sector + 1) * lists / probes - 1];
        uint64_t start = ivf->lists[sector * lists / probes].offset;
        uint64_t end = ivf_id_offset(ivf, last, last->size);
        probed[probe] = list_at(ivf, start + random_at(home, probe) % (end - start));
    }
}

/* Every list gets one vector, and its drawn share of the others. */
static void deal_vectors(struct ivf *ivf)
{
    const uint64_t mean = 1 << 20;
    const struct index_options *options = &ivf->index.options;
    struct size_spread spread =
        size_spread_of(mean, (uint64_t)(options->list_spread * (double)mean));
    uint64_t total = 0, drawn = 0, dealt = 0;
    for (uint64_t list = 0; list < options->lists; list++)
        total += ivf->lists[list].size = size_spread_draw(&spread, 0, list);
    for (uint64_t list = 0; list < options->lists; list++) {
        drawn += ivf->lists[list].size;
        double share = ratio((double)drawn, (double)total);
        uint64_t end = list + 1 + (uint64_t)(share * (double)(options->vectors - options->lists));
        ivf->lists[list] = (struct ivf_list){end - dealt, end - dealt, dealt * entry_bytes(ivf)};
        dealt = end;
    }
}

static json_t *shape(const struct index *index)
{
    const struct index_options *options = &index->options;
    return json_pack("{s:s, s:I, s:I, s:I, s:f}", "index", "ivf", "vectors",
                     (json_int_t)options->vectors, "lists", (json_int_t)options->lists,
                     "code_bytes", (json_int_t)options->code_bytes, "list_spread",
                     options->list_spread);
}

static bool prepare(struct index *index, const struct job *job, struct fault *fault)
{
    return ivf_check((struct ivf *)index, job, fault);
}

struct index *ivf_generate(const struct index_options *options, struct fault *fault)
{
    if (options->lists > options->vectors) {
        fail_input(fault, "ai_lists=%" PRIu64 " is more than the %" PRIu64 " vectors",
                   options->lists, options->vectors);
        return NULL;
    }
    struct ivf *ivf = ivf_create(options, fault);
    if (!ivf)
        return NULL;
    struct index *index = &ivf->index;
    if (!(ivf->lists = calloc(options->lists, sizeof *ivf->lists)))
        return index_if_made(index, fail_memory(fault));
    ivf->ring = ring_of((uint32_t)options->vectors);
    deal_vectors(ivf);
    ivf_measure(ivf);
    index->shape = shape;
    index->prepare = prepare;
    index->file.stem = "lists";
    index->file.suffix = ".ivfdata";
    index->file.overlay = overlay;
    index->file.source = ivf;
    return index;
}
