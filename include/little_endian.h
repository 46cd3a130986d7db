/* Unaligned little-endian fields of stored formats. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t load_little(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    for (size_t byte = 0; byte < width; byte++)
        value |= (uint64_t)at[byte] << (8 * byte);
    return value;
}

/* Returns where the next field goes. */
static inline uint8_t *store_little(uint8_t *at, uint64_t value, size_t width)
{
    for (size_t byte = 0; byte < width; byte++)
        at[byte] = (uint8_t)(value >> (8 * byte));
    return at + width;
}
