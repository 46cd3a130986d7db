/* The ingest stage: its sizes, its folder and its verdict. */
#include "numbers.h"
#include "pipeline.h"
#include "random.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

#define FIELD(name) offsetof(struct ingest, name)

#define NATURAL_COMMIT_BYTES (128 * KIB)
#define FILES_MOST UINT64_C(1000000000)

enum { SMOKE_WRITERS = 32, SMOKE_COMMITS_PER_SEGMENT = 8 };

const struct option_spec ingest_option_specs[] = {
    {"ai_streams", OPTION_COUNT, FIELD(streams), "0", ROLE_FACT, .most = 65536,
     .help = "Writers on this host that each append to a log"},
    {"ai_stream_size", OPTION_BYTES, FIELD(stream_size), "1g", ROLE_FACT, .least = 1,
     .most = 0x1p46, .help = "What each log holds. Beyond that, its oldest segment is deleted"},
    {"ai_segment_size", OPTION_BYTES, FIELD(segment_size), NULL, ROLE_FACT, .least = 1,
     .help = "The size at which a log rolls over to a new file. Unset: one file"},
    {"ai_commit_size", OPTION_BYTES, FIELD(commit_size), NULL, ROLE_FACT, .least = 1, .most = GIB,
     .help = "What one commit appends to a log. Unset: one request of bs, or 128k"},
    {"ai_sync_every", OPTION_COUNT, FIELD(sync_every), "0", ROLE_FACT,
     .help = "Commits to a log for each sync. 0 syncs only when a segment is full"},
    {"ai_preallocate", OPTION_FLAG, FIELD(preallocate), "0", ROLE_FACT,
     .help = "Reserves a segment's space when it is created"},
    {"ai_object_writers", OPTION_COUNT, FIELD(object_writers), "0", ROLE_FACT, .most = 65536,
     .help = "Writers on this host that each commit whole files: create, write, sync, close"},
    {"ai_object_size", OPTION_BYTES, FIELD(object_size), "4m", ROLE_FACT, .least = 1,
     .most = 0x1p40, .help = "The size of such a file"},
    {"ai_objects", OPTION_COUNT, FIELD(objects), "256", ROLE_FACT, .least = 1, .most = 1e9,
     .help = "The files that each object writer keeps. Beyond that, its oldest is deleted"},
    {0},
};

uint64_t ingest_first_stream(enum writer_kind kind, uint64_t lap)
{
    return random_at(kind, lap) >> 2;
}

static double total_bytes(const struct ingest *ingest)
{
    return (double)ingest->streams * (double)ingest->stream_size +
           (double)ingest->object_writers * (double)ingest->objects * (double)ingest->object_size;
}

static void scale_to(struct ingest *ingest, uint64_t bytes)
{
    double factor = (double)bytes / total_bytes(ingest);
    ingest->stream_size = (uint64_t)fmin(0x1p60, round(factor * (double)ingest->stream_size));
    ingest->objects = (uint64_t)fmin(0x1p40, fmax(1, round(factor * (double)ingest->objects)));
}

static void size_for_smoke(struct ingest *ingest)
{
    ingest->streams = smaller(ingest->streams, SMOKE_WRITERS);
    ingest->object_writers = smaller(ingest->object_writers, SMOKE_WRITERS);
    ingest->commit_size = smaller(ingest->commit_size, NATURAL_COMMIT_BYTES);
    ingest->object_size = smaller(ingest->object_size, NATURAL_COMMIT_BYTES);
    if (ingest->segment_size)
        ingest->segment_size =
            smaller(ingest->segment_size, SMOKE_COMMITS_PER_SEGMENT * ingest->commit_size);
    uint64_t each = SMOKE_BYTES / 4 / (ingest->streams + ingest->object_writers);
    ingest->stream_size = smaller(ingest->stream_size, each);
    ingest->objects = smaller(ingest->objects, smaller(16, larger(1, each / ingest->object_size)));
}

/* A log is whole segments of whole commits. A few shrink, rather than miss its size by far. */
static void form_groups(struct ingest *ingest)
{
    uint64_t commits = larger(1, ingest->stream_size / ingest->commit_size);
    uint64_t per_segment =
        ingest->segment_size
            ? smaller(commits, larger(1, ingest->segment_size / ingest->commit_size))
            : commits;
    if (divide_up(commits, per_segment) < 50)
        per_segment = commits / divide_up(commits, per_segment);
    ingest->groups[WRITES_LOGS] = (struct writer_group){
        ingest->streams,
        ingest->commit_size,
        {raw_log_names(ingest->streams), multiply_capped(ingest->streams, commits / per_segment),
         per_segment * ingest->commit_size, 0},
    };
    ingest->groups[WRITES_OBJECTS] = (struct writer_group){
        ingest->object_writers,
        ingest->object_size,
        {raw_object_names(), ingest->object_writers * ingest->objects, ingest->object_size, 0},
    };
}

static uint64_t kept_bytes(const struct ingest *ingest)
{
    return raw_family_bytes(&ingest->groups[WRITES_LOGS].family) +
           raw_family_bytes(&ingest->groups[WRITES_OBJECTS].family);
}

static bool check_options(const struct job *job, struct fault *fault)
{
    static const char *const reading[] = {"ai_dataset", "ai_compression", NULL};
    static const char *const logging[] = {"ai_stream_size", "ai_segment_size", "ai_commit_size",
                                          "ai_sync_every",  "ai_preallocate",  NULL};
    static const char *const storing[] = {"ai_object_size", "ai_objects", NULL};
    static const char *const judging[] = {"ai_latency_percentile", NULL};
    const struct ingest *ingest = &((const struct pipeline *)job->workload)->ingest;
    if (!ingest->streams && !ingest->object_writers)
        return fail_input(fault, "the job needs ai_profile, ai_streams or ai_object_writers");
    if (job->options.verify)
        return fail_input(fault, "ai_verify checks what is read, and ingest only writes: set it on "
                                 "a preprocess job that has this job's ai_output as its ai_input");
    if (job->objects && ingest->streams && ingest->sync_every)
        return fail_input(fault, "ai_sync_every: an object cannot be appended to once it is "
                                 "synced; set it to 0, and ai_segment_size to what is committed");
    return settings_refuse(&job->settings, reading, "with ai_stage=ingest", fault) &&
           (ingest->arrivals.latency_target ||
            settings_refuse(&job->settings, judging, "without ai_latency_target", fault)) &&
           (ingest->streams ||
            settings_refuse(&job->settings, logging, "without ai_streams", fault)) &&
           (ingest->object_writers ||
            settings_refuse(&job->settings, storing, "without ai_object_writers", fault));
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct pipeline *pipeline = job->workload;
    struct ingest *ingest = &pipeline->ingest;
    if (!check_options(job, fault))
        return false;
    if (!ingest->commit_size)
        ingest->commit_size = job_request_bytes(job, NATURAL_COMMIT_BYTES);
    if (job->smoke)
        size_for_smoke(ingest);
    else if (job->size_bytes)
        scale_to(ingest, job->size_bytes);
    form_groups(ingest);
    const struct writer_group *logs = &ingest->groups[WRITES_LOGS];
    const struct writer_group *objects = &ingest->groups[WRITES_OBJECTS];
    if (logs->family.files > FILES_MOST || objects->family.files > FILES_MOST ||
        total_bytes(ingest) > 0x1p60)
        return fail_input(fault, "the job would keep more than the limit of 10^9 segments, 10^9 "
                                 "objects or 2^60 bytes");
    uint64_t largest = larger(logs->writers ? logs->commit_bytes : 0,
                              objects->writers ? objects->commit_bytes : 0);
    pipeline->request_bytes = smaller(largest, job_stream_bytes(job, MIB));
    job->needs.tasks = logs->writers + objects->writers;
    job->needs.expected_bytes = multiply_capped(kept_bytes(ingest), job->fio.loops);
    return true;
}

static void describe(const struct job *job, struct report *plan)
{
    const struct pipeline *pipeline = job->workload;
    const struct ingest *ingest = &pipeline->ingest;
    const struct writer_group *logs = &ingest->groups[WRITES_LOGS];
    const struct writer_group *objects = &ingest->groups[WRITES_OBJECTS];
    report_count(plan->metrics, "streams", logs->writers);
    report_count(plan->metrics, "object_writers", objects->writers);
    report_count(plan->metrics, "request_bytes", pipeline->request_bytes);
    if (logs->writers) {
        uint64_t each = raw_family_bytes(&logs->family) / logs->writers;
        report_count(plan->metrics, "stream_bytes", each);
        report_count(plan->metrics, "segment_bytes", logs->family.file_bytes);
        report_line(plan, "logs", "%" PRIu64 " of %s, in segments of %s and commits of %s",
                    logs->writers, show_bytes((double)each).text,
                    show_bytes((double)logs->family.file_bytes).text,
                    show_bytes((double)logs->commit_bytes).text);
    }
    if (objects->writers)
        report_line(plan, "objects", "%" PRIu64 " of %s, from %" PRIu64 " writers",
                    objects->family.files, show_bytes((double)objects->commit_bytes).text,
                    objects->writers);

    double bytes = 0, requests = 0, seconds = 0;
    double each =
        ingest->arrivals.rate > 0 ? ingest->arrivals.rate / (double)job->needs.tasks : NAN;
    for (const struct writer_group *group = logs; group <= objects; group++) {
        double rate = each * (double)group->writers;
        bytes += rate * (double)group->commit_bytes;
        requests += rate * (double)divide_up(group->commit_bytes, pipeline->request_bytes);
        seconds = fmax(seconds, ratio((double)raw_family_bytes(&group->family),
                                      rate * (double)group->commit_bytes));
    }
    if (isnan(each) && job->options.rate) {
        bytes = (double)job->options.rate;
        requests = bytes / (double)pipeline->request_bytes;
        seconds = (double)kept_bytes(ingest) / bytes;
    }
    seconds = isnan(bytes) ? NAN : seconds * (double)job->fio.loops;
    if (job->fio.time_based || seconds > in_seconds(job->fio.runtime ? job->fio.runtime : NEVER))
        seconds = in_seconds(job->fio.runtime);
    struct plan_figures figures = {
        .space_bytes = kept_bytes(ingest),
        .files = logs->family.files + objects->family.files,
        .write_bytes_per_second = bytes,
        .iops = requests,
        .seconds = seconds,
        .search_option = ingest->arrivals.latency_target ? "ai_arrival_rate" : NULL,
    };
    report_plan(plan, &figures);
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct pipeline *pipeline = job->workload;
    const struct ingest *ingest = &pipeline->ingest;
    struct raw_family families[WRITER_KINDS];
    struct output_family claimed[WRITER_KINDS];
    for (unsigned kind = 0; kind < WRITER_KINDS; kind++) {
        families[kind] = ingest->groups[kind].family;
        families[kind].first_stream = ingest_first_stream(kind, pipeline->laps - 1);
        claimed[kind] = (struct output_family){families[kind].names, families[kind].files};
    }
    struct content content = {job->nonce, packing_compress_percent(&pipeline->packing, job),
                              job->fio.dedupe_percent};
    struct output_plan plan = {pipeline->output_name, claimed, WRITER_KINDS, kept_bytes(ingest),
                               .contents = raw_data_contents(families, &content)};
    if (!output_claim(&pipeline->output, job, &plan, fault))
        return false;
    return !ingest->streams || ingest->commit_size % job->alignment == 0 ||
           fail_input(fault, "ai_commit_size: with direct=1, expected a multiple of %" PRIu64,
                      job->alignment);
}

static void report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct arrival_options *arrivals =
        &((const struct pipeline *)job->workload)->ingest.arrivals;
    const struct histogram *commits = &tally->latencies[LATENCY_COMMIT];
    double per_second = ratio((double)commits->count, report->seconds);
    uint64_t bytes = report->bytes_written -
                     smaller(report->bytes_written, tally->counters[COUNTER_PADDING_BYTES]);
    double bandwidth = ratio((double)bytes, report->seconds);
    report_number(report->metrics, "ingested_bytes_per_second", bandwidth);
    report_count(report->metrics, "commits", commits->count);
    report_number(report->metrics, "commits_per_second", per_second);
    if (arrivals->rate > 0)
        report_headline(report, "latency.commit.p99_ms", BETTER_LOWER);
    report_headline(report, "write_bytes_per_second", BETTER_HIGHER);
    if (arrivals->rate == 0)
        report_headline(report, "latency.commit.p99_ms", BETTER_LOWER);
    report_line(report, "ingested", "%s/s; %.1f commits/s", show_bytes(bandwidth).text, per_second);
    if (!commits->count)
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: nothing was committed");
    arrivals_report(arrivals, commits, tally->counters[COUNTER_OVERDUE], report);
    pipeline_judge_bandwidth(job, bytes, report);
}

const struct stage_hooks ingest_stage = {resolve, describe, prepare, ingester_create, report};
