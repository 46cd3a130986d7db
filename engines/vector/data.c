/* From the options to the index, the document store and the segments, at the size asked for. */
#include "vector.h"

#include "numbers.h"
#include "ring.h"
#include "storage.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define STORE_MOST_BYTES (UINT64_C(1) << 60)

/* A smoke run's share of SMOKE_BYTES, and the most that it writes to one live file. */
#define SMOKE_DATA_BYTES (16 * MIB)
#define SMOKE_SEGMENT_BYTES MIB

static bool refuse_other_kind(const struct job *job, enum index_kind kind, struct fault *fault)
{
    static const char *const graph[] = {"ai_dimensions", "ai_degree",       "ai_search_list",
                                        "ai_beam_width", "ai_cached_nodes", NULL};
    static const char *const ivf[] = {"ai_lists", "ai_code_size", "ai_list_spread", "ai_probes",
                                      NULL};
    static const char *const element[] = {"ai_element", NULL};
    if (kind == INDEX_GRAPH)
        return settings_refuse(&job->settings, ivf, "on a graph index", fault);
    return settings_refuse(&job->settings, graph, "on an IVF index", fault) &&
           (job->options.dataset ||
            settings_refuse(&job->settings, element, "on an IVF index", fault));
}

static struct index *generate(const struct index_options *options, struct fault *fault)
{
    return (options->kind == INDEX_GRAPH ? graph_generate : ivf_generate)(options, fault);
}

static uint64_t scaled(uint64_t count, double scale)
{
    return (uint64_t)fmin(0x1p62, round((double)count * scale));
}

/* Lists keep their length, and the cache its share of the nodes. */
static struct index_options resized(struct index_options options, uint64_t vectors)
{
    double scale = (double)vectors / (double)options.vectors;
    options.vectors = vectors;
    options.lists = larger(1, scaled(options.lists, scale));
    options.cached_nodes = scaled(options.cached_nodes, scale);
    return options;
}

/* What ai_size makes of `bytes`, as a factor. */
static double scale_of(const struct job *job, double bytes)
{
    if (job->smoke)
        return fmin(1, ratio(SMOKE_DATA_BYTES, bytes));
    return job->size_bytes ? ratio((double)job->size_bytes, bytes) : 1;
}

static bool size_documents(struct vector *vector, double scale, struct fault *fault)
{
    struct vector_options *options = &vector->options;
    options->documents = options->document_bytes ? larger(1, scaled(options->documents, scale)) : 0;
    vector->documents.bytes = multiply_capped(options->documents, options->document_bytes);
    vector->documents.stem = "documents";
    vector->documents.suffix = ".bin";
    return vector->documents.bytes <= STORE_MOST_BYTES ||
           fail_input(fault, "ai_documents and ai_document_size: expected at most %s in all",
                      show_bytes(STORE_MOST_BYTES).text);
}

/* Documents that no vector stands for would never be read. */
static double store_bytes(struct vector_options *options, uint64_t vectors)
{
    if (!options->documents || options->documents > vectors)
        options->documents = vectors;
    return (double)options->documents * (double)options->document_bytes;
}

static bool resolve_generated(struct vector *vector, const struct job *job, struct fault *fault)
{
    static const char *const existing[] = {"ai_query_file", "ai_ground_truth", NULL};
    struct index_options options = vector->asked;
    if (!settings_refuse(&job->settings, existing, "without ai_dataset", fault) ||
        !(vector->index = generate(&options, fault)))
        return false;
    double scale = scale_of(job, (double)vector->index->file.bytes +
                                     store_bytes(&vector->options, options.vectors));
    if (scale != 1) {
        vector->index->destroy(vector->index);
        vector->index = NULL;
        uint64_t vectors = larger(3, scaled(options.vectors, scale));
        if (vectors > RING_MOST)
            return fail_input(fault, "ai_size=%s would need over %" PRIu32 " vectors",
                              job->options.size, RING_MOST);
        options = resized(options, job->smoke ? larger(vectors, options.degree + 1) : vectors);
        if (job->smoke)
            options.probes = smaller(options.probes, options.lists);
        if (!(vector->index = generate(&options, fault)))
            return false;
    }
    return size_documents(vector, scale, fault);
}

static bool open_index(struct vector *vector, const struct job *job, struct fault *fault)
{
    const char *path = job->options.dataset;
    struct index_options options = vector->asked;
    if (!job_sets(job, "ai_element"))
        options.element = vector->queries.element;
    if (!job_or_profile_sets(job, "ai_probes"))
        options.probes = 0;
    char completed[PATH_MAX];
    if (snprintf(completed, sizeof completed, "%s" DISKANN_SUFFIX, path) >= PATH_MAX)
        return fail_input(fault, "the path %s is too long", path);
    if (storage_exists(completed))
        path = completed;
    uint64_t bytes;
    struct fault unreadable = {0};
    if (!storage_file_bytes(path, &bytes, &unreadable))
        return fail_input(fault, "ai_dataset names an index file, or a DiskANN prefix: %s",
                          unreadable.message);
    vector->index = text_ends_with(path, DISKANN_SUFFIX)
                        ? diskann_open(&options, path, &vector->queries, fault)
                        : faiss_open(&options, path, &vector->queries, job, fault);
    return vector->index;
}

static bool resolve_existing(struct vector *vector, const struct job *job, struct fault *fault)
{
    static const char *const generating[] = {"ai_index",       "ai_vectors", "ai_dimensions",
                                             "ai_degree",      "ai_lists",   "ai_code_size",
                                             "ai_list_spread", NULL};
    struct vector_options *options = &vector->options;
    size_t most_bytes = job->memory_bytes / 4;
    bool typed = job_sets(job, "ai_element");
    if (!options->query_file)
        return fail_input(fault, "ai_dataset needs ai_query_file, the vectors to search for");
    if (job->size_bytes && !options->document_bytes)
        return fail_input(fault, "ai_size has nothing to scale with ai_dataset and no documents");
    return settings_refuse(&job->settings, generating, "with ai_dataset", fault) &&
           queries_load(&vector->queries, options->query_file,
                        typed ? vector->asked.element : ELEMENT_FLOAT32, most_bytes, fault) &&
           (!options->ground_truth || queries_load_truth(&vector->queries, options->ground_truth,
                                                         vector->asked.top_k, most_bytes, fault)) &&
           open_index(vector, job, fault) &&
           size_documents(
               vector, scale_of(job, store_bytes(options, vector->index->options.vectors)), fault);
}

static bool check_search(const struct index_options *options, struct fault *fault)
{
    if (options->kind == INDEX_IVF)
        return options->probes <= options->lists ||
               fail_input(fault, "ai_probes=%" PRIu64 " is more than the index's %" PRIu64 " lists",
                          options->probes, options->lists);
    return options->top_k <= options->search_list ||
           fail_input(fault, "ai_top_k=%" PRIu64 " needs an ai_search_list of at least as many",
                      options->top_k);
}

static bool resolve_segment(struct vector *vector, const struct job *job, struct fault *fault)
{
    static const char *const live[] = {"ai_ingest_delay", "ai_segment_vectors", "ai_segments_kept",
                                       NULL};
    struct vector_options *options = &vector->options;
    const struct index *index = vector->index;
    if (options->ingest_rate == 0)
        return settings_refuse(&job->settings, live, "without ai_ingest_rate", fault);
    if (!options->document_bytes)
        return fail_input(fault, "ai_ingest_rate needs an ai_document_size above 0");
    if (job->smoke) {
        uint64_t each = larger(options->document_bytes, index->file.bytes / index->options.vectors);
        options->segment_vectors = larger(3 + index->options.degree, SMOKE_SEGMENT_BYTES / each);
        options->ingest_rate = fmin(options->ingest_rate, 20 * (double)options->segment_vectors);
        options->ingest_delay = smaller(options->ingest_delay, 100 * MILLISECOND);
        options->segments_kept = 2;
    }
    struct index_options segment = resized(index->options, options->segment_vectors);
    segment.lists = smaller(segment.lists, segment.vectors);
    vector->segment = generate(&segment, fault);
    return vector->segment;
}

bool vector_resolve_data(struct vector *vector, const struct job *job, struct fault *fault)
{
    static const char *const fetching[] = {"ai_documents", NULL};
    return (vector->options.document_bytes ||
            settings_refuse(&job->settings, fetching, "with ai_document_size=0", fault)) &&
           (job->options.dataset ? resolve_existing : resolve_generated)(vector, job, fault) &&
           refuse_other_kind(job, vector->index->options.kind, fault) &&
           check_search(&vector->index->options, fault) && resolve_segment(vector, job, fault);
}
