/*
 * The bytes the suite writes: a pure function of a seed, a stream (a file or a tensor) and an
 * offset. Unless asked otherwise they do not compress, and no 512-byte block occurs twice.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct content {
    uint64_t seed;
    unsigned compress_percent; /* this share of every 512 bytes is zero */
    unsigned dedupe_percent;   /* this share of a stream's 4 KiB pages repeats other pages */
};

void content_fill(const struct content *content, uint64_t stream, uint64_t offset, void *buffer,
                  size_t length);

/* The number of leading bytes that are as content_fill makes them: `length` if all are. */
size_t content_match(const struct content *content, uint64_t stream, uint64_t offset,
                     const void *buffer, size_t length);
