#include "ingest.h"

#include "manifest.h"
#include "numbers.h"
#include "storage.h"

#include <math.h>
#include <stdlib.h>

/* Files are padded to this, so that direct writes need no special tail. */
#define BLOCK_BYTES (4 * KIB)

enum stage { UNLINK, OPEN, WRITE, SYNC, CLOSE };

/* Writes files of one kind, one after another. */
struct lane {
    struct file_names names;
    const struct stored_file *model;
    uint64_t number, offset, bytes;
    enum stage stage;
    unsigned in_flight;
    int handle;
    char path[PATH_MAX];
};

struct ingest {
    const struct job *job;
    const struct vector *vector;
    struct tally *tally;
    struct content content;
    struct lane documents, segments;
    uint64_t measured_from;
};

static struct file_names document_names(void)
{
    return (struct file_names){.stem = "documents_", .suffix = ".bin"};
}

static struct file_names segment_names(const struct vector *vector)
{
    return (struct file_names){.stem = "segment_", .suffix = vector->segment->file.suffix};
}

static uint64_t document_file_bytes(const struct vector *vector)
{
    return vector->options.segment_vectors * vector->options.document_bytes;
}

uint64_t ingest_space_bytes(const struct vector *vector)
{
    return multiply_capped(vector->options.segments_kept,
                           align_up(document_file_bytes(vector), BLOCK_BYTES) +
                               align_up(vector->segment->file.bytes, BLOCK_BYTES));
}

static bool add_bytes(void *total, const struct storage_entry *entry, struct fault *fault)
{
    (void)fault;
    *(uint64_t *)total += entry->bytes;
    return true;
}

static bool claim_names(const struct vector *vector, const struct job *job,
                        struct manifest *manifest, struct fault *fault)
{
    uint64_t kept = vector->options.segments_kept, present = 0, space = ingest_space_bytes(vector);
    const struct file_names names[] = {document_names(), segment_names(vector)};
    if ((manifest->stored && !storage_walk(manifest->folder, add_bytes, &present, fault)) ||
        !storage_check_room(job->fio.directory, space - smaller(space, present), 2 * kept, fault))
        return false;
    for (size_t kind = 0; kind < COUNT_OF(names); kind++) {
        char pattern[FILE_NAME_ROOM];
        file_names_pattern(&names[kind], kept, pattern, sizeof pattern);
        if (!manifest_claim(manifest, pattern, fault))
            return false;
    }
    return manifest_save(manifest, fault);
}

bool ingest_claim(struct vector *vector, struct job *job, struct fault *fault)
{
    json_t *shape =
        json_pack("{s:s, s:o, s:I}", "engine", "vector", "live", json_text(job->fio.name),
                  "first_rank", (json_int_t)job->options.first_rank);
    struct manifest manifest = {0};
    bool claimed =
        (shape || fail_memory(fault)) &&
        manifest_folder(vector->live_folder, job->fio.directory, "vector-live", shape, fault) &&
        manifest_open(&manifest, vector->live_folder, shape, fault) &&
        claim_names(vector, job, &manifest, fault) &&
        job_inspect_folder(job, vector->live_folder, fault);
    manifest_close(&manifest);
    json_decref(shape);
    return claimed;
}

uint64_t ingest_start(const struct job *job)
{
    const struct vector *vector = job->workload;
    return crew_started_at(job->crew) + vector->options.ingest_delay;
}

struct ingest *ingest_create(const struct job *job, struct tally *tally)
{
    const struct vector *vector = job->workload;
    uint64_t block = larger(BLOCK_BYTES, job->alignment);
    struct ingest *ingest = malloc(sizeof *ingest);
    if (ingest)
        *ingest = (struct ingest){
            .job = job,
            .vector = vector,
            .tally = tally,
            .content = job_timed_content(job),
            .documents = {document_names(), &vector->documents,
                          .bytes = align_up(document_file_bytes(vector), block)},
            .segments = {segment_names(vector), &vector->segment->file,
                         .bytes = align_up(vector->segment->file.bytes, block)},
        };
    return ingest;
}

/* When the documents that fill the `number`th file up to `end` have arrived. */
static uint64_t arrival_of(const struct ingest *ingest, uint64_t number, uint64_t end)
{
    const struct vector_options *options = &ingest->vector->options;
    uint64_t within = smaller(divide_up(end, options->document_bytes), options->segment_vectors);
    double documents = (double)number * (double)options->segment_vectors + (double)within;
    return ingest_start(ingest->job) +
           (uint64_t)fmin(0x1p62, documents / options->ingest_rate * (double)SECOND);
}

static uint64_t next_length(const struct ingest *ingest, const struct lane *lane)
{
    return smaller(job_request_bytes(ingest->job, PIECE_BYTES), lane->bytes - lane->offset);
}

static void plan_write(struct ingest *ingest, struct lane *lane, struct op *op)
{
    op->offset = lane->offset;
    op->length = next_length(ingest, lane);
    op->file_size = lane->bytes;
    lane->offset += op->length;
    uint64_t stream = 2 * lane->number + (lane == &ingest->segments);
    stored_render(lane->model, &(struct rendering){&ingest->content, stream, op->offset, op->buffer,
                                                   .length = op->length});
}

static bool plan_lane(struct ingest *ingest, struct lane *lane, struct op *op)
{
    static const enum op_kind kinds[] = {
        [UNLINK] = OP_UNLINK, [OPEN] = OP_OPEN,   [WRITE] = OP_WRITE,
        [SYNC] = OP_SYNC,     [CLOSE] = OP_CLOSE,
    };
    const struct job *job = ingest->job;
    if (lane->stage == WRITE && lane->offset == lane->bytes)
        lane->stage = SYNC;
    /* Buffered writes to one file would only queue for its lock. */
    bool overlaps = lane->stage == WRITE && (job->fio.direct || job->objects);
    if (lane->in_flight >= (overlaps ? INGEST_FILE_DEPTH : 1))
        return false;
    lane->in_flight++;
    op->kind = kinds[lane->stage];
    op->path = lane->path;
    op->file = lane->handle;
    op->owner = lane;
    if (lane->stage == UNLINK) {
        file_names_path(&lane->names, ingest->vector->live_folder,
                        lane->number % ingest->vector->options.segments_kept, lane->path);
        op->tolerated = ENOENT;
    } else if (lane->stage == OPEN) {
        op->flags = OPEN_WRITE | OPEN_NEW | (job->fio.direct ? OPEN_DIRECT : 0);
    } else if (lane->stage == WRITE) {
        plan_write(ingest, lane, op);
    }
    return true;
}

/* When the documents' lane could take its next step, were storage instant. */
static uint64_t documents_due(const struct ingest *ingest)
{
    const struct lane *lane = &ingest->documents;
    return arrival_of(ingest, lane->number,
                      lane->stage < WRITE ? 0 : lane->offset + next_length(ingest, lane));
}

bool ingest_plan(struct ingest *ingest, struct plan_turn *turn)
{
    uint64_t unindexed = ingest->documents.number - ingest->segments.number;
    if (unindexed && plan_lane(ingest, &ingest->segments, turn->op))
        return true;
    if (unindexed == ingest->vector->options.segments_kept)
        return false;
    uint64_t due = documents_due(ingest);
    if (due <= turn->now)
        return plan_lane(ingest, &ingest->documents, turn->op);
    turn->wake_at = smaller(turn->wake_at, due);
    return false;
}

void ingest_complete(struct ingest *ingest, const struct op *op)
{
    struct lane *lane = op->owner;
    struct tally *tally = ingest->tally;
    uint64_t filled = document_file_bytes(ingest->vector);
    lane->in_flight--;
    if (op->kind == OP_OPEN)
        lane->handle = (int)op->result;
    if (op->kind == OP_WRITE) {
        if (lane == &ingest->documents)
            tally->counters[VECTOR_INGESTED_BYTES] +=
                smaller(op->length, filled - smaller(filled, op->offset));
    } else if (op->kind != OP_CLOSE) {
        lane->stage++;
    } else {
        if (lane == &ingest->segments) {
            tally->counters[VECTOR_SEGMENTS]++;
            histogram_add(&tally->latencies[VECTOR_SEGMENT],
                          op->finished - arrival_of(ingest, lane->number, filled));
        }
        lane->number++;
        lane->offset = 0;
        lane->stage = UNLINK;
    }
}

void ingest_restart(struct ingest *ingest, uint64_t now)
{
    ingest->measured_from = now;
}

/* Documents are late from when they arrive, and a segment from when the next one is due. */
void ingest_finish(struct ingest *ingest, uint64_t now)
{
    uint64_t from = larger(ingest_start(ingest->job), ingest->measured_from);
    uint64_t due =
        smaller(documents_due(ingest), arrival_of(ingest, ingest->segments.number + 2, 0));
    ingest->tally->counters[VECTOR_INGEST_TIME] = now - smaller(now, from);
    ingest->tally->counters[VECTOR_INGEST_LAG] = now - smaller(now, due);
}
