/*
 *   0      u64   N, at most 100,000,000
 *   8      JSON  {"<name>": {"dtype", "shape", "data_offsets": [begin, end]}, "__metadata__": {}}
 *   8 + N        data, which the tensors cover with no gap, overlap or remainder
 */
#include "safetensors.h"

#include "little_endian.h"
#include "numbers.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGED "%s has a damaged safetensors header: "

bool safetensors_data_start(const uint8_t *start, uint64_t file_bytes, const char *path,
                            uint64_t *data_at, struct fault *fault)
{
    uint64_t length = load_little(start, 8);
    *data_at = 8 + length;
    return length <= smaller(SAFETENSORS_HEADER_MOST, file_bytes - 8) ||
           fail_corrupt(fault, DAMAGED "it claims %" PRIu64 " bytes, in a file of %" PRIu64, path,
                        length, file_bytes);
}

/* Every type's name has its width in bits after the first letters: F4, BF16, F8_E5M2. */
static uint64_t bits_of(const char *dtype)
{
    if (strcmp(dtype, "BOOL") == 0)
        return 8;
    uint64_t bits = strtoull(dtype + strspn(dtype, "BCFIU"), NULL, 10);
    return bits <= 64 ? bits : 0;
}

static bool read_entry(const json_t *entry, struct stored_tensor *tensor)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack((json_t *)entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                    "data_offsets", &begin, &end) ||
        !json_is_array(shape) || begin < 0 || end < begin || !bits_of(dtype))
        return false;
    uint64_t bits = bits_of(dtype), lengths[2] = {1, 1};
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const json_t *length = json_array_get(shape, axis);
        if (!json_is_integer(length) || json_integer_value(length) < 0)
            return false;
        bits = multiply_capped(bits, (uint64_t)json_integer_value(length));
        if (axis < COUNT_OF(lengths))
            lengths[axis] = (uint64_t)json_integer_value(length);
    }
    *tensor =
        (struct stored_tensor){tensor->name,           (uint64_t)begin, (uint64_t)(end - begin),
                               json_array_size(shape), lengths[0],      lengths[1]};
    return bits % 8 == 0 && bits / 8 == tensor->bytes;
}

static int by_place(const void *one, const void *other)
{
    const struct stored_tensor *a = one, *b = other;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static bool read_entries(json_t *header, struct stored_tensor *tensors, size_t *count,
                         const char *path, struct fault *fault)
{
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "__metadata__") == 0)
            continue;
        tensors[*count].name = name;
        if (!read_entry(json_object_iter_value(at), &tensors[(*count)++]))
            return fail_corrupt(fault, DAMAGED "the dtype, shape and offsets of %.200s disagree",
                                path, name);
    }
    qsort(tensors, *count, sizeof *tensors, by_place);
    return true;
}

static bool check_cover(const struct stored_tensor *tensors, size_t count, uint64_t data_bytes,
                        const char *path, struct fault *fault)
{
    uint64_t covered = 0;
    for (size_t index = 0; index < count; covered += tensors[index++].bytes) {
        if (tensors[index].offset != covered)
            return fail_corrupt(fault, DAMAGED "a gap or an overlap comes before %.200s", path,
                                tensors[index].name);
    }
    return covered == data_bytes ||
           fail_corrupt(fault, "%s has %" PRIu64 " bytes of tensors, and its header lists %" PRIu64,
                        path, data_bytes, covered);
}

bool safetensors_read_header(const uint8_t *start, uint64_t data_at, uint64_t file_bytes,
                             const char *path,
                             void (*visit)(void *context, const struct stored_tensor *tensor),
                             void *context, struct fault *fault)
{
    json_error_t error;
    json_t *header =
        json_loadb((const char *)start + 8, data_at - 8, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        return fail_corrupt(fault, DAMAGED "%s", path, error.text);
    struct stored_tensor *tensors = calloc(json_object_size(header) + 1, sizeof *tensors);
    size_t count = 0;
    bool read = (tensors || fail_memory(fault)) &&
                (json_is_object(header) || fail_corrupt(fault, DAMAGED "not an object", path)) &&
                read_entries(header, tensors, &count, path, fault) &&
                check_cover(tensors, count, file_bytes - data_at, path, fault);
    for (size_t index = 0; read && index < count; index++) {
        tensors[index].offset += data_at;
        visit(context, &tensors[index]);
    }
    free(tensors);
    json_decref(header);
    return read;
}
