/* The vector engine: retrieval for RAG. Queries search an index on storage, then fetch documents.
 */
#pragma once

#include "arrivals.h"
#include "engine.h"
#include "index.h"

#include <stdatomic.h>

enum popularity { POPULARITY_UNIFORM, POPULARITY_ZIPF };

struct vector_options {
    const char *query_file, *ground_truth;
    uint64_t documents, document_bytes;
    uint64_t queries, concurrency;
    unsigned popularity;
    double zipf_exponent;
    double ingest_rate;
    uint64_t ingest_delay, segment_vectors, segments_kept;
};

struct vector {
    struct vector_options options;
    struct index_options asked; /* the index has them as they hold */
    struct arrival_options arrivals;

    struct queries queries;
    struct index *index;
    struct stored_file documents; /* of no bytes if queries fetch none */
    uint64_t in_flight;           /* on this host, at most */
    bool is_cramped;              /* queries could miss the target just by waiting for a place */
    uint64_t query_count;         /* on this host; NEVER if the runtime decides */
    struct index *segment;        /* what live mode writes again and again; NULL otherwise */
    char live_folder[PATH_MAX];
};

struct vector_shared {
    _Atomic uint64_t queries_taken;
};

extern const struct option_spec vector_option_specs[], vector_index_option_specs[];
extern const char *const vector_index_names[];

/* A query adds to these when it ends, so that they divide by the queries exactly. */
enum vector_counter {
    VECTOR_QUERIES,
    VECTOR_INDEX_READS,
    VECTOR_INDEX_BYTES,
    VECTOR_HOPS,
    VECTOR_CACHE_HITS,
    VECTOR_DOCUMENTS,
    VECTOR_DOCUMENT_BYTES,
    VECTOR_RETURNED_BYTES,
    VECTOR_NAMED_COUNTERS, /* those after it are not in the record as they are */
    VECTOR_RECALLED = VECTOR_NAMED_COUNTERS,
    VECTOR_OVERDUE,
    VECTOR_PROBED_BYTES,
    VECTOR_CACHED_BYTES,
    VECTOR_INGEST_TIME,
    VECTOR_INGESTED_BYTES,
    VECTOR_INGEST_LAG,
    VECTOR_SEGMENTS,
};

enum vector_latency {
    VECTOR_QUERY,
    VECTOR_QUEUE,
    VECTOR_SEARCH,
    VECTOR_FETCH,
    VECTOR_QUIET_QUERY,
    VECTOR_LIVE_QUERY,
    VECTOR_SEGMENT,
};

/* Opens or sizes the index and the document store, and the segments of live mode. */
bool vector_resolve_data(struct vector *vector, const struct job *job, struct fault *fault);

struct planner *retriever_create(const struct job *job, unsigned clone, struct tally *tally,
                                 struct fault *fault);

void vector_describe(const struct job *job, struct report *plan);
void vector_report(const struct job *job, const struct tally *tally, struct report *report);
