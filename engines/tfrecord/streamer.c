/*
 * A clone's share of the lanes. A lane reads one shard at a time for its data stream, and delivers
 * its part of each batch once it has parsed its records up to the end of the shuffle buffer. So
 * one slow shard holds up the batch, and the stream's other lanes soon after.
 */
#include "cache_share.h"
#include "interleave.h"
#include "numbers.h"
#include "shard_reader.h"
#include "streaming.h"

#include <stdlib.h>

/* As far as tf.data's interleave runs ahead of its consumer in each file. */
enum { RECORDS_AHEAD = 2 };

struct lane {
    struct shard_reader reader;
    struct interleave interleave;
    uint64_t stream; /* among all hosts' */
    uint64_t step;   /* the next to deliver */
    bool in_pass, busy;
    /* Of the pass. */
    uint64_t first_step, end_step, batch, spacing;
    bool evicts;
    uint64_t delivered, needed, allowed; /* records: so far, for `step`, and by the gate */
    struct lane *next;
};

struct streamer {
    struct planner planner;
    const struct job *job;
    const struct streaming *streaming;
    struct timeline *timeline;
    struct tally *tally;
    struct gate gate;
    uint64_t open_below; /* as the lanes have seen it */
    struct lane *first_ready, *last_ready;
    uint64_t busy_lanes, lane_count;
    uint64_t probe_stride, shards_begun;
    struct lane lanes[];
};

static uint64_t parsed_records(const struct lane *lane)
{
    return lane->delivered + lane->reader.parsed.samples;
}

/* The lane's records that are in the batches before `step`, or `beyond` records after them. */
static uint64_t records_before(const struct lane *lane, uint64_t step, uint64_t beyond)
{
    uint64_t kept = (step - lane->first_step) * lane->batch + beyond;
    return interleave_share(&lane->interleave, multiply_capped(kept, lane->spacing));
}

static uint64_t records_to_make(const struct streamer *streamer, const struct lane *lane,
                                uint64_t step)
{
    return records_before(lane, step + 1, larger(1, streamer->streaming->shuffle_buffer) - 1);
}

/* After its last batch a stream tries for one more, which is how it finds the end of its data. */
static void note_gate(const struct streamer *streamer, struct lane *lane)
{
    lane->allowed = records_to_make(streamer, lane, lane->end_step);
    if (lane->step == lane->end_step)
        return;
    uint64_t open_below = larger(lane->first_step + 1, streamer->open_below);
    uint64_t ahead = streamer->streaming->training.prefetch ? RECORDS_AHEAD : 0;
    lane->allowed = smaller(lane->allowed, records_to_make(streamer, lane, open_below - 1) + ahead);
}

static void begin_pass(struct streamer *streamer, struct lane *lane)
{
    const struct streaming *streaming = streamer->streaming;
    const struct training *training = &streaming->training;
    struct step_place place = schedule_locate(&training->schedule, lane->step);
    const struct shard_set *set = place.evaluation ? &streaming->valid : &streaming->train;
    bool shuffles = streaming->shuffle_files && !place.evaluation;
    interleave_begin(&lane->interleave, set, training->world_streams, lane->stream,
                     shuffles ? random_at(streamer->job->fio.seed, place.epoch) | 1 : 0);
    lane->in_pass = true;
    lane->first_step = lane->step;
    lane->end_step = lane->step + place.count;
    lane->batch = place.evaluation ? training->eval_batch : training->batch;
    lane->spacing = set->shared ? training->world_streams : 1;
    lane->evicts = training_evicts(training, streamer->job, place.epoch);
    lane->reader.parsed = (struct load){0};
    lane->delivered = 0;
    lane->needed = records_to_make(streamer, lane, lane->step);
    note_gate(streamer, lane);
}

/* Records are not kept, so those taken get their share of the bytes of those parsed. */
static struct load take_records(struct load *parsed, uint64_t records)
{
    double share = ratio((double)records, (double)parsed->samples);
    struct load taken = {
        .samples = records,
        .bytes = (uint64_t)(share * (double)parsed->bytes + 0.5),
        .probed_bytes = (uint64_t)(share * (double)parsed->probed_bytes + 0.5),
        .cached_bytes = (uint64_t)(share * (double)parsed->cached_bytes + 0.5),
    };
    parsed->samples -= taken.samples;
    parsed->bytes -= taken.bytes;
    parsed->probed_bytes -= taken.probed_bytes;
    parsed->cached_bytes -= taken.cached_bytes;
    return taken;
}

static void deliver_batches(struct streamer *streamer, struct lane *lane, uint64_t now)
{
    while (lane->step < smaller(streamer->open_below, lane->end_step) &&
           parsed_records(lane) >= lane->needed) {
        uint64_t records = records_before(lane, lane->step + 1, 0) - lane->delivered;
        struct load load = take_records(&lane->reader.parsed, records);
        /* A stream that reads all shards keeps one record in `spacing`. */
        load.samples = (lane->spacing == 1 ? records : lane->interleave.lane ? 0 : lane->batch);
        load.bytes /= lane->spacing;
        timeline_deliver(streamer->timeline, lane->step++, &load, now);
        lane->delivered += records;
        lane->needed = records_to_make(streamer, lane, lane->step);
        if (lane->step == lane->end_step)
            note_gate(streamer, lane);
    }
}

/* Delivers what the lane has, and says whether it has work to do now. */
static bool catch_up(struct streamer *streamer, struct lane *lane, uint64_t now)
{
    struct shard_reader *reader = &lane->reader;
    for (;; lane->in_pass = false) {
        if (!lane->in_pass && lane->step >= streamer->open_below)
            return false;
        if (!lane->in_pass)
            begin_pass(streamer, lane);
        deliver_batches(streamer, lane, now);
        if (parsed_records(lane) < lane->allowed || shard_reader_is_finishing(reader))
            return true;
        if (lane->step < lane->end_step)
            return false;
        if (reader->stage != SHARD_DONE) {
            reader->stage = SHARD_CLOSE;
            return true;
        }
    }
}

static void schedule_lane(struct streamer *streamer, struct lane *lane, uint64_t now)
{
    streamer->busy_lanes -= lane->busy;
    lane->busy = catch_up(streamer, lane, now);
    if (!lane->busy)
        return;
    streamer->busy_lanes++;
    lane->next = NULL;
    *(streamer->first_ready ? &streamer->last_ready->next : &streamer->first_ready) = lane;
    streamer->last_ready = lane;
}

static void follow_gate(struct streamer *streamer, uint64_t now)
{
    timeline_refresh(streamer->timeline, &streamer->gate, now);
    if (streamer->open_below == streamer->gate.open_below)
        return;
    streamer->open_below = streamer->gate.open_below;
    for (struct lane *lane = streamer->lanes; lane < streamer->lanes + streamer->lane_count;
         lane++) {
        if (lane->in_pass)
            note_gate(streamer, lane);
        if (lane->busy)
            deliver_batches(streamer, lane, now);
        else
            schedule_lane(streamer, lane, now);
    }
}

static bool begin_shard(struct streamer *streamer, struct lane *lane, struct fault *fault)
{
    bool probes = !streamer->job->fio.direct &&
                  (!parsed_records(lane) || ++streamer->shards_begun % streamer->probe_stride == 0);
    streamer->tally->counters[COUNTER_SHARDS_OPENED]++;
    return shard_reader_begin(&lane->reader, lane->interleave.set,
                              interleave_next_shard(&lane->interleave), lane->evicts, probes,
                              fault);
}

static void end_turn(struct streamer *streamer, struct lane *lane, uint64_t parsed_before,
                     uint64_t now)
{
    streamer->tally->counters[COUNTER_RECORDS_READ] += parsed_records(lane) - parsed_before;
    schedule_lane(streamer, lane, now);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct streamer *streamer = (struct streamer *)planner;
    follow_gate(streamer, turn->now);
    struct lane *lane = streamer->first_ready;
    if (!lane) {
        turn->wake_at = streamer->gate.changes_at;
        return streamer->gate.over && !streamer->busy_lanes ? PLAN_DONE : PLAN_WAIT;
    }
    streamer->first_ready = lane->next;
    struct shard_reader *reader = &lane->reader;
    if (reader->stage == SHARD_INFLATE) {
        /* One slice, and then the loop looks for completions. */
        uint64_t parsed = parsed_records(lane);
        if (!shard_reader_inflate(reader, turn->fault))
            return PLAN_FAILED;
        end_turn(streamer, lane, parsed, turn->now);
        turn->wake_at = turn->now;
        return PLAN_WAIT;
    }
    if (reader->stage == SHARD_DONE && !begin_shard(streamer, lane, turn->fault))
        return PLAN_FAILED;
    shard_reader_plan(reader, turn->op);
    turn->op->owner = lane;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct lane *lane = op->owner;
    uint64_t parsed = parsed_records(lane);
    if (!shard_reader_complete(&lane->reader, op, fault))
        return false;
    end_turn((struct streamer *)planner, lane, parsed, op->finished);
    return true;
}

static void destroy(struct planner *planner)
{
    struct streamer *streamer = (struct streamer *)planner;
    for (uint64_t index = 0; index < streamer->lane_count; index++) {
        shard_reader_release(&streamer->lanes[index].reader);
        interleave_release(&streamer->lanes[index].interleave);
    }
    free(streamer);
}

static bool make_lanes(struct streamer *streamer, unsigned clone)
{
    const struct job *job = streamer->job;
    const struct streaming *streaming = streamer->streaming;
    const struct training *training = &streaming->training;
    for (uint64_t number = clone; number < training->streams * streaming->lanes;
         number += job->clones) {
        struct lane *lane = &streamer->lanes[streamer->lane_count++];
        lane->stream = training->first_stream + number % training->streams;
        if (!shard_reader_init(&lane->reader, job, &streaming->train,
                               align_up(streaming->request_bytes, job->alignment)) ||
            !interleave_init(&lane->interleave, streaming->lanes, number / training->streams))
            return false;
        lane->reader.rank = (unsigned)(number % training->streams * training->model_parallel);
    }
    return true;
}

struct planner *streamer_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault)
{
    const struct streaming *streaming = job->workload;
    const struct training *training = &streaming->training;
    uint64_t lanes = divide_up(training->streams * streaming->lanes, job->clones);
    struct streamer *streamer = calloc(1, sizeof *streamer + lanes * sizeof(struct lane));
    if (!streamer) {
        fail_memory(fault);
        return NULL;
    }
    uint64_t steps = smaller(training->schedule.epoch_steps, training->schedule.total_steps);
    uint64_t shard_records = streaming->train.records / streaming->train.count;
    *streamer = (struct streamer){
        .planner = {.next = next, .complete = complete, .destroy = destroy},
        .job = job,
        .streaming = streaming,
        .timeline = training_timeline(job),
        .tally = tally,
        .probe_stride =
            cache_probe_stride(steps * training->batch * training->streams / shard_records),
    };
    if (make_lanes(streamer, clone))
        return &streamer->planner;
    destroy(&streamer->planner);
    fail_memory(fault);
    return NULL;
}
