/*
 * Counts the records of a user's files before the run, because every host must know how many steps
 * an epoch has. Large plain records are passed over from length to length; the rest is read.
 */
#include "host.h"
#include "loop_team.h"
#include "numbers.h"
#include "shards.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FILES_AT_ONCE = 16 };

#define GLANCE_BYTES (4 * KIB)
#define READ_BYTES (256 * KIB)

struct census {
    const struct job *job;
    struct shard_set *set;
    struct census_limit limit;
    _Atomic uint64_t next_file, shards, records, bytes;
};

struct visit {
    struct counted_shard *shard; /* NULL between files */
    enum op_kind kind;
    int handle;
    uint64_t offset, request_bytes;
    bool in_flight;
    struct tfrecord_reader reader;
};

struct counter {
    struct planner planner;
    struct census *census;
    struct visit visits[FILES_AT_ONCE];
};

static bool is_enough(const struct census_limit *limit, uint64_t shards, uint64_t records,
                      uint64_t bytes)
{
    return shards >= limit->shards && (records >= limit->records || bytes >= limit->bytes);
}

static bool take_file(struct census *census, struct visit *visit)
{
    const struct listing *listing = &census->set->listing;
    while (!is_enough(&census->limit, census->shards, census->records, census->bytes)) {
        uint64_t file = census->next_file++;
        if (file >= listing->count)
            break;
        struct counted_shard *shard = &census->set->counted[file];
        *shard = (struct counted_shard){.file = file, .bytes = listing->files[file].bytes};
        if (!shard->bytes)
            continue;
        visit->shard = shard;
        visit->kind = OP_OPEN;
        visit->offset = 0;
        visit->request_bytes = GLANCE_BYTES;
        return true;
    }
    return false;
}

static void plan_visit(const struct listing *listing, struct visit *visit, struct op *op)
{
    op->kind = visit->kind;
    op->path = listing_path(listing, visit->shard->file);
    op->file = visit->handle;
    op->owner = visit;
    op->flags = OPEN_RANDOM;
    op->offset = visit->offset;
    op->file_size = visit->shard->bytes;
    op->length = op->needed = smaller(visit->request_bytes, op->file_size - op->offset);
    visit->in_flight = true;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct counter *counter = (struct counter *)planner;
    struct census *census = counter->census;
    bool waiting = false;
    for (struct visit *visit = counter->visits; visit < counter->visits + FILES_AT_ONCE; visit++) {
        waiting |= visit->in_flight;
        if (!visit->in_flight && (visit->shard || take_file(census, visit))) {
            plan_visit(&census->set->listing, visit, turn->op);
            return PLAN_ISSUE;
        }
    }
    return waiting ? PLAN_WAIT : PLAN_DONE;
}

static bool count_piece(const struct census *census, struct visit *visit, const struct op *op,
                        struct fault *fault)
{
    struct counted_shard *shard = visit->shard;
    struct tfrecord_reader *reader = &visit->reader;
    struct tfrecord_piece piece = {op->buffer, op->length, true};
    visit->kind = OP_CLOSE;
    if (!op->offset) {
        shard->is_text = !tfrecord_recognise(piece.bytes, piece.length, &shard->compression);
        if (shard->is_text)
            return true;
        if (!tfrecord_reader_begin(reader, op->path, shard->compression, fault))
            return false;
    }
    while (piece.pending) {
        if (!tfrecord_reader_feed(reader, &piece, fault))
            return false;
    }
    bool plain = shard->compression == COMPRESSION_NONE;
    if (plain)
        tfrecord_reader_skip(reader, shard->bytes);
    shard->records = reader->records;
    visit->offset = plain ? reader->offset : op->offset + op->length;
    visit->request_bytes =
        plain && reader->payload_bytes >= READ_BYTES / 8 ? GLANCE_BYTES : READ_BYTES;
    if (visit->offset == shard->bytes)
        return tfrecord_reader_end(reader, fault);
    shard->partial = shard->records >= census->limit.records;
    if (shard->partial)
        shard->bytes = reader->stored_bytes;
    else
        visit->kind = OP_READ;
    return true;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct census *census = ((struct counter *)planner)->census;
    struct visit *visit = op->owner;
    visit->in_flight = false;
    if (op->kind == OP_READ)
        return count_piece(census, visit, op, fault);
    if (op->kind == OP_OPEN) {
        visit->handle = (int)op->result;
        visit->kind = OP_READ;
        return true;
    }
    if (visit->shard->records) {
        census->records += visit->shard->records;
        census->bytes += visit->shard->bytes;
        census->shards++;
    }
    visit->shard = NULL;
    return true;
}

static bool watch(void *context, struct fault *fault)
{
    const struct census *census = context;
    const struct job *job = census->job;
    job_progress(job, "counting records, %" PRIu64 " so far", (uint64_t)census->records);
    return !job->host.interrupted(job->host.context) || fail_interrupted(fault);
}

static bool count_on_all_cores(struct census *census, struct loop_config config,
                               struct fault *fault)
{
    uint64_t affordable =
        smaller(LOOP_TEAM_MOST, census->job->descriptor_limit / 4 / FILES_AT_ONCE);
    unsigned threads =
        (unsigned)larger(1, smaller(smaller(host_cores(), census->set->listing.count), affordable));
    struct planner *planners[LOOP_TEAM_MOST];
    struct counter *counters = calloc(threads, sizeof *counters);
    if (!counters)
        return fail_memory(fault);
    for (unsigned index = 0; index < threads; index++) {
        counters[index].planner = (struct planner){.next = next, .complete = complete};
        counters[index].census = census;
        planners[index] = &counters[index].planner;
    }
    bool counted = loop_team_run(config, planners, threads, watch, census, fault);
    for (unsigned index = 0; index < threads; index++) {
        for (unsigned visit = 0; visit < FILES_AT_ONCE; visit++)
            tfrecord_reader_release(&counters[index].visits[visit].reader);
    }
    free(counters);
    return counted;
}

/* Goes by the files' order, and not by which threads were quickest. */
static void keep_shards(struct shard_set *set, const struct census_limit *limit)
{
    bool even = true;
    for (uint64_t file = 0; file < set->listing.count; file++) {
        if (is_enough(limit, set->count, set->records, set->stored_bytes))
            break;
        struct counted_shard shard = set->counted[file];
        set->text_files += shard.is_text;
        set->empty_files += !shard.is_text && !shard.records;
        if (!shard.records)
            continue;
        set->counted[set->count++] = shard;
        set->records += shard.records;
        set->stored_bytes += shard.bytes;
        even &= shard.records == set->counted[0].records;
    }
    set->records_each = even && set->count ? set->counted[0].records : 0;
}

bool shards_count(struct shard_set *set, struct job *job, const struct census_limit *limit,
                  struct fault *fault)
{
    if (!set->listing.count)
        return true;
    if (!(set->counted = calloc(set->listing.count, sizeof *set->counted)))
        return fail_memory(fault);
    enum transport_kind transport = transport_for_untimed_work(job->transport);
    if (!transport_choose(&transport, fault) ||
        !job_inspect_storage(job, listing_path(&set->listing, 0), fault))
        return false;
    struct census census = {.job = job, .set = set, .limit = *limit};
    struct loop_config config = {
        .transport = transport,
        .local = job->local && !set->listing.spans_file_systems,
        .depth = FILES_AT_ONCE,
        .buffer_bytes = READ_BYTES,
        .alignment = 1,
    };
    if (!count_on_all_cores(&census, config, fault))
        return false;
    keep_shards(set, limit);
    return true;
}
