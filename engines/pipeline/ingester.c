/*
 * A clone's share of the ingest writers, each with one operation in flight. A commit is an append
 * to a log, with its sync when one is due, or a whole object from its creation to its close.
 */
#include "numbers.h"
#include "pipeline.h"
#include "queue.h"
#include "sink.h"

#include <stdlib.h>

struct writer {
    struct sink sink;
    const struct writer_group *group;
    enum writer_kind kind;
    uint64_t first_file, file, lap;
    struct arrivals arrivals;
    uint64_t idle_since; /* the end of its last commit */
    uint64_t due;        /* of the commit in hand; 0 between commits */
    uint64_t commit_left, unsynced_commits;
    struct writer *next;
};

struct ingester {
    struct planner planner;
    const struct job *job;
    const struct pipeline *pipeline;
    struct tally *tally;
    struct content content;
    struct {
        struct writer *first, *last;
    } ready;
    struct writer *sleeping; /* until their next arrival */
    uint64_t first_due;
    uint64_t working, writer_count;
    struct writer writers[];
};

static void wake_writers(struct ingester *ingester, uint64_t now)
{
    ingester->first_due = NEVER;
    for (struct writer **link = &ingester->sleeping, *writer; (writer = *link);) {
        if (writer->arrivals.due <= now) {
            *link = writer->next;
            queue_push(&ingester->ready, writer);
        } else {
            ingester->first_due = smaller(ingester->first_due, writer->arrivals.due);
            link = &writer->next;
        }
    }
}

/* Without arrivals a commit is due when the last one ends, so a rollover counts against it. */
static bool begin_commit(struct ingester *ingester, struct writer *writer, uint64_t now)
{
    if (writer->arrivals.mean_gap == 0) {
        writer->due = writer->idle_since ? writer->idle_since : now;
    } else if (arrivals_due(&writer->arrivals, ingester->job) <= now) {
        writer->due = arrivals_take(&writer->arrivals, ingester->job);
    } else {
        ingester->first_due = smaller(ingester->first_due, writer->arrivals.due);
        writer->next = ingester->sleeping;
        ingester->sleeping = writer;
        return false;
    }
    const struct raw_family *family = &writer->group->family;
    writer->commit_left = writer->group->commit_bytes;
    if (writer->sink.stage == SINK_CLOSED)
        sink_begin(&writer->sink, &family->names, writer->file, family->file_bytes,
                   writer->lap > 0);
    return true;
}

static void plan_write(const struct ingester *ingester, struct writer *writer, struct op *op)
{
    size_t length = smaller(writer->commit_left, ingester->pipeline->request_bytes);
    content_fill(&ingester->content, ingest_first_stream(writer->kind, writer->lap) + writer->file,
                 writer->sink.bytes, op->buffer, length);
    sink_plan_write(&writer->sink, op, length);
    writer->commit_left -= length;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct ingester *ingester = (struct ingester *)planner;
    if (ingester->first_due <= turn->now)
        wake_writers(ingester, turn->now);
    for (struct writer *writer; (writer = queue_pop(&ingester->ready));) {
        enum sink_stage stage = writer->sink.stage;
        if (!writer->due && (stage == SINK_CLOSED || stage == SINK_WRITABLE) &&
            !begin_commit(ingester, writer, turn->now))
            continue;
        if (writer->sink.stage == SINK_WRITABLE)
            plan_write(ingester, writer, turn->op);
        else
            sink_plan(&writer->sink, turn->op);
        turn->op->owner = writer;
        return PLAN_ISSUE;
    }
    turn->wake_at = ingester->first_due;
    return ingester->working ? PLAN_WAIT : PLAN_DONE;
}

static void end_commit(struct ingester *ingester, struct writer *writer, uint64_t now)
{
    const struct ingest *ingest = &ingester->pipeline->ingest;
    struct histogram *latencies = ingester->tally->latencies;
    histogram_add(&latencies[LATENCY_COMMIT], now - writer->due);
    if (ingest->streams && ingest->object_writers)
        histogram_add(&latencies[writer->kind == WRITES_LOGS ? LATENCY_APPEND : LATENCY_OBJECT],
                      now - writer->due);
    writer->due = 0;
    writer->idle_since = now;
}

/* After the last write of a commit, and again after its sync. */
static void settle_append(struct ingester *ingester, struct writer *writer, const struct op *op)
{
    struct sink *sink = &writer->sink;
    if (op->kind == OP_WRITE &&
        ++writer->unsynced_commits == ingester->pipeline->ingest.sync_every) {
        sink_sync(sink);
        return;
    }
    end_commit(ingester, writer, op->finished);
    if (sink->bytes == sink->final_bytes)
        sink_end(sink);
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    (void)fault;
    struct ingester *ingester = (struct ingester *)planner;
    struct writer *writer = op->owner;
    sink_complete(&writer->sink, op);
    if (op->kind == OP_SYNC)
        writer->unsynced_commits = 0;
    if (writer->due && !writer->commit_left) {
        if (writer->kind == WRITES_LOGS)
            settle_append(ingester, writer, op);
        else if (op->kind == OP_WRITE)
            sink_end(&writer->sink);
        else if (op->kind == OP_CLOSE)
            end_commit(ingester, writer, op->finished);
    }
    if (op->kind == OP_CLOSE &&
        (writer->file += writer->group->writers) >= writer->group->family.files) {
        writer->file = writer->first_file;
        writer->lap++;
    }
    if (writer->lap < ingester->pipeline->laps)
        queue_push(&ingester->ready, writer);
    else
        ingester->working--;
    return true;
}

static void finish(struct planner *planner, uint64_t now)
{
    struct ingester *ingester = (struct ingester *)planner;
    uint64_t target = ingester->pipeline->ingest.arrivals.latency_target;
    for (uint64_t index = 0; target && index < ingester->writer_count; index++) {
        struct writer *writer = &ingester->writers[index];
        if (writer->lap < ingester->pipeline->laps)
            ingester->tally->counters[COUNTER_OVERDUE] +=
                (writer->due && writer->due + target < now) +
                arrivals_abandon(&writer->arrivals, ingester->job, now, target);
    }
}

static void destroy(struct planner *planner)
{
    struct ingester *ingester = (struct ingester *)planner;
    for (uint64_t index = 0; index < ingester->writer_count; index++)
        sink_release(&ingester->writers[index].sink);
    free(ingester);
}

static bool hire_writer(struct ingester *ingester, uint64_t number)
{
    const struct job *job = ingester->job;
    const struct ingest *ingest = &ingester->pipeline->ingest;
    struct writer *writer = &ingester->writers[ingester->writer_count++];
    writer->kind = number < ingest->streams ? WRITES_LOGS : WRITES_OBJECTS;
    writer->group = &ingest->groups[writer->kind];
    writer->file = writer->first_file =
        number - (writer->kind == WRITES_LOGS ? 0 : ingest->streams);
    /* Each writer has an equal share of the arrivals, and queues them itself. */
    struct arrival_options share = ingest->arrivals;
    share.rate *= (double)job->clones / (double)job->needs.tasks;
    writer->arrivals = arrivals_of(&share, job, (unsigned)number);
    if (!sink_init(&writer->sink, job, ingester->pipeline->output.folder, ingester->tally))
        return false;
    writer->sink.allocates = ingest->preallocate && writer->kind == WRITES_LOGS;
    ingester->working++;
    queue_push(&ingester->ready, writer);
    return true;
}

struct planner *ingester_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault)
{
    const struct pipeline *pipeline = job->workload;
    uint64_t writers = divide_up(job->needs.tasks, job->clones);
    struct ingester *ingester = calloc(1, sizeof *ingester + writers * sizeof(struct writer));
    if (!ingester) {
        fail_memory(fault);
        return NULL;
    }
    *ingester = (struct ingester){
        .planner = {.next = next, .complete = complete, .finish = finish, .destroy = destroy},
        .job = job,
        .pipeline = pipeline,
        .tally = tally,
        .content = {job->nonce, packing_compress_percent(&pipeline->packing, job),
                    job->fio.dedupe_percent},
        .first_due = NEVER,
    };
    for (uint64_t number = clone; number < job->needs.tasks; number += job->clones) {
        if (!hire_writer(ingester, number)) {
            destroy(&ingester->planner);
            fail_memory(fault);
            return NULL;
        }
    }
    return &ingester->planner;
}
