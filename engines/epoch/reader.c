#include "reader.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

enum { UNOPENED = -1, OPENING = -2 };
enum { NUMPY_FIRST_BYTES = 4096, ZIP_END_BYTES = 22, TAG_ZIP_END = 1 };

bool reader_pool_init(struct reader_pool *pool, const struct sample_set *const sets[2],
                      struct fault *fault)
{
    for (size_t index = 0; index < COUNT_OF(pool->kept); index++) {
        const struct sample_set *set = sets[index];
        uint64_t count = set->samples_per_file > 1 ? smaller(set->files, pool->kept_most) : 0;
        if (!count)
            continue;
        int *handles = malloc(count * sizeof *handles);
        if (!handles)
            return fail_memory(fault);
        for (uint64_t file = 0; file < count; file++)
            handles[file] = UNOPENED;
        pool->kept[index] = (struct kept_files){set, handles};
    }
    return true;
}

void reader_pool_release(struct reader_pool *pool)
{
    for (size_t index = 0; index < COUNT_OF(pool->kept); index++)
        free(pool->kept[index].handles);
}

bool reader_init(struct reader *reader, const struct sample_set *set, struct fault *fault)
{
    *reader = (struct reader){.stage = READER_DONE};
    return !set->dataset ||
           (reader->path_room = malloc(strlen(set->dataset->folder) + set->path_bytes)) ||
           fail_memory(fault);
}

void reader_release(struct reader *reader)
{
    npz_checker_destroy(reader->checker);
    free(reader->path_room);
}

static bool is_wanted(const struct reader *reader)
{
    switch (reader->stage) {
    case READER_OPEN:
        return reader->opened;
    case READER_EVICT:
        return reader->evicts && reader->sample.length;
    case READER_PROBE:
        return reader->probes && reader->sample.length;
    case READER_READ:
        return reader->position < reader->sample.offset + reader->sample.length;
    case READER_CLOSE:
        return reader->opened && !reader->kept_handle;
    default:
        return true;
    }
}

static void skip_unwanted(struct reader *reader)
{
    while (!is_wanted(reader))
        reader->stage++;
}

/* A file that another reader is opening, or that has no place, is opened for this sample alone. */
static void find_handle(struct reader *reader, struct reader_pool *pool)
{
    const struct kept_files *kept = &pool->kept[reader->set != pool->kept[0].set];
    uint64_t file = reader->sample.file;
    int *handle = kept->set == reader->set && file < pool->kept_most ? &kept->handles[file] : NULL;
    reader->handle = handle ? *handle : UNOPENED;
    reader->opened = reader->handle < 0;
    reader->kept_handle = handle && *handle == UNOPENED ? handle : NULL;
    if (reader->kept_handle)
        *reader->kept_handle = OPENING;
}

bool reader_begin(struct reader *reader, struct reader_pool *pool, const struct sample_set *set,
                  uint64_t index, bool evicts, struct fault *fault)
{
    reader->set = set;
    reader->sample = sample_locate(set, index);
    reader->path = sample_path(set, reader->sample.file, reader->path_room);
    reader->position = reader->sample.offset;
    reader->started = 0;
    reader->evicts = evicts;
    reader->probes = !pool->job->fio.direct && pool->samples_begun++ % pool->probe_stride == 0;
    find_handle(reader, pool);
    reader->stage = READER_OPEN;
    skip_unwanted(reader);
    reader->seeks_directory = reader->sample.is_npz && pool->reads_as_numpy;
    reader->sample.is_npz &= !job_leaves_reads_on_gpu(pool->job);
    if (!reader->sample.is_npz)
        return true;
    if (!reader->checker && !(reader->checker = npz_checker_create()))
        return fail_memory(fault);
    npz_checker_begin(reader->checker, reader->path);
    return true;
}

static void plan_eviction(const struct reader *reader, struct op *op)
{
    const struct sample *sample = &reader->sample;
    op->kind = OP_EVICT;
    /* Only a whole-file eviction is sure to get the large pages that other programs left. */
    if (reader->opened && sample->file_bytes > MIB)
        return;
    op->offset = reader->opened ? 0 : align_down(sample->offset, EVICTION_GRAIN);
    uint64_t end = reader->opened ? sample->file_bytes : sample->offset + sample->length;
    op->length = align_up(end, EVICTION_GRAIN) - op->offset;
}

static void plan_read(const struct reader *reader, const struct reader_pool *pool, struct op *op)
{
    const struct job *job = pool->job;
    uint64_t end = reader->sample.offset + reader->sample.length;
    /* One byte more shows a file that has grown. */
    uint64_t asked_end = end + (job->options.verify && end == reader->sample.file_bytes);
    op->kind = OP_READ;
    op->offset = align_down(reader->position, job->alignment);
    op->length = smaller(align_up(asked_end, job->alignment) - op->offset, pool->request_bytes);
    if (reader->sample.is_npz && pool->reads_as_numpy)
        op->length = smaller(op->length, op->offset ? NUMPY_STEP_BYTES : NUMPY_FIRST_BYTES);
    if (reader->seeks_directory && op->offset) {
        op->tag = TAG_ZIP_END;
        op->offset = end - ZIP_END_BYTES;
        op->length = ZIP_END_BYTES;
    }
    op->unseen = job_leaves_reads_on_gpu(job);
    op->needed = smaller(op->length, end - op->offset);
    op->file_size = reader->sample.file_bytes;
}

void reader_plan(struct reader *reader, const struct reader_pool *pool, struct op *op)
{
    op->path = reader->path;
    op->file = reader->handle;
    switch (reader->stage) {
    case READER_OPEN:
        op->kind = OP_OPEN;
        op->flags = (pool->job->fio.direct ? OPEN_DIRECT : 0) |
                    (reader->set->samples_per_file > 1 ? OPEN_RANDOM : 0);
        break;
    case READER_EVICT:
        plan_eviction(reader, op);
        break;
    case READER_PROBE:
        op->kind = OP_PROBE;
        op->offset = reader->sample.offset;
        op->length = reader->sample.length;
        op->tolerated = ENODATA;
        break;
    case READER_READ:
        plan_read(reader, pool, op);
        break;
    default:
        op->kind = OP_CLOSE;
    }
}

static bool take_bytes(struct reader *reader, const struct job *job, const struct op *op,
                       struct fault *fault)
{
    const struct sample *sample = &reader->sample;
    uint64_t skipped = reader->position - op->offset, length = op->needed - skipped;
    reader->position += length;
    reader->load.bytes += length;
    if (job->options.verify && !sample_verify(reader->set, sample, reader->path, op->offset,
                                              op->buffer, (size_t)op->result, fault))
        return false;
    return !sample->is_npz ||
           (npz_checker_feed(reader->checker, op->buffer + skipped, length, fault) &&
            (reader->position < sample->length || npz_checker_end(reader->checker, fault)));
}

bool reader_complete(struct reader *reader, const struct reader_pool *pool, const struct op *op,
                     struct fault *fault)
{
    if (!reader->started)
        reader->started = op->started;
    if (op->kind == OP_OPEN) {
        reader->handle = (int)op->result;
        if (reader->kept_handle)
            *reader->kept_handle = reader->handle;
    }
    if (op->kind == OP_PROBE && op->result >= 0) {
        reader->load.probed_bytes += op->length;
        reader->load.cached_bytes += (uint64_t)op->result;
    }
    if (op->kind != OP_READ)
        reader->stage++;
    else if (op->tag == TAG_ZIP_END)
        reader->seeks_directory = false;
    else if (!take_bytes(reader, pool->job, op, fault))
        return false;
    skip_unwanted(reader);
    reader->load.samples += reader->stage == READER_DONE;
    return true;
}
