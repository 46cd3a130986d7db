#include "vector.h"

#include "numbers.h"
#include "random.h"
#include "ring.h"

#define INDEX(name) offsetof(struct index_options, name)
#define FIELD(name) offsetof(struct vector_options, name)

const char *const vector_index_names[] = {"graph", "ivf", NULL};
static const char *const element_names[] = {"float32", "uint8", "int8", NULL};
static const char *const popularity_names[] = {"uniform", "zipf", NULL};

const struct option_spec vector_index_option_specs[] = {
    {"ai_index", OPTION_CHOICE, INDEX(kind), "graph", ROLE_FACT, .choices = vector_index_names,
     .help = "The generated index: a graph like DiskANN's, or inverted lists like FAISS's"},
    {"ai_vectors", OPTION_COUNT, INDEX(vectors), "1000000", ROLE_FACT, .least = 3,
     .most = RING_MOST, .help = "Vectors in the generated index"},
    {"ai_top_k", OPTION_COUNT, INDEX(top_k), "10", ROLE_FACT, .least = 1, .most = 1024,
     .help = "Neighbours that a query finds, and documents that it fetches"},
    {"ai_dimensions", OPTION_COUNT, INDEX(dimensions), "128", ROLE_FACT, .least = 1,
     .most = DIMENSIONS_MOST, .help = "Graph: values in a vector"},
    {"ai_element", OPTION_CHOICE, INDEX(element), "float32", ROLE_FACT, .choices = element_names,
     .help = "Graph: the values' type. With ai_dataset the query file's name tells it, unless set"},
    {"ai_degree", OPTION_COUNT, INDEX(degree), "64", ROLE_FACT, .least = DEGREE_LEAST,
     .most = DEGREE_MOST, .help = "Graph: neighbours of a node (DiskANN's R)"},
    {"ai_search_list", OPTION_COUNT, INDEX(search_list), "50", ROLE_FACT, .least = 1, .most = 16384,
     .help = "Graph: candidates that a search keeps (DiskANN's L)"},
    {"ai_beam_width", OPTION_COUNT, INDEX(beam_width), "2", ROLE_FACT, .least = 1, .most = 128,
     .help = "Graph: nodes that a hop reads together (DiskANN's W)"},
    {"ai_cached_nodes", OPTION_COUNT, INDEX(cached_nodes), "0", ROLE_FACT, .most = RING_MOST,
     .help = "Graph: nodes around the entry that are kept in memory; at most a tenth are"},
    {"ai_lists", OPTION_COUNT, INDEX(lists), "4096", ROLE_FACT, .least = 1, .most = 1 << 24,
     .help = "IVF: inverted lists (FAISS's nlist)"},
    {"ai_code_size", OPTION_BYTES, INDEX(code_bytes), "512", ROLE_FACT, .least = 1,
     .most = 128 * KIB, .help = "IVF: bytes that a list holds for each vector, beside its id"},
    {"ai_list_spread", OPTION_NUMBER, INDEX(list_spread), "0.5", ROLE_FACT,
     .most = SIZE_SPREAD_WIDEST, .help = "IVF: the standard deviation of list sizes, in means"},
    {"ai_probes", OPTION_COUNT, INDEX(probes), "16", ROLE_FACT, .least = 1, .most = 65536,
     .help = "IVF: lists that a query scans (FAISS's nprobe). A FAISS index's own, unless set"},
    {0},
};

const struct option_spec vector_option_specs[] = {
    {"ai_query_file", OPTION_TEXT, FIELD(query_file), .role = ROLE_SCENARIO,
     .help = "With ai_dataset, the query vectors: .fbin, .u8bin, .i8bin, .bin, .fvecs or .bvecs"},
    {"ai_ground_truth", OPTION_TEXT, FIELD(ground_truth),
     .help = "Each query's true neighbours, as .ivecs or DiskANN's format, to report recall"},
    {"ai_documents", OPTION_COUNT, FIELD(documents), .role = ROLE_FACT, .least = 1, .most = 1e12,
     .help = "Documents in the store: unless set lower, one for each vector"},
    {"ai_document_size", OPTION_BYTES, FIELD(document_bytes), "4k", ROLE_FACT, .most = GIB,
     .help = "The size of a document; 0 searches without fetching"},
    {"ai_queries", OPTION_COUNT, FIELD(queries), .least = 1, .most = 1e15,
     .help = "Queries on this host. Unset: those in ai_query_file, or else 100000"},
    {"ai_concurrency", OPTION_COUNT, FIELD(concurrency), "16", .least = 1, .most = 65536,
     .help = "Requests in flight per accelerator; with ai_arrival_rate, the most that may be. "
             "Unless the job sets it, it rises to the rate times ai_latency_target"},
    {"ai_popularity", OPTION_CHOICE, FIELD(popularity), "uniform", ROLE_SCENARIO,
     .choices = popularity_names, .help = "How often each subject is asked for"},
    {"ai_zipf_exponent", OPTION_NUMBER, FIELD(zipf_exponent), "0.99", ROLE_SCENARIO, .least = 0.01,
     .most = 4, .help = "The skew of ai_popularity=zipf"},
    {"ai_ingest_rate", OPTION_NUMBER, FIELD(ingest_rate), "0", ROLE_SCENARIO, .most = 1e8,
     .help = "Live mode: documents that arrive per second on this host, each with one vector"},
    {"ai_ingest_delay", OPTION_TIME, FIELD(ingest_delay), "0", ROLE_SCENARIO, .most = 1e15,
     .help = "Live mode: the quiet time before documents arrive, ramp_time included"},
    {"ai_segment_vectors", OPTION_COUNT, FIELD(segment_vectors), "100000", ROLE_SCENARIO,
     .least = 3, .most = RING_MOST, .help = "Live mode: vectors in each new index segment"},
    {"ai_segments_kept", OPTION_COUNT, FIELD(segments_kept), "8", ROLE_SCENARIO, .least = 2,
     .most = 1000000, .help = "Live mode: new segments that stay, before the oldest is deleted"},
    {0},
};
