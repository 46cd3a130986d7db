#include "stored.h"

#include "numbers.h"
#include "report.h"
#include "storage.h"

#include <string.h>

#define LAYOUT_VERSION 1

void stored_render(const struct stored_file *file, struct rendering *rendering)
{
    content_fill(rendering->content, rendering->file, rendering->offset, rendering->buffer,
                 rendering->length);
    if (file->overlay)
        file->overlay(file->source, rendering);
}

static uint64_t size_of(const void *source, uint64_t number)
{
    (void)number;
    return ((const struct stored_file *)source)->bytes;
}

static bool render(const void *source, struct rendering *rendering, struct fault *fault)
{
    (void)fault;
    stored_render(source, rendering);
    return true;
}

static struct file_names names_of(const struct stored_file *file)
{
    return (struct file_names){.stem = file->stem, .suffix = file->suffix, .unnumbered = true};
}

static json_t *versioned(json_t *shape)
{
    report_count(shape, "layout_version", LAYOUT_VERSION);
    return shape;
}

bool stored_add_missing(const struct stored_file *file, const struct job *job, json_t *shape,
                        uint64_t *bytes, struct fault *fault)
{
    char folder[PATH_MAX], path[PATH_MAX];
    bool found = shape ? layout_folder(job, versioned(shape), folder, fault) : fail_memory(fault);
    json_decref(shape);
    if (!found)
        return false;
    struct file_names names = names_of(file);
    uint64_t present = 0;
    file_names_path(&names, folder, 0, path);
    if (storage_exists(path) && !storage_file_bytes(path, &present, fault))
        return false;
    *bytes += file->bytes - smaller(file->bytes, present);
    return true;
}

bool stored_lay_out(struct stored_file *file, struct job *job, json_t *shape, struct fault *fault)
{
    struct file_family family = {
        .name = file->stem,
        .names = names_of(file),
        .files = 1,
        .mean_bytes = file->bytes,
        .divisible = true,
        .source = file,
        .size = size_of,
        .render = render,
    };
    if (!layout_dataset(job, versioned(shape), &family, 1, &file->dataset, fault))
        return false;
    file_names_path(&family.names, file->dataset.folder, 0, file->path);
    return true;
}

bool stored_adopt(const struct stored_file *file, struct job *job, struct fault *fault)
{
    return job_inspect_storage(job, file->path, fault) &&
           (!job_evicts(job) || storage_flush(file->path, fault));
}

bool stored_verify(const struct stored_file *file, const struct op *op, uint8_t *scratch,
                   struct fault *fault)
{
    struct rendering expected = {&file->dataset.content, .offset = op->offset, .buffer = scratch,
                                 .length = op->needed};
    stored_render(file, &expected);
    if (memcmp(scratch, op->buffer, op->needed) == 0)
        return true;
    uint64_t sound = 0;
    while (scratch[sound] == op->buffer[sound])
        sound++;
    return fail_wrong_byte(fault, file->path, op->offset + sound);
}
