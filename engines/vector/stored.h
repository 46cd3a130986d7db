/* One of the two large files that queries read: the index, or the document store. */
#pragma once

#include "layout.h"
#include "op.h"

/* The natural size of a request, where a list, a document or a segment needs several. */
#define PIECE_BYTES (UINT64_C(256) * 1024)

struct stored_file {
    char path[PATH_MAX];
    uint64_t bytes;
    /* Generated files only. */
    const char *stem, *suffix;
    void (*overlay)(const void *source, struct rendering *rendering); /* on the content; optional */
    const void *source;
    struct dataset dataset;
};

/* Adds what a generated file has yet to take on storage. `shape` is consumed. */
bool stored_add_missing(const struct stored_file *file, const struct job *job, json_t *shape,
                        uint64_t *bytes, struct fault *fault);

/* Writes what is missing. `shape` is consumed. */
bool stored_lay_out(struct stored_file *file, struct job *job, json_t *shape, struct fault *fault);

/* For a user's file: notes in the job how its storage is to be driven. */
bool stored_adopt(const struct stored_file *file, struct job *job, struct fault *fault);

/* Fills the rendering's buffer, as a function of its content and offset. */
void stored_render(const struct stored_file *file, struct rendering *rendering);

/* Checks what a read returned against what was written. `scratch` is as large as its buffer. */
bool stored_verify(const struct stored_file *file, const struct op *op, uint8_t *scratch,
                   struct fault *fault);

/* Where the byte at a file offset lies in a finished read. */
static inline const uint8_t *stored_at(const struct op *op, uint64_t offset)
{
    return op->buffer + (offset - op->offset);
}
