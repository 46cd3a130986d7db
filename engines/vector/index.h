/* What the engine asks of an index, whether a graph or inverted lists, generated or a user's. */
#pragma once

#include "queries.h"
#include "report.h"
#include "shortlist.h"
#include "stored.h"

enum index_kind { INDEX_GRAPH, INDEX_IVF };

struct index_options {
    unsigned kind, element;
    uint64_t vectors, dimensions, top_k;
    uint64_t degree, search_list, beam_width, cached_nodes;
    uint64_t lists, code_bytes, probes;
    double list_spread;
};

/* One query's way through the index. It is used for one query after another. */
struct search {
    /* `subject` is a query in the user's file, or the id of the generated vector sought. */
    void (*begin)(struct search *search, uint64_t subject);
    /* Fills in the range and tag of a read, if one may go out now. */
    bool (*plan)(struct search *search, struct op *op);
    bool (*take)(struct search *search, const struct op *op, struct fault *fault);
    void (*destroy)(struct search *search);

    bool done;
    uint64_t hops, cache_hits;
    struct shortlist found; /* once done, labelled with the ids of the nearest vectors */
};

/* The start of a graph or of inverted lists. Read-only once prepared. */
struct index {
    /* Everything that a generated file's bytes depend on. */
    json_t *(*shape)(const struct index *index);
    void (*describe)(const struct index *index, struct report *plan);
    /* Checks the file, which exists by now, and loads what a search keeps in memory. */
    bool (*prepare)(struct index *index, const struct job *job, struct fault *fault);
    struct search *(*create_search)(const struct index *index, const struct job *job);
    void (*destroy)(struct index *index);

    struct index_options options;  /* as they hold for this index */
    const struct queries *queries; /* NULL if it is generated */
    struct stored_file file;
    uint64_t width;        /* reads that one search has in flight at most */
    uint64_t largest_read; /* before alignment */
    double typical_reads,
        typical_bytes; /* estimates, for the plan: nodes or lists, and each one's size */
};

/* Each returns NULL on a fault. None reads more than headers, or writes anything. */
struct index *graph_generate(const struct index_options *options, struct fault *fault);
struct index *ivf_generate(const struct index_options *options, struct fault *fault);
struct index *diskann_open(const struct index_options *options, const char *path,
                           const struct queries *queries, struct fault *fault);
struct index *faiss_open(const struct index_options *options, const char *path,
                         const struct queries *queries, const struct job *job, struct fault *fault);

#define DISKANN_SUFFIX "_disk.index"

/* Returns the index if it was `made`; destroys it otherwise. */
static inline struct index *index_if_made(struct index *index, bool made)
{
    if (!made)
        index->destroy(index);
    return made ? index : NULL;
}
