#include "lane.h"

#include "numbers.h"
#include "queue.h"

/* tf.data's interleave buffers two records of each file, and has a third in hand. */
enum { RECORDS_AHEAD = 3 };

bool lane_init(struct lane *lane, const struct lane_pool *pool, uint64_t number)
{
    const struct streaming *streaming = pool->streaming;
    const struct training *training = &streaming->training;
    /* Numbered stream first, so that each step's work spreads over the clones. */
    uint64_t stream = number % training->streams;
    uint64_t place = number / training->streams;
    struct lane_progress *all =
        (struct lane_progress *)training_shared(pool->job) + stream * streaming->lanes;
    lane->rotation = (struct rotation){pool->job->crew, all, all + place, streaming->lanes};
    lane->stream = training->first_stream + stream;
    for (uint64_t index = 0; index < streaming->shards_per_lane; index++) {
        struct open_shard *shard = &lane->shards[index];
        shard->lane = lane;
        if (!shard_reader_init(&shard->reader, pool->job, &streaming->train,
                               align_up(streaming->request_bytes, pool->job->alignment)))
            return false;
        shard->reader.rank = (unsigned)(stream * training->model_parallel);
    }
    return interleave_init(&lane->interleave, streaming->lanes, place);
}

void lane_release(struct lane *lane)
{
    for (size_t index = 0; index < COUNT_OF(lane->shards); index++)
        shard_reader_release(&lane->shards[index].reader);
    interleave_release(&lane->interleave);
}

/* The lane's records that are in the batches before `step`, or `beyond` records after them. */
static uint64_t records_before(const struct lane *lane, uint64_t step, uint64_t beyond)
{
    uint64_t kept = (step - lane->first_step) * lane->batch + beyond;
    return interleave_share(&lane->interleave, multiply_capped(kept, lane->spacing));
}

static uint64_t records_to_make(const struct lane *lane, const struct lane_pool *pool,
                                uint64_t step)
{
    return records_before(lane, step + 1, larger(1, pool->streaming->shuffle_buffer) - 1);
}

/* Its records in the whole rounds of the rotation that `step` needs. */
static uint64_t records_passed(const struct lane *lane, const struct lane_pool *pool, uint64_t step)
{
    const struct streaming *streaming = pool->streaming;
    uint64_t kept =
        (step + 1 - lane->first_step) * lane->batch + larger(1, streaming->shuffle_buffer) - 1;
    return interleave_share(&lane->interleave,
                            align_down(multiply_capped(kept, lane->spacing), streaming->lanes));
}

static void begin_pass(struct lane *lane, const struct lane_pool *pool)
{
    const struct streaming *streaming = pool->streaming;
    const struct training *training = &streaming->training;
    struct step_place place = schedule_locate(&training->schedule, lane->step);
    const struct shard_set *set = place.evaluation ? &streaming->valid : &streaming->train;
    bool shuffles = streaming->shuffle_files && !place.evaluation;
    interleave_begin(&lane->interleave, set, training->world_streams, lane->stream,
                     shuffles ? random_at(pool->job->fio.seed, place.epoch) | 1 : 0);
    lane->in_pass = true;
    lane->first_step = lane->step;
    lane->end_step = lane->step + place.count;
    lane->first_round = lane->end_round;
    lane->end_round += set->records;
    lane->batch = place.evaluation ? training->eval_batch : training->batch;
    lane->spacing = set->shared ? training->world_streams : 1;
    lane->evicts = training_evicts(training, pool->job, place.epoch);
    lane->parsed = (struct load){0};
    lane->shards_ended = lane->shards_begun = lane->records_begun = 0;
    lane->delivered = lane->wanted = lane->passed = lane->wanted_below = 0;
    lane->needed = records_to_make(lane, pool, lane->step);
    /* After its last batch a stream tries for one more, which is how it finds its data's end. */
    lane->goal = records_to_make(lane, pool, lane->end_step);
}

static struct open_shard *shard_at(struct lane *lane, const struct lane_pool *pool, uint64_t place)
{
    return &lane->shards[place % pool->streaming->shards_per_lane];
}

/* A lane without further records holds up no round of its pass. */
static void publish_progress(const struct lane *lane)
{
    uint64_t records = lane->delivered + lane->parsed.samples;
    bool has_more = records < lane->interleave.totals[lane->interleave.lane];
    rotation_reach(&lane->rotation, has_more ? lane->first_round + records : lane->end_round);
}

/*
 * Takes over the current shard's records. tf.data sees its end only in the next round, so not
 * before every lane has parsed its record of this one. That wait ends: a batch that needs a record
 * needs all of the rounds before it, and the lane that is furthest behind waits for no other.
 */
static void gather_records(struct lane *lane, const struct lane_pool *pool)
{
    lane->awaits_round = false;
    publish_progress(lane);
    for (; lane->shards_ended < lane->shards_begun; lane->shards_ended++) {
        struct open_shard *shard = shard_at(lane, pool, lane->shards_ended);
        struct shard_reader *reader = &shard->reader;
        load_add(&lane->parsed, &reader->parsed);
        reader->parsed = (struct load){0};
        publish_progress(lane);
        uint64_t end = shard->first_record + reader->shard.records;
        if (reader->stage != SHARD_DONE || (lane->wanted <= end && lane->passed < end))
            return;
        lane->awaits_round = lane->step < lane->end_step &&
                             !rotation_has_reached(&lane->rotation, lane->first_round + end);
        if (lane->awaits_round)
            return;
    }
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

static void deliver_batches(struct lane *lane, const struct lane_pool *pool, uint64_t now)
{
    while (lane->step < smaller(pool->open_below, lane->end_step) &&
           lane->delivered + lane->parsed.samples >= lane->needed) {
        uint64_t records = records_before(lane, lane->step + 1, 0) - lane->delivered;
        struct load load = take_records(&lane->parsed, records);
        /* A stream that reads all shards keeps one record in `spacing`. */
        if (lane->spacing > 1) {
            load.samples = lane->interleave.lane ? 0 : lane->batch;
            load.bytes /= lane->spacing;
        }
        timeline_deliver(pool->timeline, lane->step++,
                         lane->stream - pool->streaming->training.first_stream, &load, now);
        lane->delivered += records;
        lane->needed = records_to_make(lane, pool, lane->step);
    }
}

static bool begin_shards(struct lane *lane, struct lane_pool *pool, struct fault *fault)
{
    const struct streaming *streaming = pool->streaming;
    uint64_t limit = streaming->training.prefetch ? lane->goal : lane->wanted;
    while (lane->shards_begun < lane->shards_ended + streaming->shards_per_lane &&
           lane->records_begun < limit) {
        bool probes = !pool->job->fio.direct &&
                      (!lane->shards_begun || ++pool->shards_begun % pool->probe_stride == 0);
        struct open_shard *shard = shard_at(lane, pool, lane->shards_begun++);
        if (!shard_reader_begin(&shard->reader, lane->interleave.set,
                                interleave_next_shard(&lane->interleave), lane->evicts, probes,
                                fault))
            return false;
        shard->first_record = lane->records_begun;
        lane->records_begun += shard->reader.shard.records;
        pool->tally->counters[COUNTER_SHARDS_OPENED]++;
    }
    return true;
}

static bool has_work(const struct lane *lane, const struct lane_pool *pool,
                     struct open_shard *shard, bool is_current)
{
    struct shard_reader *reader = &shard->reader;
    uint64_t ahead = pool->streaming->training.prefetch ? RECORDS_AHEAD : 0;
    uint64_t allowed = larger(shard->first_record, is_current ? lane->wanted : 0) + ahead;
    uint64_t reached = shard->first_record + reader->counted_records;
    if (reached < smaller(allowed, lane->goal) || reader->counted_records == reader->shard.records)
        return true;
    if (reached >= lane->goal)
        reader->stage = SHARD_CLOSE;
    return reached >= lane->goal;
}

/* Returns whether any shard is still open. */
static bool queue_shards(struct lane *lane, struct lane_pool *pool)
{
    bool any_open = false;
    for (uint64_t place = lane->shards_ended; place < lane->shards_begun; place++) {
        struct open_shard *shard = shard_at(lane, pool, place);
        if (shard->reader.stage == SHARD_DONE)
            continue;
        any_open = true;
        if (shard->busy || !has_work(lane, pool, shard, place == lane->shards_ended))
            continue;
        shard->busy = true;
        queue_push(&pool->ready, shard);
        pool->busy_shards++;
    }
    return any_open;
}

bool lane_advance(struct lane *lane, struct lane_pool *pool, uint64_t now, struct fault *fault)
{
    while (lane->in_pass || lane->step < pool->open_below) {
        if (!lane->in_pass)
            begin_pass(lane, pool);
        if (lane->wanted_below < pool->open_below) {
            lane->wanted_below = pool->open_below;
            uint64_t last_open = smaller(pool->open_below, lane->end_step) - 1;
            lane->wanted = records_to_make(lane, pool, last_open);
            lane->passed = records_passed(lane, pool, last_open);
        }
        gather_records(lane, pool);
        deliver_batches(lane, pool, now);
        if (lane->step == lane->end_step) {
            lane->wanted = lane->passed = lane->goal;
            lane->wanted_below = NEVER;
            gather_records(lane, pool);
        }
        if (!begin_shards(lane, pool, fault))
            return false;
        if (queue_shards(lane, pool) || lane->step < lane->end_step)
            return true;
        lane->in_pass = false;
    }
    return true;
}
