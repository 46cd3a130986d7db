#include "upkeep.h"

#include "cache_share.h"
#include "numbers.h"
#include "random.h"

#include <stdlib.h>

bool upkeep_init(struct upkeep *upkeep, const struct job *job, struct tally *tally)
{
    const struct vector *vector = job->workload;
    unsigned files = vector->documents.bytes ? 2 : 1;
    *upkeep = (struct upkeep){
        .job = job,
        .tally = tally,
        .files = {&vector->index->file, &vector->documents},
        .file_count = files,
        .unready = files,
        /* Each is left by an operation that ended, and they go out before any other. */
        .evictions = calloc(job->depth, sizeof *upkeep->evictions),
    };
    return upkeep->evictions;
}

void upkeep_release(struct upkeep *upkeep)
{
    free(upkeep->evictions);
}

static void aim(struct upkeep *upkeep, enum op_kind kind, unsigned file, struct op *op)
{
    op->kind = kind;
    op->path = upkeep->files[file]->path;
    op->file = upkeep->handles[file];
    op->owner = upkeep;
    op->tag = file;
}

bool upkeep_plan(struct upkeep *upkeep, struct op *op)
{
    if (upkeep->eviction_count) {
        const struct eviction *eviction = &upkeep->evictions[--upkeep->eviction_count];
        aim(upkeep, OP_EVICT, eviction->file, op);
        op->offset = eviction->offset;
        op->length = eviction->length;
    } else if (upkeep->probe == PROBE_BACK) {
        upkeep->probe = PROBE_NONE;
        upkeep->probed.buffer = op->buffer;
        *op = upkeep->probed;
    } else if (upkeep->opens_planned < upkeep->file_count) {
        aim(upkeep, OP_OPEN, upkeep->opens_planned++, op);
        op->flags = OPEN_RANDOM | (upkeep->job->fio.direct ? OPEN_DIRECT : 0);
    } else {
        return false;
    }
    return true;
}

static void evict_later(struct upkeep *upkeep, struct eviction eviction)
{
    if (upkeep->eviction_count < upkeep->job->depth)
        upkeep->evictions[upkeep->eviction_count++] = eviction;
}

void upkeep_complete(struct upkeep *upkeep, const struct op *op)
{
    if (op->kind == OP_OPEN) {
        upkeep->handles[op->tag] = (int)op->result;
        if (job_evicts(upkeep->job))
            evict_later(upkeep, (struct eviction){.file = (unsigned)op->tag});
        else
            upkeep->unready--;
    } else if (op->kind == OP_EVICT) {
        upkeep->unready -= !op->length;
    } else {
        upkeep->probe = PROBE_BACK;
        if (op->result >= 0) {
            upkeep->tally->counters[VECTOR_PROBED_BYTES] += op->length;
            upkeep->tally->counters[VECTOR_CACHED_BYTES] += (uint64_t)op->result;
        }
    }
}

void upkeep_send(struct upkeep *upkeep, unsigned file, struct op *op)
{
    const struct job *job = upkeep->job;
    op->path = upkeep->files[file]->path;
    op->file = upkeep->handles[file];
    op->file_size = upkeep->files[file]->bytes;
    /* At random, since a fixed stride could fall in step with the reads of a query. */
    if (job->fio.direct || job->objects || upkeep->probe != PROBE_NONE ||
        random_at(0, upkeep->reads++) % cache_probe_stride(UINT64_MAX))
        return;
    upkeep->probe = PROBE_OUT;
    upkeep->probed = *op;
    aim(upkeep, OP_PROBE, file, op);
    op->tolerated = ENODATA;
}

void upkeep_note_read(struct upkeep *upkeep, unsigned file, const struct op *op)
{
    if (!job_evicts(upkeep->job))
        return;
    uint64_t start = align_down(op->offset, EVICTION_GRAIN);
    evict_later(
        upkeep,
        (struct eviction){file, start, align_up(op->offset + op->length, EVICTION_GRAIN) - start});
}
