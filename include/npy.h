/* NumPy's npy and npz containers around an array of bytes. */
#pragma once

#include "fault.h"

#include <stddef.h>
#include <stdint.h>

enum { NPY_HEADER_BYTES = 128 };

/* The header of `rows` samples of `row_bytes` unsigned bytes each. */
void npy_header(uint8_t header[NPY_HEADER_BYTES], uint64_t rows, uint64_t row_bytes);

/* The bytes before and after the data of an npz with the arrays `x` (the data) and `y` (a label).
 */
struct npz_frame {
    uint8_t head[256], tail[512];
    size_t head_bytes, tail_bytes;
};

/* `member_crc` is the CRC-32 of npy_header(1, data_bytes) and the data. It does not affect sizes.
 */
void npz_frame(struct npz_frame *frame, uint64_t data_bytes, uint32_t member_crc, uint64_t label);

/* Checks the CRC of each member of an npz that is fed to it front to back, in pieces of any size.
 */
struct npz_checker;

struct npz_checker *npz_checker_create(void);
void npz_checker_destroy(struct npz_checker *checker);
void npz_checker_begin(struct npz_checker *checker, const char *path);
bool npz_checker_feed(struct npz_checker *checker, const uint8_t *bytes, size_t length,
                      struct fault *fault);
bool npz_checker_end(struct npz_checker *checker, struct fault *fault);
