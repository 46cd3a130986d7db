#include "ivf.h"

#include "numbers.h"
#include "storage.h"

#include <inttypes.h>
#include <stdlib.h>

/* FAISS's prefetching threads. */
enum { LISTS_AT_ONCE = 32 };

static void describe(const struct index *index, struct report *plan)
{
    const struct index_options *options = &index->options;
    double mean =
        (double)(options->vectors * (options->code_bytes + ID_BYTES)) / (double)options->lists;
    report_count(plan->metrics, "lists", options->lists);
    report_count(plan->metrics, "probes", options->probes);
    report_number(plan->metrics, "mean_list_bytes", mean);
    report_line(plan, "lists",
                "%" PRIu64 " vectors in %" PRIu64 " lists of %.0f bytes on average; %" PRIu64
                " probed per query",
                options->vectors, options->lists, mean, options->probes);
}

static void destroy(struct index *index)
{
    struct ivf *ivf = (struct ivf *)index;
    free(ivf->lists);
    free(ivf->user.index_bytes);
    free(ivf->user.book.centroids);
    free(ivf->user.probed);
    free(ivf);
}

struct ivf *ivf_create(const struct index_options *options, struct fault *fault)
{
    struct ivf *ivf = calloc(1, sizeof *ivf);
    if (!ivf) {
        fail_memory(fault);
        return NULL;
    }
    ivf->index.options = *options;
    ivf->index.options.kind = INDEX_IVF;
    ivf->index.describe = describe;
    ivf->index.create_search = ivf_search_create;
    ivf->index.destroy = destroy;
    return ivf;
}

void ivf_measure(struct ivf *ivf)
{
    struct index *index = &ivf->index;
    index->width = smaller(index->options.probes, LISTS_AT_ONCE);
    index->typical_reads = (double)index->options.probes;
    for (const struct ivf_list *list = ivf->lists; list < ivf->lists + index->options.lists;
         list++) {
        if (!list->size)
            continue;
        index->file.bytes = larger(index->file.bytes, ivf_id_offset(ivf, list, list->size));
        uint64_t bytes = list->size * (index->options.code_bytes + ID_BYTES);
        index->largest_read = larger(index->largest_read, bytes);
        /* A list is probed about in proportion to its size. */
        index->typical_bytes += (double)bytes * (double)list->size / (double)index->options.vectors;
    }
}

bool ivf_check(const struct ivf *ivf, const struct job *job, struct fault *fault)
{
    const struct index *index = &ivf->index;
    uint64_t bytes, fewest = larger(index->options.code_bytes, ID_BYTES) + job->alignment - 1;
    if (job_request_bytes(job, PIECE_BYTES) < fewest)
        return fail_input(fault, "bs: expected at least %" PRIu64 ", so that a read holds a code",
                          align_up(fewest, job->alignment));
    if (!storage_file_bytes(index->file.path, &bytes, fault))
        return false;
    for (uint64_t number = 0; bytes < index->file.bytes; number++) {
        const struct ivf_list *list = &ivf->lists[number];
        if (list->size && ivf_id_offset(ivf, list, list->size) > bytes)
            return fail_corrupt(fault,
                                "%s is truncated at list %" PRIu64 ": it has %" PRIu64
                                " bytes, expected %" PRIu64,
                                index->file.path, number, bytes, index->file.bytes);
    }
    return true;
}
