#include "queries.h"

#include "little_endian.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool rows_of_block(struct vector_rows *rows, const char *path, const uint8_t *bytes, size_t length,
                   unsigned width, struct fault *fault)
{
    if (length < 8)
        return fail_input(fault, "%s is short: expected a count of rows and of columns", path);
    uint64_t count = load_little(bytes, 4), columns = load_little(bytes + 4, 4);
    *rows = (struct vector_rows){count, columns, columns * width, bytes + 8};
    return (count && columns && multiply_capped(count, rows->stride) <= length - 8) ||
           fail_input(fault,
                      "%s announces %" PRIu64 " rows of %" PRIu64 " %u-byte values, and holds %zu "
                      "bytes of them",
                      path, count, columns, width, length - 8);
}

/* .fvecs and its like: each row starts with its length. */
static bool rows_of_vecs(struct vector_rows *rows, const char *path, const uint8_t *bytes,
                         size_t length, unsigned width, struct fault *fault)
{
    uint64_t columns = length < 4 ? 0 : load_little(bytes, 4), stride = 4 + columns * width;
    if (!columns || length % stride)
        return fail_input(fault, "%s: %zu bytes are no whole number of rows of %" PRIu64 " values",
                          path, length, columns);
    *rows = (struct vector_rows){length / stride, columns, stride, bytes + 4};
    for (uint64_t row = 1; row < rows->count; row++) {
        if (load_little(bytes + row * stride, 4) != columns)
            return fail_input(fault, "%s: row %" PRIu64 " is not as long as the first", path, row);
    }
    return true;
}

static bool load_rows(struct vector_rows *rows, char **bytes, size_t *length, const char *path,
                      unsigned width, size_t most_bytes, struct fault *fault)
{
    if (!storage_exists(path))
        return fail_input(fault, "%s does not exist", path);
    *bytes = storage_read_file(path, most_bytes, length, fault);
    return *bytes && (text_ends_with(path, "vecs") ? rows_of_vecs : rows_of_block)(
                         rows, path, (const uint8_t *)*bytes, *length, width, fault);
}

static bool element_by_name(const char *path, enum element *element, struct fault *fault)
{
    static const struct {
        const char *suffix;
        enum element element;
    } kinds[] = {{".fbin", ELEMENT_FLOAT32},
                 {".fvecs", ELEMENT_FLOAT32},
                 {".u8bin", ELEMENT_UINT8},
                 {".bvecs", ELEMENT_UINT8},
                 {".i8bin", ELEMENT_INT8}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (text_ends_with(path, kinds[kind].suffix)) {
            *element = kinds[kind].element;
            return true;
        }
    }
    return text_ends_with(path, ".bin") ||
           fail_input(fault,
                      "ai_query_file=%s: expected a name that ends in .fbin, .u8bin, .i8bin, .bin, "
                      ".fvecs or .bvecs",
                      path);
}

static bool check_finite(const struct queries *queries, struct fault *fault)
{
    const struct vector_rows *rows = &queries->vectors;
    for (uint64_t row = 0; queries->element == ELEMENT_FLOAT32 && row < rows->count; row++) {
        for (uint64_t column = 0; column < rows->columns; column++) {
            float value;
            elements_to_floats(ELEMENT_FLOAT32, rows->first + row * rows->stride + 4 * column, 1,
                               &value);
            if (!isfinite(value))
                return fail_input(fault, "%s: query %" PRIu64 " holds a value that is no number",
                                  queries->path, row);
        }
    }
    return true;
}

bool queries_load(struct queries *queries, const char *path, enum element element,
                  size_t most_bytes, struct fault *fault)
{
    struct vector_rows *rows = &queries->vectors;
    size_t length;
    queries->path = path;
    queries->element = element;
    if (!element_by_name(path, &queries->element, fault) ||
        !load_rows(rows, &queries->vector_bytes, &length, path, element_bytes(queries->element),
                   most_bytes, fault))
        return false;
    if (length > 8 + rows->count * rows->stride)
        return fail_input(fault,
                          "%s is too long for values of %u bytes: check its name and "
                          "ai_element",
                          path, element_bytes(queries->element));
    return (rows->columns <= DIMENSIONS_MOST ||
            fail_input(fault, "%s: expected at most %d dimensions", path, DIMENSIONS_MOST)) &&
           check_finite(queries, fault);
}

bool queries_load_truth(struct queries *queries, const char *path, uint64_t top_k,
                        size_t most_bytes, struct fault *fault)
{
    const struct vector_rows *truth = &queries->truth;
    size_t length;
    if (!load_rows(&queries->truth, &queries->truth_bytes, &length, path, 4, most_bytes, fault))
        return false;
    if (truth->count != queries->vectors.count)
        return fail_input(fault, "%s answers %" PRIu64 " queries, and %s has %" PRIu64, path,
                          truth->count, queries->path, queries->vectors.count);
    return truth->columns >= top_k ||
           fail_input(fault,
                      "%s has %" PRIu64 " neighbours per query, fewer than ai_top_k=%" PRIu64, path,
                      truth->columns, top_k);
}

void queries_release(struct queries *queries)
{
    free(queries->vector_bytes);
    free(queries->truth_bytes);
}

void queries_vector(const struct queries *queries, uint64_t query, float *vector)
{
    const struct vector_rows *rows = &queries->vectors;
    elements_to_floats(queries->element, rows->first + query * rows->stride, rows->columns, vector);
}

unsigned queries_recalled(const struct queries *queries, uint64_t query, uint64_t top_k,
                          const uint64_t *found, unsigned count)
{
    const uint8_t *row = queries->truth.first + query * queries->truth.stride;
    unsigned recalled = 0;
    for (uint64_t rank = 0; rank < top_k; rank++) {
        uint64_t id = load_little(row + 4 * rank, 4);
        unsigned at = 0;
        while (at < count && found[at] != id)
            at++;
        recalled += at < count;
    }
    return recalled;
}

bool queries_fit(const struct queries *queries, const char *index, uint64_t dimensions,
                 struct fault *fault)
{
    return queries->vectors.columns == dimensions ||
           fail_input(fault, "%s has vectors of %" PRIu64 " dimensions, and %s of %" PRIu64,
                      queries->path, queries->vectors.columns, index, dimensions);
}
