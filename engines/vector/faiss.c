/*
 * A user's FAISS index file, IVF-Flat or IVF-PQ with on-disk lists. An array is a u64 count and the
 * elements. A header is i32 dimensions, i64 vectors, 17 bytes, and i32 metric.
 *
 *   "IwFl" or "IwPQ", header, u64 lists, u64 probes
 *   "IxF2" or "IxFI", header, array of f32 centroids
 *   u8 kind of direct map, array of i64; for kind 2, an array of pairs of i64
 *   IwPQ only: u8 by residual, u64 code bytes, dimensions, chunks and bits, array of f32 centroids
 *   "ilod", u64 lists, u64 code bytes, array of u64 size, capacity and offset,
 *   array of free ranges, array of the data file's name, u64 its size
 */
#include "ivf.h"

#include "little_endian.h"
#include "numbers.h"
#include "storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { METRIC_INNER_PRODUCT, METRIC_L2, TAG_BYTES = 4, HASHED_MAP = 2 };

/* Past the end it yields zeros and stays there, so that one check after several fields is enough.
 */
struct fields {
    const char *path;
    const uint8_t *at, *end;
    bool short_of_bytes;
    struct fault *fault;
};

static const uint8_t *take_bytes(struct fields *fields, uint64_t count)
{
    const uint8_t *bytes = fields->at;
    fields->short_of_bytes |= count > (uint64_t)(fields->end - fields->at);
    fields->at = fields->short_of_bytes ? fields->end : fields->at + count;
    return fields->short_of_bytes ? NULL : bytes;
}

static uint64_t take_number(struct fields *fields, size_t width)
{
    const uint8_t *bytes = take_bytes(fields, width);
    return bytes ? load_little(bytes, width) : 0;
}

static const uint8_t *take_array(struct fields *fields, size_t width, uint64_t *count)
{
    *count = take_number(fields, 8);
    return take_bytes(fields, multiply_capped(*count, width));
}

static bool is_tag(uint64_t tag, const char *name)
{
    return tag == load_little((const uint8_t *)name, TAG_BYTES);
}

static bool expect(struct fields *fields, bool holds, const char *what)
{
    if (fields->short_of_bytes)
        return fail_corrupt(fields->fault, "%s is truncated: expected %s", fields->path, what);
    return holds || fail_input(fields->fault, "%s: expected %s", fields->path, what);
}

static bool take_header(struct fields *fields, uint64_t *dimensions, bool *inner_product)
{
    *dimensions = take_number(fields, 4);
    take_bytes(fields, 8 + 17);
    uint64_t metric = take_number(fields, 4);
    *inner_product = metric == METRIC_INNER_PRODUCT;
    return expect(fields, metric <= METRIC_L2, "the metric L2 or inner product") &&
           expect(fields, *dimensions && *dimensions <= DIMENSIONS_MOST, "1 to 65536 dimensions");
}

static bool take_quantizer(struct fields *fields, struct ivf *ivf)
{
    const struct index_options *options = &ivf->index.options;
    uint64_t tag = take_number(fields, TAG_BYTES), dimensions, count;
    if (!expect(fields, is_tag(tag, "IxF2") || is_tag(tag, "IxFI"), "a flat coarse quantizer") ||
        !take_header(fields, &dimensions, &ivf->user.centroids_by_inner_product))
        return false;
    ivf->user.centroids = take_array(fields, sizeof(float), &count);
    if (!expect(fields,
                dimensions == options->dimensions && options->lists &&
                    options->lists <= UINT32_MAX && count == options->lists * dimensions,
                "a centroid for each list"))
        return false;
    uint64_t map = take_number(fields, 1);
    take_array(fields, 8, &count);
    if (map == HASHED_MAP)
        take_array(fields, 16, &count);
    return true;
}

static bool take_codebook(struct fields *fields, struct ivf *ivf)
{
    struct index_options *options = &ivf->index.options;
    struct codebook *book = &ivf->user.book;
    ivf->user.by_residual = take_number(fields, 1);
    options->code_bytes = take_number(fields, 8);
    uint64_t dimensions = take_number(fields, 8), chunks = take_number(fields, 8);
    uint64_t bits = take_number(fields, 8), count;
    const uint8_t *centroids = take_array(fields, sizeof(float), &count);
    if (!expect(fields, bits == 8, "PQ codes of 8 bits") ||
        !expect(fields,
                chunks && chunks <= PQ_CHUNKS_MOST && chunks == options->code_bytes &&
                    dimensions == options->dimensions && dimensions % chunks == 0 &&
                    count == dimensions * PQ_CENTROIDS,
                "a PQ codebook of 1 to 512 chunks that fits the vectors"))
        return false;
    if (!(book->centroids = malloc(dimensions * PQ_CENTROIDS * sizeof(float))))
        return fail_memory(fields->fault);
    book->chunks = (unsigned)chunks;
    uint64_t each = dimensions / chunks;
    for (uint64_t chunk = 0; chunk < chunks; chunk++) {
        book->bounds[chunk + 1] = (uint32_t)((chunk + 1) * each);
        codebook_take(book, chunk * each, each,
                      centroids + chunk * each * PQ_CENTROIDS * sizeof(float));
    }
    return true;
}

static bool take_lists(struct fields *fields, struct ivf *ivf)
{
    struct index_options *options = &ivf->index.options;
    if (!expect(fields, is_tag(take_number(fields, TAG_BYTES), "ilod"),
                "lists on disk (OnDiskInvertedLists), as faiss.contrib.ondisk.merge_ondisk makes"))
        return false;
    uint64_t lists = take_number(fields, 8), code_bytes = take_number(fields, 8), count;
    const uint8_t *stored = take_array(fields, sizeof *ivf->lists, &count);
    if (!expect(fields,
                lists == options->lists && count == lists && code_bytes == options->code_bytes,
                "as many lists as centroids, with the index's codes"))
        return false;
    if (!(ivf->lists = malloc(lists * sizeof *ivf->lists)))
        return fail_memory(fields->fault);
    memcpy(ivf->lists, stored, lists * sizeof *ivf->lists);
    options->vectors = 0;
    for (uint64_t number = 0; number < lists; number++) {
        const struct ivf_list *list = &ivf->lists[number];
        if (list->size > list->capacity || list->capacity > UINT32_MAX ||
            (list->size && list->offset > INT64_MAX))
            return fail_corrupt(fields->fault,
                                "%s: list %" PRIu64 " has %" PRIu64 " entries in room for %" PRIu64
                                " at offset %" PRIu64,
                                fields->path, number, list->size, list->capacity, list->offset);
        options->vectors += list->size;
    }
    return expect(fields, options->vectors, "at least one vector");
}

/* Beside the index first: a copy on the storage under test still names the original. */
static bool find_data(struct fields *fields, char *data)
{
    uint64_t length;
    take_array(fields, 16, &length);
    const char *name = (const char *)take_array(fields, 1, &length);
    if (!expect(fields, name && length && length < PATH_MAX && !memchr(name, 0, length),
                "the name of its data file"))
        return false;
    char recorded[PATH_MAX];
    snprintf(recorded, sizeof recorded, "%.*s", (int)length, name);
    const char *slash = strrchr(fields->path, '/'), *last = strrchr(recorded, '/');
    int folder = slash ? (int)(slash + 1 - fields->path) : 0;
    if (snprintf(data, PATH_MAX, "%.*s%s", folder, fields->path, last ? last + 1 : recorded) <
            PATH_MAX &&
        storage_exists(data))
        return true;
    memcpy(data, recorded, length + 1);
    return storage_exists(data) ||
           fail_input(fields->fault,
                      "%s keeps its lists in %s, which is neither there nor beside it",
                      fields->path, recorded);
}

static bool parse(struct ivf *ivf, const char *path, const struct job *job, struct fault *fault)
{
    struct index_options *options = &ivf->index.options;
    uint8_t start[TAG_BYTES];
    if (!storage_read_range(path, 0, start, sizeof start, fault))
        return false;
    uint64_t tag = load_little(start, TAG_BYTES);
    if (!is_tag(tag, "IwFl") && !is_tag(tag, "IwPQ"))
        return fail_input(fault,
                          "ai_dataset=%s: expected DiskANN's *" DISKANN_SUFFIX
                          ", or a FAISS index of the type IVF-Flat or IVF-PQ",
                          path);
    size_t length;
    if (!(ivf->user.index_bytes = storage_read_file(path, job->memory_bytes / 2, &length, fault)))
        return false;
    const uint8_t *bytes = (const uint8_t *)ivf->user.index_bytes;
    struct fields fields = {path, bytes, bytes + length, .fault = fault};
    take_bytes(&fields, TAG_BYTES);
    if (!take_header(&fields, &options->dimensions, &ivf->user.inner_product))
        return false;
    options->lists = take_number(&fields, 8);
    uint64_t probes = take_number(&fields, 8);
    if (!options->probes)
        options->probes = larger(1, smaller(probes, options->lists));
    options->code_bytes = options->dimensions * sizeof(float);
    return take_quantizer(&fields, ivf) && (is_tag(tag, "IwFl") || take_codebook(&fields, ivf)) &&
           take_lists(&fields, ivf) && find_data(&fields, ivf->index.file.path);
}

static bool probe_query(struct ivf *ivf, uint64_t query, float *vector, struct shortlist *nearest,
                        struct fault *fault)
{
    const struct index_options *options = &ivf->index.options;
    const struct ivf_codes *user = &ivf->user;
    queries_vector(ivf->index.queries, query, vector);
    nearest->count = 0;
    for (uint64_t list = 0; list < options->lists; list++) {
        const uint8_t *centroid = user->centroids + list * options->dimensions * sizeof(float);
        float score = distance_between(vector, centroid, ELEMENT_FLOAT32, options->dimensions,
                                       user->centroids_by_inner_product);
        shortlist_offer(nearest, shortlist_entry(shortlist_distance(score), (uint32_t)list), 0);
    }
    uint64_t entries = 0;
    for (uint64_t probe = 0; probe < options->probes; probe++) {
        uint32_t list = shortlist_item(nearest->entries[probe]);
        user->probed[query * options->probes + probe] = list;
        entries += ivf->lists[list].size;
    }
    return entries <= UINT32_MAX ||
           fail_input(fault, "query %" PRIu64 " would scan over 2^32 vectors: lower ai_probes",
                      query);
}

/* Before the run: comparing a query with every centroid would stall the loop for milliseconds. */
static bool prepare(struct index *index, const struct job *job, struct fault *fault)
{
    struct ivf *ivf = (struct ivf *)index;
    uint64_t queries = index->queries->vectors.count, probes = index->options.probes;
    if (!ivf_check(ivf, job, fault))
        return false;
    struct shortlist nearest = {0};
    float *vector = calloc(index->options.dimensions, sizeof *vector);
    ivf->user.probed = calloc(queries * probes, sizeof *ivf->user.probed);
    bool going =
        (vector && ivf->user.probed && shortlist_init(&nearest, (unsigned)probes, false)) ||
        fail_memory(fault);
    for (uint64_t query = 0; going && query < queries; query++) {
        if (query % 1024 == 0)
            job_progress(job, "choosing the lists of query %" PRIu64 " of %" PRIu64, query,
                         queries);
        going = job->host.interrupted(job->host.context)
                    ? fail_interrupted(fault)
                    : probe_query(ivf, query, vector, &nearest, fault);
    }
    shortlist_release(&nearest);
    free(vector);
    return going;
}

struct index *faiss_open(const struct index_options *options, const char *path,
                         const struct queries *queries, const struct job *job, struct fault *fault)
{
    struct ivf *ivf = ivf_create(options, fault);
    if (!ivf)
        return NULL;
    struct index *index = &ivf->index;
    index->queries = queries;
    index->prepare = prepare;
    bool parsed = parse(ivf, path, job, fault);
    if (parsed)
        ivf_measure(ivf);
    return index_if_made(index,
                         parsed && queries_fit(queries, path, index->options.dimensions, fault));
}
