/* A user's query vectors, and the true neighbours of each. */
#pragma once

#include "distance.h"
#include "fault.h"

enum { DIMENSIONS_MOST = 65536 };

/* Rows in one of the usual vector files. It points into the file's bytes. */
struct vector_rows {
    uint64_t count, columns, stride;
    const uint8_t *first;
};

/* u32 rows, u32 columns, then the elements. Bytes may follow it. */
bool rows_of_block(struct vector_rows *rows, const char *path, const uint8_t *bytes, size_t length,
                   unsigned width, struct fault *fault);

struct queries {
    const char *path;
    enum element element;
    struct vector_rows vectors, truth; /* no rows of truth unless it was given */
    char *vector_bytes, *truth_bytes;
};

/* `element` applies to a file whose name does not tell. */
bool queries_load(struct queries *queries, const char *path, enum element element,
                  size_t most_bytes, struct fault *fault);
bool queries_load_truth(struct queries *queries, const char *path, uint64_t top_k,
                        size_t most_bytes, struct fault *fault);
void queries_release(struct queries *queries);

void queries_vector(const struct queries *queries, uint64_t query, float *vector);

/* How many of the query's `top_k` true neighbours are among the `count` ids found. */
unsigned queries_recalled(const struct queries *queries, uint64_t query, uint64_t top_k,
                          const uint64_t *found, unsigned count);

/* Refuses queries of other dimensions than the index at that path. */
bool queries_fit(const struct queries *queries, const char *index, uint64_t dimensions,
                 struct fault *fault);
