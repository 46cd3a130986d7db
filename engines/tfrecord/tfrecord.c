#include "numbers.h"
#include "output.h"
#include "rotation.h"
#include "streaming.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FIELD(name) offsetof(struct streaming, name)

/* The buffer of tf.data.TFRecordDataset. */
#define NATURAL_REQUEST_BYTES (256 * KIB)

enum { SMOKE_STEPS = 6 };

static const struct option_spec streaming_option_specs[] = {
    {"ai_input", OPTION_TEXT, FIELD(input), .role = ROLE_SCENARIO,
     .help = "Reads what an earlier job wrote under this ai_output name"},
    {"ai_shuffle_files", OPTION_FLAG, FIELD(shuffle_files), "0", ROLE_FACT,
     .help = "Reads the shards in a new order in every epoch"},
    {"ai_shuffle_buffer", OPTION_COUNT, FIELD(shuffle_buffer), "0", ROLE_FACT, .most = 1e9,
     .help = "Records that an accelerator must have read before it gets its first; 0 is none"},
    {"ai_dali_index", OPTION_FLAG, FIELD(index), "0",
     .help = "Also lays out an index file for each shard, for DALI"},
    {0},
};

/* Where the suite chooses the number of shards, every accelerator gets as many. */
static void fit_shards_to_streams(struct training *training, const struct job *job)
{
    uint64_t streams = training->world_streams, lanes = streams * training->readers;
    if (job_sets(job, "ai_files") || job->smoke)
        return;
    if (!job->size_bytes) {
        training->files = align_up(training->files, streams);
    } else if (training->files < lanes && training->samples >= lanes &&
               !job_sets(job, "ai_samples_per_file")) {
        training->files = lanes;
        training->samples_per_file = training->samples / lanes;
    } else if (training->files > streams) {
        training->files = align_down(training->files, streams);
    }
    training->samples = training->files * training->samples_per_file;
    training->eval_samples = training->eval_files * training->samples_per_file;
}

static void generate_set(struct streaming *streaming, struct shard_set *set, const char *folder,
                         uint64_t files, const struct shard_set *pattern)
{
    const struct training *training = &streaming->training;
    *set = *pattern;
    set->count = files;
    set->records_each = set->records_per_shard = training->samples_per_file;
    set->records = files * training->samples_per_file;
    set->stored_bytes = (uint64_t)fmin(0x1p62, (double)set->records * training->mean_sample_bytes);
    set->dataset = &streaming->dataset;
    set->names = TFRECORD_NAMES(folder);
    set->key = hash_text(0, folder);
}

static bool resolve_generated(struct streaming *streaming, const struct job *job,
                              struct fault *fault)
{
    struct training *training = &streaming->training;
    struct shard_set pattern = {
        .compression = streaming->packing.compression,
        .sizes = size_spread_of(training->sample_size, training->sample_stdev),
        .compress_percent = packing_compress_percent(&streaming->packing, job),
    };
    if (streaming->index && pattern.compression)
        return fail_input(fault, "ai_dali_index needs ai_compression=none: a compressed stream "
                                 "has no offsets to list");
    /* Sizing goes by the bytes on storage. */
    double share = 1;
    if (pattern.compression && !compression_share(pattern.compress_percent, &share, fault))
        return false;
    training->sample_size = (uint64_t)ceil(share * (double)pattern.sizes.mean);
    training->sample_stdev = (uint64_t)(share * (double)training->sample_stdev);
    if (!training_size_generated(training, job, fault))
        return false;
    if (job->smoke)
        pattern.sizes.mean = smaller(pattern.sizes.mean, training->sample_size);
    if (size_spread_largest(&pattern.sizes) > TFRECORD_IMAGE_MOST)
        return fail_input(fault, "ai_sample_size and ai_sample_stdev: a tf.train.Example holds at "
                                 "most 2 GB");
    training->mean_sample_bytes = share * (double)tfrecord_example_bytes(pattern.sizes.mean);
    fit_shards_to_streams(training, job);
    generate_set(streaming, &streaming->train, "train", training->files, &pattern);
    generate_set(streaming, &streaming->valid, "valid", training->eval_files, &pattern);
    return true;
}

static bool refuse_generating(const struct job *job, const char *when, struct fault *fault)
{
    static const char *const generating[] = {
        "ai_files",       "ai_eval_files",      "ai_samples_per_file",
        "ai_sample_size", "ai_sample_stdev",    "ai_compression",
        "ai_dali_index",  "ai_compressibility", NULL,
    };
    if (job->options.verify)
        return fail_input(fault,
                          "ai_verify checks generated content, so it has no effect %s; "
                          "checksums are always checked",
                          when);
    return settings_refuse(&job->settings, generating, when, fault);
}

static bool resolve_existing(struct streaming *streaming, struct job *job, struct fault *fault)
{
    struct training *training = &streaming->training;
    struct shard_set *train = &streaming->train, *valid = &streaming->valid;
    const char *root = job->options.dataset;
    struct census_limit limit = {
        .shards = training->world_streams,
        .records = job->smoke ? SMOKE_STEPS * training->batch * training->world_streams : NEVER,
        .bytes = job->size_bytes ? job->size_bytes : NEVER,
    };
    if (!refuse_generating(job, "with ai_dataset", fault) ||
        !listing_scan(&train->listing, job, "ai_dataset", root, fault) ||
        !listing_split_dlio(&train->listing, &valid->listing, job, root, fault) ||
        !shards_count(train, job, &limit, fault) ||
        (training->eval_every && !shards_count(valid, job, &limit, fault)))
        return false;
    if (!train->records)
        return fail_input(fault, "ai_dataset=%s holds no TFRecord records", root);
    training_size_existing(training, job, train->records, train->stored_bytes, valid->records);
    return true;
}

static bool adopt_contents(struct streaming *streaming, json_t *contents, struct fault *fault)
{
    json_int_t records = 0, per_shard = 0, bytes = 0;
    const char *name = "";
    json_unpack(contents, "{s:I, s:I, s:I, s:s}", "records", &records, "records_per_shard",
                &per_shard, "estimated_bytes", &bytes, "compression", &name);
    unsigned compression = 0;
    while (compression_names[compression] && strcmp(compression_names[compression], name) != 0)
        compression++;
    if (records < 1 || records > INT64_C(1) << 48 || per_shard < 1 || bytes < 1 ||
        !compression_names[compression])
        return fail_corrupt(fault, "the manifest of %s is damaged", streaming->dataset.folder);
    streaming->train = (struct shard_set){
        .count = divide_up((uint64_t)records, (uint64_t)per_shard),
        .records = (uint64_t)records,
        .records_each = records % per_shard ? 0 : (uint64_t)per_shard,
        .stored_bytes = (uint64_t)bytes,
        .dataset = &streaming->dataset,
        .names = TFRECORD_NAMES("train"),
        .records_per_shard = (uint64_t)per_shard,
        .compression = compression,
    };
    return true;
}

static bool resolve_input(struct streaming *streaming, const struct job *job, struct fault *fault)
{
    const struct shard_set *train = &streaming->train;
    json_t *contents;
    if (streaming->training.eval_every)
        return fail_input(fault, "ai_eval_every needs an evaluation set, which ai_input has not");
    if (!refuse_generating(job, "with ai_input", fault) ||
        !input_find(job, streaming->input, "shards", streaming->dataset.folder, &contents, fault))
        return false;
    /* Until its input exists, the job is planned as if on its profile's dataset. */
    if (!contents)
        return resolve_generated(streaming, job, fault);
    bool adopted = adopt_contents(streaming, contents, fault);
    json_decref(contents);
    if (adopted)
        training_size_existing(&streaming->training, job, train->records, train->stored_bytes, 0);
    return adopted;
}

/* A pass ends when the stream with the fewest records has made its last batch. */
static bool schedule(struct streaming *streaming, struct job *job, struct fault *fault)
{
    struct training *training = &streaming->training;
    uint64_t samples = training->samples, eval_samples = training->eval_samples;
    training->samples = smaller(samples, streaming->train.usable_records);
    training->eval_samples = smaller(eval_samples, streaming->valid.usable_records);
    if (!training_schedule(training, job, training->prefetch, fault))
        return false;
    training->samples = samples;
    training->eval_samples = eval_samples;
    training->schedule.parts = streaming->lanes;
    return true;
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct streaming *streaming = job->workload;
    struct training *training = &streaming->training;
    struct shard_set *train = &streaming->train;
    if (!training_check(training, job, fault) ||
        !(streaming->input       ? resolve_input(streaming, job, fault)
          : job->options.dataset ? resolve_existing(streaming, job, fault)
                                 : resolve_generated(streaming, job, fault)))
        return false;
    shards_share_out(train, training->world_streams, training->batch);
    shards_share_out(&streaming->valid, training->world_streams, training->eval_batch);

    uint64_t hand = divide_up(train->count, train->shared ? 1 : training->world_streams);
    streaming->lanes = larger(1, smaller(training->readers, hand));
    streaming->shards_per_lane =
        training->prefetch
            ? smaller(SHARDS_PER_LANE_MOST, larger(1, divide_up(hand, streaming->lanes)))
            : 1;
    streaming->request_bytes = job_stream_bytes(job, NATURAL_REQUEST_BYTES);
    double shard_bytes = ratio((double)train->stored_bytes, (double)train->count);
    training->reads_per_sample =
        (ceil(shard_bytes / (double)streaming->request_bytes) + !job->fio.direct) *
        ratio((double)train->count, (double)train->records);
    struct job_needs *needs = &job->needs;
    needs->tasks = training->streams * streaming->lanes;
    needs->depth = needs->descriptors =
        streaming->shards_per_lane * divide_up(needs->tasks, job_working_clones(job));
    needs->buffer_bytes = streaming->request_bytes;
    needs->shared_bytes = needs->tasks * sizeof(struct lane_progress);
    return schedule(streaming, job, fault);
}

static void describe(const struct job *job, struct report *plan)
{
    const struct streaming *streaming = job->workload;
    const struct shard_set *train = &streaming->train;
    report_count(plan->metrics, "shards", train->count);
    report_line(plan, "shards", "%" PRIu64 ", of which each accelerator interleaves %" PRIu64,
                train->count, streaming->lanes);
    if (job->options.dataset) {
        report_count(plan->metrics, "empty_files", train->empty_files);
        report_count(plan->metrics, "text_files", train->text_files);
        report_line(plan, "passed over", "%" PRIu64 " empty files and %" PRIu64 " text files",
                    train->empty_files, train->text_files);
    }
    /* An earlier job's output takes no space of this one's, just as a user's data takes none. */
    struct job described = *job;
    if (streaming->input)
        described.options.dataset = streaming->dataset.folder;
    training_describe(&streaming->training, &described, plan);
}

static bool lay_out(struct streaming *streaming, struct job *job, struct fault *fault)
{
    const struct shard_set *train = &streaming->train, *valid = &streaming->valid;
    json_t *shape = json_pack("{s:i, s:s, s:I, s:I, s:I, s:i}", "version", 1, "compression",
                              compression_names[train->compression], "samples_per_file",
                              (json_int_t)train->records_per_shard, "sample_size",
                              (json_int_t)train->sizes.mean, "sample_spread_ppb",
                              (json_int_t)(1e9 * train->sizes.width), "compressibility",
                              train->compress_percent);
    struct file_family families[] = {shards_family(train), shards_family(valid),
                                     shards_index_family(train, "index/train"),
                                     shards_index_family(valid, "index/valid")};
    return layout_dataset(job, shape, families, streaming->index ? 4 : 2, &streaming->dataset,
                          fault);
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct streaming *streaming = job->workload;
    return (streaming->input       ? input_adopt(job, streaming->dataset.folder, fault)
            : job->options.dataset ? listing_adopt(&streaming->train.listing, job, fault)
                                   : lay_out(streaming, job, fault)) &&
           training_prepare(&streaming->training, job, fault);
}

static struct planner *start(const struct job *job, unsigned clone, struct tally *tally,
                             struct fault *fault)
{
    const struct streaming *streaming = job->workload;
    if (streaming->input && !input_check_complete(streaming->dataset.folder, fault))
        return NULL;
    return training_start(&streaming->training, job, clone,
                          streamer_create(job, clone, tally, fault), fault);
}

static void progress(const struct job *job, char *text, size_t size)
{
    const struct streaming *streaming = job->workload;
    training_progress(&streaming->training, job, text, size);
}

static void report(const struct job *job, const struct tally *tally, struct report *report)
{
    (void)tally;
    const struct streaming *streaming = job->workload;
    training_report(&streaming->training, job, report);
    if (streaming->input)
        report_not_comparable(report, "it read ai_input, not the profile's data");
    if (streaming->train.shared)
        report_not_comparable(report,
                              "%" PRIu64 " shards cannot give each of %" PRIu64
                              " data streams a batch, so every stream read them all",
                              streaming->train.count, streaming->training.world_streams);
}

static void release(struct job *job)
{
    struct streaming *streaming = job->workload;
    training_release(&streaming->training);
    shards_release(&streaming->train);
    shards_release(&streaming->valid);
}

const struct engine tfrecord_engine = {
    .name = "tfrecord",
    .workload_bytes = sizeof(struct streaming),
    .options = (const struct option_group[]){TRAINING_OPTION_GROUPS(FIELD(training)),
                                             {packing_option_specs, FIELD(packing)},
                                             {streaming_option_specs, 0},
                                             {0}},
    .counters = (const char *const[]){"records_read", "shards_opened", NULL},
    .resolve = resolve,
    .describe = describe,
    .prepare = prepare,
    .start = start,
    .progress = progress,
    .report = report,
    .release = release,
};
