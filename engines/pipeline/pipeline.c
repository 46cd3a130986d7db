#include "pipeline.h"

#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>

#define FIELD(name) offsetof(struct pipeline, name)

/* A capped job never quite reaches its cap, which may well be its target too. */
#define NEARLY 0.98
#define SHORTEST_JUDGED_SECONDS 1.0
#define UNSYNCED_PERCENT_TOLERATED 5.0

static const char *const stage_names[] = {"ingest", "preprocess", NULL};
static const struct stage_hooks *const stages[] = {&ingest_stage, &preprocess_stage};

static const struct option_spec pipeline_option_specs[] = {
    {"ai_stage", OPTION_CHOICE, FIELD(stage), "ingest", ROLE_FACT, .choices = stage_names,
     .help = "What the job does"},
    {"ai_output", OPTION_TEXT, FIELD(output_name),
     .help = "Writes to <directory>/fio-ai/ under this name, for a later job's ai_input"},
    {"ai_bandwidth_target", OPTION_BYTES, FIELD(bandwidth_target), "0", ROLE_SCENARIO,
     .help = "The bytes per second on this host that pass: written by ingest, read by "
             "preprocess. 0 is no target"},
    {0},
};

static const struct stage_hooks *stage_of(const struct job *job)
{
    return stages[((const struct pipeline *)job->workload)->stage];
}

static bool refuse_options(const struct job *job, const struct option_spec *specs,
                           struct fault *fault)
{
    const struct pipeline *pipeline = job->workload;
    char when[64];
    snprintf(when, sizeof when, "with ai_stage=%s", stage_names[pipeline->stage]);
    return settings_refuse_table(&job->settings, specs, NULL, when, fault);
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct pipeline *pipeline = job->workload;
    const struct job_options *options = &job->options;
    bool ingests = pipeline->stage == STAGE_INGEST;
    if (!refuse_options(job, ingests ? preprocess_option_specs : ingest_option_specs, fault) ||
        (!ingests && !refuse_options(job, arrival_option_specs, fault)) ||
        !output_check_name("ai_output", pipeline->output_name, fault))
        return false;
    if (options->accelerators > 1 && options->world == options->accelerators)
        return fail_input(fault, "ai_accelerators has no effect on a pipeline job on one host: use "
                                 "ai_streams, ai_object_writers or ai_workers");
    if (pipeline->output_name && job->fio.time_based)
        return fail_input(fault, "ai_output must be written to the end, so it excludes time_based");
    if (pipeline->output_name && options->world > options->accelerators)
        return fail_input(fault, "ai_output is written by one host, so it excludes ai_world and "
                                 "ai_first_rank");
    pipeline->laps = job->fio.time_based ? NEVER : job->fio.loops;
    job->needs.writes = true;
    if (!stage_of(job)->resolve(job, fault))
        return false;
    job->needs.depth = divide_up(job->needs.tasks, job_working_clones(job));
    job->needs.descriptors = (ingests ? 1 : 2) * job->needs.depth;
    job->needs.buffer_bytes = pipeline->request_bytes;
    return true;
}

static void describe(const struct job *job, struct report *plan)
{
    stage_of(job)->describe(job, plan);
}

static bool prepare(struct job *job, struct fault *fault)
{
    return stage_of(job)->prepare(job, fault);
}

static struct planner *start(const struct job *job, unsigned clone, struct tally *tally,
                             struct fault *fault)
{
    const struct pipeline *pipeline = job->workload;
    return output_planner(&pipeline->output, job, stage_of(job)->start(job, clone, tally, fault),
                          fault);
}

void pipeline_judge_bandwidth(const struct job *job, uint64_t bytes, struct report *report)
{
    const struct pipeline *pipeline = job->workload;
    double rate = ratio((double)bytes, report->seconds),
           target = (double)pipeline->bandwidth_target;
    double moved = ratio((double)(report->bytes_read + report->bytes_written), report->seconds);
    report->kept_up |= job->options.rate && moved >= NEARLY * (double)job->options.rate;
    if (!pipeline->bandwidth_target)
        return;
    report_number(report->metrics, "target_bytes_per_second", target);
    report_line(report, "target", "%s/s of %s/s wanted", show_bytes(rate).text,
                show_bytes(target).text);
    if (report->seconds < SHORTEST_JUDGED_SECONDS)
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: %s, and a rate needs %s",
                       show_seconds(report->seconds).text,
                       show_seconds(SHORTEST_JUDGED_SECONDS).text);
    else if (rate < (job->options.rate ? NEARLY : 1) * target)
        report_verdict(report, STATUS_FAIL, "%s/s is below the target of %s/s",
                       show_bytes(rate).text, show_bytes(target).text);
}

static void report(const struct job *job, const struct tally *tally, struct report *report)
{
    const uint64_t *counters = tally->counters;
    stage_of(job)->report(job, tally, report);

    double operations = ratio((double)counters[COUNTER_FILE_OPERATIONS], report->seconds);
    report_number(report->metrics, "file_operations_per_second", operations);
    report_line(report, "files", "%" PRIu64 " written; %.0f file operations/s",
                counters[COUNTER_FILES_WRITTEN], operations);
    double unsynced =
        100 * (1 - ratio((double)counters[COUNTER_SYNCED_BYTES], (double)report->bytes_written));
    if (report->bytes_written && !job->fio.direct && !job->objects &&
        unsynced > UNSYNCED_PERCENT_TOLERATED)
        report_not_comparable(report,
                              "%.0f%% of the bytes written were never synced, and may not have "
                              "left the client's memory",
                              unsynced);
    if (job->in_memory)
        report_not_comparable(report, "the directory is in the client's memory");
    if (job->size_bytes)
        report_not_comparable(report, "ai_size changed the amount of data");
}

static void release(struct job *job)
{
    struct pipeline *pipeline = job->workload;
    output_release(&pipeline->output);
    raw_data_release(&pipeline->preprocess.raw);
}

const struct engine pipeline_engine = {
    .name = "pipeline",
    .workload_bytes = sizeof(struct pipeline),
    .options = (const struct option_group[]){{pipeline_option_specs, 0},
                                             {packing_option_specs, FIELD(packing)},
                                             {ingest_option_specs, FIELD(ingest)},
                                             {arrival_option_specs, FIELD(ingest.arrivals)},
                                             {preprocess_option_specs, FIELD(preprocess)},
                                             {0}},
    .counters = (const char *const[]){"files_written", "file_operations", "synced_bytes", NULL},
    .latencies = (const char *const[]){"commit", "append", "object", "shard", NULL},
    .resolve = resolve,
    .describe = describe,
    .prepare = prepare,
    .start = start,
    .report = report,
    .release = release,
};
