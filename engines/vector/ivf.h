/*
 * Inverted lists in FAISS's on-disk layout. The data file has no header. At a list's offset lie
 * `capacity` codes and then `capacity` i64 ids, of which the first `size` are in use.
 */
#pragma once

#include "index.h"
#include "ring.h"

enum { ID_BYTES = 8 };

struct ivf_list {
    uint64_t size, capacity, offset;
};

/* What FAISS keeps in memory beside the lists. */
struct ivf_codes {
    char *index_bytes;
    const uint8_t *centroids; /* a row of floats for each list */
    bool inner_product, centroids_by_inner_product;
    struct codebook book; /* no chunks if the codes are the vectors themselves */
    bool by_residual;
    uint32_t *probed; /* the lists of each query in turn */
};

struct ivf {
    struct index index;
    struct ivf_list *lists;
    struct ring ring;      /* generated: the lists hold its places in order */
    struct ivf_codes user; /* a user's */
};

struct ivf *ivf_create(const struct index_options *options, struct fault *fault);

/* Works out the reads from the lists and the options. */
void ivf_measure(struct ivf *ivf);

/* Refuses a data file that ends before a list does, and requests too small for a code. */
bool ivf_check(const struct ivf *ivf, const struct job *job, struct fault *fault);

static inline uint64_t ivf_id_offset(const struct ivf *ivf, const struct ivf_list *list,
                                     uint64_t entry)
{
    return list->offset + list->capacity * ivf->index.options.code_bytes + entry * ID_BYTES;
}

/* Chooses the lists that a search of a generated index probes. */
void ivf_generated_probes(const struct ivf *ivf, uint32_t place, uint32_t *probed);

struct search *ivf_search_create(const struct index *index, const struct job *job);
