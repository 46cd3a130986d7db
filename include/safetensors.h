/* Reads the header of a safetensors file that someone else wrote. */
#pragma once

#include "fault.h"

#include <stddef.h>
#include <stdint.h>

#define SAFETENSORS_SUFFIX ".safetensors"
#define SAFETENSORS_HEADER_MOST UINT64_C(100000000)

struct stored_tensor {
    const char *name;
    uint64_t offset, bytes; /* in the file */
    size_t dimensions;
    uint64_t rows, columns; /* the first two dimensions; 1 where it has none */
};

/* From the first 8 bytes of a file that has as many: where its data starts. */
bool safetensors_data_start(const uint8_t *start, uint64_t file_bytes, const char *path,
                            uint64_t *data_at, struct fault *fault);

/*
 * Checks the file's first `data_at` bytes as the format's own library does, and then shows `visit`
 * the tensors in stored order.
 */
bool safetensors_read_header(const uint8_t *start, uint64_t data_at, uint64_t file_bytes,
                             const char *path,
                             void (*visit)(void *context, const struct stored_tensor *tensor),
                             void *context, struct fault *fault);
