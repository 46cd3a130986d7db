/* The preprocess stage: its input, the shards that follow from it, and its report. */
#include "cache_share.h"
#include "numbers.h"
#include "packer.h"
#include "pipeline.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FIELD(name) offsetof(struct preprocess, name)

#define SMOKE_SAMPLE_BYTES (8 * KIB)
#define SMOKE_RAW_BYTES (SMOKE_BYTES / 4)
#define SHARDS_MOST UINT64_C(1000000000)

enum { SMOKE_SAMPLES_PER_FILE = 128, SMOKE_SAMPLES = 4096 };

const struct option_spec preprocess_option_specs[] = {
    {"ai_input", OPTION_TEXT, FIELD(input), .role = ROLE_SCENARIO,
     .help = "Reads what an earlier job wrote under this ai_output name"},
    {"ai_workers", OPTION_COUNT, FIELD(workers), "8", .least = 1, .most = 4096,
     .help = "Preprocessing workers on this host, each making one shard at a time"},
    {"ai_files", OPTION_COUNT, FIELD(files), "1", ROLE_FACT, .least = 1, .most = 1e9,
     .help = "Files in the dataset"},
    {"ai_samples_per_file", OPTION_COUNT, FIELD(samples_per_file), "1", ROLE_FACT, .least = 1,
     .most = 1e10, .help = "Samples in each file"},
    {"ai_sample_size", OPTION_BYTES, FIELD(sample_size), NULL, ROLE_FACT, .least = 1,
     .most = TFRECORD_IMAGE_MOST, .help = "The size of the samples that raw files are cut into"},
    {"ai_keep_percent", OPTION_COUNT, FIELD(keep_percent), "100", ROLE_FACT, .least = 1,
     .most = 100, .help = "The share of the raw samples that the filter keeps"},
    {"ai_records_per_shard", OPTION_COUNT, FIELD(records_per_shard), "1024", ROLE_FACT, .least = 1,
     .most = 1e10, .help = "Records in each shard that is written"},
    {0},
};

uint64_t preprocess_shard_number(const struct job *job, uint64_t own_shard)
{
    const struct job_options *options = &job->options;
    return own_shard / options->accelerators * options->world + options->first_rank +
           own_shard % options->accelerators;
}

static bool generate_input(struct pipeline *pipeline, const struct job *job, struct fault *fault)
{
    struct preprocess *preprocess = &pipeline->preprocess;
    if (job_sets(job, "ai_files") && job->size_bytes)
        return fail_input(fault, "ai_files and ai_size both set the dataset's size: remove one");
    if (job->smoke)
        preprocess->samples_per_file =
            smaller(preprocess->samples_per_file, SMOKE_SAMPLES_PER_FILE);
    if (job->size_bytes)
        preprocess->samples_per_file = smaller(preprocess->samples_per_file,
                                               divide_up(job->size_bytes, preprocess->sample_size));
    uint64_t file_bytes = multiply_capped(preprocess->samples_per_file, preprocess->sample_size);
    if (job->smoke)
        preprocess->files = smaller(preprocess->files, smaller(64, SMOKE_RAW_BYTES / file_bytes));
    if (job->size_bytes)
        preprocess->files = divide_up(job->size_bytes, file_bytes);
    if (preprocess->files > SHARDS_MOST || multiply_capped(preprocess->files, file_bytes) >> 56)
        return fail_input(fault,
                          "the raw data would be past the limit of 10^9 files or 2^56 bytes");
    preprocess->raw.families[0] = (struct raw_family){
        {.folder = "raw", .stem = "raw_", .suffix = ".bin"}, preprocess->files, file_bytes, 0};
    preprocess->raw.compress_percent = packing_compress_percent(&pipeline->packing, job);
    return true;
}

static bool find_input(struct pipeline *pipeline, const struct job *job, struct fault *fault)
{
    static const char *const generating[] = {"ai_files", "ai_samples_per_file",
                                             "ai_compressibility", NULL};
    struct preprocess *preprocess = &pipeline->preprocess;
    struct raw_data *raw = &preprocess->raw;
    const char *when = preprocess->input ? "with ai_input" : "with ai_dataset";
    if (!preprocess->input && !job->options.dataset)
        return generate_input(pipeline, job, fault);
    if (!settings_refuse(&job->settings, generating, when, fault))
        return false;
    if (job->fio.compress_percent || job->fio.dedupe_percent)
        return fail_input(
            fault, "buffer_compress_percentage and dedupe_percentage have no effect %s", when);
    if (!preprocess->input)
        return listing_scan(&raw->listing, job, "ai_dataset", job->options.dataset, fault);
    if (pipeline->output_name && strcmp(pipeline->output_name, preprocess->input) == 0)
        return fail_input(fault, "ai_input and ai_output are both %s", preprocess->input);
    json_t *contents;
    if (!input_find(job, preprocess->input, "raw data", raw->dataset.folder, &contents, fault))
        return false;
    /* Until its input exists, the job is planned as if on its profile's dataset. */
    bool found =
        contents ? raw_data_adopt(raw, contents, fault) : generate_input(pipeline, job, fault);
    json_decref(contents);
    return found;
}

static double mean_sample_bytes(const struct raw_data *raw)
{
    return ratio((double)raw->bytes, (double)raw->samples);
}

static bool plan_shards(struct pipeline *pipeline, const struct job *job, struct fault *fault)
{
    struct preprocess *preprocess = &pipeline->preprocess;
    const struct raw_data *raw = &preprocess->raw;
    const struct job_options *options = &job->options;
    uint64_t limit = job->smoke ? SMOKE_RAW_BYTES : job->size_bytes;
    preprocess->samples = job->smoke ? smaller(raw->samples, SMOKE_SAMPLES) : raw->samples;
    if (limit && limit < raw->bytes)
        preprocess->samples =
            smaller(preprocess->samples, (uint64_t)ceil((double)limit / mean_sample_bytes(raw)));
    preprocess->records = filter_kept_among(preprocess->samples, preprocess->keep_percent);
    /* A small input makes smaller shards, so that no worker is idle. */
    uint64_t hosts = divide_up(options->world, options->accelerators);
    if (job->smoke || !job_sets(job, "ai_records_per_shard"))
        preprocess->records_per_shard =
            smaller(preprocess->records_per_shard,
                    divide_up(preprocess->records, preprocess->workers * hosts));
    preprocess->shards = divide_up(preprocess->records, preprocess->records_per_shard);
    uint64_t rest = preprocess->shards % options->world;
    preprocess->own_shards =
        preprocess->shards / options->world * options->accelerators +
        smaller(options->accelerators, rest - smaller(rest, options->first_rank));
    if (!preprocess->own_shards || preprocess->shards > SHARDS_MOST)
        return fail_input(fault,
                          "the input makes %" PRIu64 " shards: expected one for each of ai_world's "
                          "ranks, and at most 10^9",
                          preprocess->shards);
    double share = 1;
    if (pipeline->packing.compression && !compression_share(raw->compress_percent, &share, fault))
        return false;
    preprocess->estimated_bytes =
        (uint64_t)ceil(share * (double)preprocess->records *
                       (double)tfrecord_example_bytes((uint64_t)ceil(mean_sample_bytes(raw))));
    return true;
}

static double own_share(const struct preprocess *preprocess)
{
    return (double)preprocess->own_shards / (double)preprocess->shards;
}

static double raw_bytes_used(const struct preprocess *preprocess)
{
    return (double)preprocess->samples * mean_sample_bytes(&preprocess->raw);
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct pipeline *pipeline = job->workload;
    struct preprocess *preprocess = &pipeline->preprocess;
    if (!preprocess->sample_size)
        return fail_input(fault, "the job needs ai_profile or ai_sample_size");
    if (job->smoke)
        preprocess->sample_size = smaller(preprocess->sample_size, SMOKE_SAMPLE_BYTES);
    if (!find_input(pipeline, job, fault) ||
        !raw_data_cut(&preprocess->raw, preprocess->sample_size, fault))
        return false;
    if (!preprocess->raw.samples || preprocess->raw.samples >> 48)
        return fail_input(fault, "the input has %" PRIu64 " samples: expected 1 to 2^48",
                          preprocess->raw.samples);
    if (!plan_shards(pipeline, job, fault))
        return false;
    pipeline->request_bytes = job_stream_bytes(job, MIB);
    job->needs.reads = true;
    job->needs.tasks = smaller(preprocess->workers, preprocess->own_shards);
    job->needs.expected_bytes = (uint64_t)fmin(
        0x1p62, own_share(preprocess) * (double)job->fio.loops *
                    (raw_bytes_used(preprocess) + (double)preprocess->estimated_bytes));
    return true;
}

static bool generates_input(const struct job *job)
{
    return !job->options.dataset && !((const struct pipeline *)job->workload)->preprocess.input;
}

static void describe(const struct job *job, struct report *plan)
{
    const struct preprocess *preprocess = &((const struct pipeline *)job->workload)->preprocess;
    double raw_bytes = raw_bytes_used(preprocess), packed = (double)preprocess->estimated_bytes;
    report_count(plan->metrics, "raw_samples", preprocess->samples);
    report_number(plan->metrics, "raw_bytes", raw_bytes);
    report_count(plan->metrics, "records", preprocess->records);
    report_count(plan->metrics, "shards", preprocess->shards);
    report_number(plan->metrics, "reduction_ratio",
                  job->options.dataset ? NAN : raw_bytes / packed);
    report_line(plan, "raw data", "%" PRIu64 " samples, %s", preprocess->samples,
                show_bytes(raw_bytes).text);
    report_line(plan, "shards", "%" PRIu64 " with %" PRIu64 " records, %s %s", preprocess->shards,
                preprocess->records, job->options.dataset ? "at most about" : "about",
                show_bytes(packed).text);
    struct plan_figures figures = {
        .space_bytes = preprocess->estimated_bytes + generates_input(job) * preprocess->raw.bytes,
        .files = preprocess->shards + generates_input(job) * preprocess->files,
        .read_bytes_per_second = NAN,
        .write_bytes_per_second = NAN,
        .iops = NAN,
        .seconds = job->fio.time_based ? in_seconds(job->fio.runtime) : NAN,
    };
    report_plan(plan, &figures);
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct pipeline *pipeline = job->workload;
    struct preprocess *preprocess = &pipeline->preprocess;
    struct raw_data *raw = &preprocess->raw;
    if (!(preprocess->input      ? input_adopt(job, raw->dataset.folder, fault)
          : job->options.dataset ? listing_adopt(&raw->listing, job, fault)
                                 : raw_data_lay_out(raw, job, fault)))
        return false;
    struct output_plan plan = {
        .name = pipeline->output_name,
        .families = &(struct output_family){TFRECORD_NAMES("train"), preprocess->shards},
        .family_count = 1,
        .bytes = (uint64_t)(own_share(preprocess) * (double)preprocess->estimated_bytes),
        .contents = json_pack("{s:s, s:I, s:I, s:I, s:s}", "kind", "shards", "records",
                              (json_int_t)preprocess->records, "records_per_shard",
                              (json_int_t)preprocess->records_per_shard, "estimated_bytes",
                              (json_int_t)preprocess->estimated_bytes, "compression",
                              compression_names[pipeline->packing.compression]),
    };
    return output_claim(&pipeline->output, job, &plan, fault);
}

static void report(const struct job *job, const struct tally *tally, struct report *report)
{
    const uint64_t *counters = tally->counters;
    double reduction = quotient(counters[COUNTER_RAW_BYTES], counters[COUNTER_SHARD_BYTES]);
    double filter = quotient(counters[COUNTER_RAW_SAMPLES], counters[COUNTER_RECORDS]);
    double compression = quotient(counters[COUNTER_RECORD_BYTES], counters[COUNTER_SHARD_BYTES]);
    report_count(report->metrics, "raw_samples", counters[COUNTER_RAW_SAMPLES]);
    report_count(report->metrics, "records", counters[COUNTER_RECORDS]);
    report_count(report->metrics, "shard_bytes", counters[COUNTER_SHARD_BYTES]);
    report_number(report->metrics, "reduction_ratio", reduction);
    report_number(report->metrics, "filter_ratio", filter);
    report_number(report->metrics, "compression_ratio", compression);
    report_headline(report, "read_bytes_per_second", BETTER_HIGHER);
    report_bandwidth(report);
    if (counters[COUNTER_RECORDS])
        report_line(report, "reduction",
                    "%.2f to 1: %.2f by the filter, %.2f by compression; %" PRIu64 " records",
                    reduction, filter, compression, counters[COUNTER_RECORDS]);
    else
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no shard was finished");
    cache_share_report(
        report, cache_share(job, counters[COUNTER_PROBED_BYTES], counters[COUNTER_CACHED_BYTES]),
        false);
    pipeline_judge_bandwidth(job, report->bytes_read, report);
    if (((const struct pipeline *)job->workload)->preprocess.input)
        report_not_comparable(report, "it read ai_input, not the profile's data");
}

const struct stage_hooks preprocess_stage = {resolve, describe, prepare, preprocessor_create,
                                             report};
