#include "vector.h"

#include "ingest.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

enum { DEFAULT_QUERIES = 100000, SMOKE_QUERIES = 100, IN_FLIGHT_MOST = 65536, FEWEST_PLACES = 16 };

static void count_queries(struct vector *vector, const struct job *job)
{
    uint64_t count = vector->options.queries;
    if (!count)
        count = vector->index->queries ? vector->queries.vectors.count : DEFAULT_QUERIES;
    if (job->smoke && vector->arrivals.rate > 0)
        count = smaller(count, 1 + (uint64_t)(vector->arrivals.rate / 2));
    else if (job->smoke)
        count = smaller(count, SMOKE_QUERIES);
    vector->query_count = job->fio.time_based ? NEVER : multiply_capped(count, job->fio.loops);
}

static bool check_load(const struct vector *vector, const struct job *job, struct fault *fault)
{
    static const char *const skew[] = {"ai_zipf_exponent", NULL};
    static const char *const count[] = {"ai_queries", NULL};
    static const char *const percentile[] = {"ai_latency_percentile", NULL};
    const struct settings *settings = &job->settings;
    if (job->options.accelerators * vector->options.concurrency > IN_FLIGHT_MOST)
        return fail_input(fault, "ai_accelerators times ai_concurrency: expected at most %d",
                          IN_FLIGHT_MOST);
    return (vector->options.popularity == POPULARITY_ZIPF ||
            settings_refuse(settings, skew, "with ai_popularity=uniform", fault)) &&
           (!job->fio.time_based || settings_refuse(settings, count, "with time_based", fault)) &&
           (vector->arrivals.latency_target ||
            settings_refuse(settings, percentile, "without ai_latency_target", fault));
}

/* Gives a place to every query that is still within the target, unless the job sets a limit. */
static void count_places(struct vector *vector, const struct job *job)
{
    enum { ADDED_UP_TO = 4096 };
    uint64_t accelerators = job->options.accelerators, *each = &vector->options.concurrency;
    double wanted = ceil(vector->arrivals.rate * in_seconds(vector->arrivals.latency_target));
    if (!job_sets(job, "ai_concurrency"))
        *each = larger(*each, divide_up((uint64_t)fmin(wanted, ADDED_UP_TO), accelerators));
    vector->in_flight = accelerators * *each;
    vector->is_cramped = (double)vector->in_flight < wanted;
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct vector *vector = job->workload;
    const struct vector_options *options = &vector->options;
    if (!check_load(vector, job, fault) || !vector_resolve_data(vector, job, fault))
        return false;
    const struct index *index = vector->index;
    uint64_t request_bytes = job_request_bytes(job, PIECE_BYTES);
    if (index->options.kind == INDEX_GRAPH) {
        if (job->fio.request_bytes && request_bytes < index->largest_read)
            return fail_input(fault, "bs: expected at least %" PRIu64 ", the size of a node's read",
                              index->largest_read);
        request_bytes = larger(request_bytes, index->largest_read);
    }
    count_queries(vector, job);
    count_places(vector, job);

    struct job_needs *needs = &job->needs;
    needs->reads = true;
    needs->writes = vector->segment;
    /* Arrivals queue in their own clone, so a clone with few places would add waits of its own. */
    needs->tasks = vector->arrivals.rate > 0 ? larger(1, vector->in_flight / FEWEST_PLACES)
                                             : vector->in_flight;
    uint64_t width = larger(index->width, options->document_bytes ? index->options.top_k : 0);
    /* Evictions follow their reads, and must not hold the next ones back. */
    needs->depth =
        divide_up(vector->in_flight, job_working_clones(job)) * width * (1 + job_evicts(job)) +
        (vector->segment ? INGEST_DEPTH : 0);
    uint64_t largest_read = larger(index->largest_read, options->document_bytes);
    needs->buffer_bytes = vector->segment ? request_bytes : smaller(request_bytes, largest_read);
    needs->descriptors = 4;
    needs->shared_bytes = sizeof(struct vector_shared);
    return true;
}

static json_t *documents_shape(const struct vector *vector)
{
    return json_pack("{s:I}", "document_store_bytes", (json_int_t)vector->documents.bytes);
}

/* Layout checks one file at a time, and the first can take hours to write. */
static bool check_room(const struct vector *vector, const struct job *job, struct fault *fault)
{
    const struct index *index = vector->index;
    uint64_t bytes = 0;
    if (index->queries || !vector->documents.bytes || job->objects)
        return true;
    return stored_add_missing(&index->file, job, index->shape(index), &bytes, fault) &&
           stored_add_missing(&vector->documents, job, documents_shape(vector), &bytes, fault) &&
           (!bytes || storage_check_room(job->fio.directory, bytes, 2, fault));
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct vector *vector = job->workload;
    struct index *index = vector->index;
    return check_room(vector, job, fault) &&
           (index->queries ? stored_adopt(&index->file, job, fault)
                           : stored_lay_out(&index->file, job, index->shape(index), fault)) &&
           index->prepare(index, job, fault) &&
           (!vector->documents.bytes ||
            stored_lay_out(&vector->documents, job, documents_shape(vector), fault)) &&
           (!vector->segment || ingest_claim(vector, job, fault));
}

static void progress(const struct job *job, char *text, size_t size)
{
    const struct vector *vector = job->workload;
    struct vector_shared *shared = job->shared;
    text_append(text, size, "query %" PRIu64,
                smaller(atomic_load(&shared->queries_taken), vector->query_count));
    if (vector->query_count != NEVER)
        text_append(text, size, " of %" PRIu64, vector->query_count);
}

static void release(struct job *job)
{
    struct vector *vector = job->workload;
    if (vector->index)
        vector->index->destroy(vector->index);
    if (vector->segment)
        vector->segment->destroy(vector->segment);
    queries_release(&vector->queries);
}

const struct engine vector_engine = {
    .name = "vector",
    .workload_bytes = sizeof(struct vector),
    .options =
        (const struct option_group[]){
            {vector_index_option_specs, offsetof(struct vector, asked)},
            {vector_option_specs, offsetof(struct vector, options)},
            {arrival_option_specs, offsetof(struct vector, arrivals)},
            {0},
        },
    .counters =
        (const char *const[VECTOR_NAMED_COUNTERS + 1]){"queries", "index_reads", "index_bytes",
                                                       "hops", "cache_hits", "documents",
                                                       "document_bytes", "returned_bytes"},
    .latencies = (const char *const[]){"query", "queue", "search", "fetch", "quiet_query",
                                       "live_query", "segment", NULL},
    .resolve = resolve,
    .describe = vector_describe,
    .prepare = prepare,
    .start = retriever_create,
    .progress = progress,
    .report = vector_report,
    .release = release,
};
