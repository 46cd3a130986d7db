/*
 * A clone's share of the preprocessing workers. A worker makes one shard at a time from a run of
 * raw samples, with one operation in flight: it reads, packs, and writes what has piled up.
 */
#include "cache_share.h"
#include "numbers.h"
#include "packer.h"
#include "pipeline.h"
#include "queue.h"
#include "random.h"
#include "sink.h"

#include <stdlib.h>
#include <string.h>

enum source_stage {
    SOURCE_CLOSED,
    SOURCE_OPEN,
    SOURCE_EVICT,
    SOURCE_PROBE,
    SOURCE_READ,
    SOURCE_CLOSE
};

/* The part of a raw file that goes into the shard. */
struct source {
    enum source_stage stage;
    struct raw_range range;
    uint64_t end;
    int handle;
    bool probes;
    char *path_room;
};

struct worker {
    struct source source;
    struct packer packer;
    struct sink sink;
    struct raw_piece piece; /* read, and not yet packed */
    uint8_t *piece_room;
    uint64_t number, own_shard, lap;
    uint64_t first_sample, end_sample, started;
    struct worker *next;
};

struct preprocessor {
    struct planner planner;
    const struct job *job;
    const struct pipeline *pipeline;
    struct tally *tally;
    struct {
        struct worker *first, *last;
    } ready;
    uint64_t probe_stride, sources_begun;
    uint64_t working, worker_count;
    struct worker workers[];
};

static void begin_shard(const struct preprocessor *preprocessor, struct worker *worker,
                        uint64_t now)
{
    const struct preprocess *preprocess = &preprocessor->pipeline->preprocess;
    uint64_t shard = preprocess_shard_number(preprocessor->job, worker->own_shard);
    uint64_t records = preprocess->records_per_shard;
    worker->first_sample = filter_sample_of(shard * records, preprocess->keep_percent);
    worker->end_sample = smaller(preprocess->samples,
                                 filter_sample_of((shard + 1) * records, preprocess->keep_percent));
    worker->started = now;
    packer_begin(&worker->packer, worker->first_sample,
                 preprocessor->job->nonce ^ scramble(worker->lap));
    sink_begin(&worker->sink, &TFRECORD_NAMES("train"), shard, 0, worker->lap > 0);
}

static void begin_source(struct preprocessor *preprocessor, struct worker *worker)
{
    const struct raw_data *raw = &preprocessor->pipeline->preprocess.raw;
    struct source *source = &worker->source;
    uint64_t sample = worker->packer.sample;
    source->range = raw_data_locate(raw, sample, source->path_room);
    source->end = source->range.offset +
                  smaller(source->range.file_bytes - source->range.offset,
                          multiply_capped(worker->end_sample - sample, raw->sample_bytes));
    source->probes = !preprocessor->job->fio.direct &&
                     preprocessor->sources_begun++ % preprocessor->probe_stride == 0;
    source->stage = SOURCE_OPEN;
}

static void plan_source(const struct preprocessor *preprocessor, const struct source *source,
                        struct op *op)
{
    const struct job *job = preprocessor->job;
    const struct raw_range *range = &source->range;
    op->path = range->path;
    op->file = source->handle;
    op->file_size = range->file_bytes;
    switch (source->stage) {
    case SOURCE_OPEN:
        op->kind = OP_OPEN;
        op->flags = job->fio.direct ? OPEN_DIRECT : 0;
        break;
    case SOURCE_EVICT:
        op->kind = OP_EVICT;
        op->offset = align_down(range->offset, EVICTION_GRAIN);
        /* Only a whole-file eviction is sure to get the large pages that other programs left. */
        if (range->offset || source->end < range->file_bytes)
            op->length = align_up(source->end, EVICTION_GRAIN) - op->offset;
        break;
    case SOURCE_PROBE:
        op->kind = OP_PROBE;
        op->offset = range->offset;
        op->length = source->end - range->offset;
        op->tolerated = ENODATA;
        break;
    case SOURCE_READ:
        op_read_range(op, range->offset, source->end, job->alignment,
                      preprocessor->pipeline->request_bytes);
        break;
    default:
        op->kind = OP_CLOSE;
    }
}

/* False if it only computed. */
static bool plan_worker(struct preprocessor *preprocessor, struct worker *worker,
                        struct plan_turn *turn)
{
    struct packer *packer = &worker->packer;
    if (worker->sink.stage == SINK_CLOSED)
        begin_shard(preprocessor, worker, turn->now);
    if (worker->sink.stage == SINK_WRITABLE && !packer_ready(packer)) {
        if (worker->piece.length) {
            packer_feed(packer, &worker->piece);
            return false;
        }
        if (worker->source.stage == SOURCE_CLOSED && packer->sample < worker->end_sample)
            begin_source(preprocessor, worker);
        if (worker->source.stage != SOURCE_CLOSED) {
            plan_source(preprocessor, &worker->source, turn->op);
            turn->op->tag = true;
            return true;
        }
        if (!packer->ended)
            packer_end(packer);
        if (!packer_ready(packer))
            sink_end(&worker->sink);
    }
    if (worker->sink.stage == SINK_WRITABLE) {
        sink_plan_write(&worker->sink, turn->op, packer_ready(packer));
        packer_take(packer, turn->op->buffer);
    } else {
        sink_plan(&worker->sink, turn->op);
    }
    return true;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct preprocessor *preprocessor = (struct preprocessor *)planner;
    struct worker *worker = queue_pop(&preprocessor->ready);
    if (!worker)
        return preprocessor->working ? PLAN_WAIT : PLAN_DONE;
    if (plan_worker(preprocessor, worker, turn)) {
        turn->op->owner = worker;
        return PLAN_ISSUE;
    }
    /* After each slice of work the loop looks for completions. */
    queue_push(&preprocessor->ready, worker);
    turn->wake_at = turn->now;
    return PLAN_WAIT;
}

static bool take_bytes(const struct preprocessor *preprocessor, struct worker *worker,
                       const struct op *op, struct fault *fault)
{
    struct raw_range *range = &worker->source.range;
    struct raw_piece *piece = &worker->piece;
    size_t skipped = range->offset - op->offset;
    *piece = (struct raw_piece){op->buffer + skipped, op->needed - skipped, range->offset,
                                range->file_bytes};
    if (preprocessor->job->options.verify) {
        size_t sound = content_match(&preprocessor->pipeline->preprocess.raw.dataset.content,
                                     range->stream, piece->offset, piece->bytes, piece->length);
        if (sound < piece->length)
            return fail_wrong_byte(fault, range->path, piece->offset + sound);
    }
    range->offset += piece->length;
    if (range->offset == worker->source.end)
        worker->source.stage = SOURCE_CLOSE;
    packer_feed(&worker->packer, piece);
    piece->bytes = memcpy(worker->piece_room, piece->bytes, piece->length);
    return true;
}

static void advance_source(struct preprocessor *preprocessor, struct source *source,
                           const struct op *op)
{
    uint64_t *counters = preprocessor->tally->counters;
    counters[COUNTER_FILE_OPERATIONS] += op->kind == OP_OPEN || op->kind == OP_CLOSE;
    if (op->kind == OP_OPEN)
        source->handle = (int)op->result;
    if (op->kind == OP_PROBE && op->result >= 0) {
        counters[COUNTER_PROBED_BYTES] += op->length;
        counters[COUNTER_CACHED_BYTES] += (uint64_t)op->result;
    }
    do
        source->stage = source->stage == SOURCE_CLOSE ? SOURCE_CLOSED : source->stage + 1;
    while ((source->stage == SOURCE_EVICT && !job_evicts(preprocessor->job)) ||
           (source->stage == SOURCE_PROBE && !source->probes));
}

static void end_shard(struct preprocessor *preprocessor, struct worker *worker, uint64_t now)
{
    const struct preprocess *preprocess = &preprocessor->pipeline->preprocess;
    const struct packer *packer = &worker->packer;
    uint64_t *counters = preprocessor->tally->counters;
    counters[COUNTER_RAW_SAMPLES] += packer->sample - worker->first_sample;
    counters[COUNTER_RAW_BYTES] += packer->raw_bytes;
    counters[COUNTER_RECORDS] += packer->records;
    counters[COUNTER_RECORD_BYTES] += packer->record_bytes;
    counters[COUNTER_SHARD_BYTES] += packer->packed_bytes;
    histogram_add(&preprocessor->tally->latencies[LATENCY_SHARD], now - worker->started);
    if ((worker->own_shard += preprocessor->job->needs.tasks) >= preprocess->own_shards) {
        worker->own_shard = worker->number;
        worker->lap++;
    }
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct preprocessor *preprocessor = (struct preprocessor *)planner;
    struct worker *worker = op->owner;
    bool of_source = op->tag;
    if (op->kind == OP_READ) {
        if (!take_bytes(preprocessor, worker, op, fault))
            return false;
    } else if (of_source) {
        advance_source(preprocessor, &worker->source, op);
    } else {
        sink_complete(&worker->sink, op);
        if (op->kind == OP_CLOSE)
            end_shard(preprocessor, worker, op->finished);
    }
    if (worker->lap < preprocessor->pipeline->laps)
        queue_push(&preprocessor->ready, worker);
    else
        preprocessor->working--;
    return true;
}

static void destroy(struct planner *planner)
{
    struct preprocessor *preprocessor = (struct preprocessor *)planner;
    for (uint64_t index = 0; index < preprocessor->worker_count; index++) {
        struct worker *worker = &preprocessor->workers[index];
        packer_release(&worker->packer);
        sink_release(&worker->sink);
        free(worker->source.path_room);
        free(worker->piece_room);
    }
    free(preprocessor);
}

static bool hire_worker(struct preprocessor *preprocessor, uint64_t number, struct fault *fault)
{
    const struct pipeline *pipeline = preprocessor->pipeline;
    const struct raw_data *raw = &pipeline->preprocess.raw;
    struct worker *worker = &preprocessor->workers[preprocessor->worker_count++];
    worker->own_shard = worker->number = number;
    worker->packer =
        (struct packer){pipeline->packing.compression, raw->sample_bytes,
                        pipeline->preprocess.keep_percent, .write_bytes = pipeline->request_bytes};
    worker->source.path_room = malloc(strlen(raw->dataset.folder) + FILE_NAME_ROOM);
    worker->piece_room = malloc(pipeline->request_bytes);
    if (!worker->source.path_room || !worker->piece_room ||
        !sink_init(&worker->sink, preprocessor->job, pipeline->output.folder, preprocessor->tally))
        return fail_memory(fault);
    preprocessor->working++;
    queue_push(&preprocessor->ready, worker);
    return packer_init(&worker->packer, fault);
}

struct planner *preprocessor_create(const struct job *job, unsigned clone, struct tally *tally,
                                    struct fault *fault)
{
    const struct pipeline *pipeline = job->workload;
    const struct preprocess *preprocess = &pipeline->preprocess;
    if (preprocess->input && !input_check_complete(preprocess->raw.dataset.folder, fault))
        return NULL;
    uint64_t workers = divide_up(job->needs.tasks, job->clones);
    struct preprocessor *preprocessor =
        calloc(1, sizeof *preprocessor + workers * sizeof(struct worker));
    if (!preprocessor) {
        fail_memory(fault);
        return NULL;
    }
    *preprocessor = (struct preprocessor){
        .planner = {.next = next, .complete = complete, .destroy = destroy},
        .job = job,
        .pipeline = pipeline,
        .tally = tally,
        .probe_stride = cache_probe_stride(preprocess->own_shards),
    };
    for (uint64_t number = clone; number < job->needs.tasks; number += job->clones) {
        if (!hire_worker(preprocessor, number, fault)) {
            destroy(&preprocessor->planner);
            return NULL;
        }
    }
    return &preprocessor->planner;
}
