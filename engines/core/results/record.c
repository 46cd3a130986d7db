#include "record.h"

#include "clone.h"
#include "comparability.h"
#include "host.h"
#include "numbers.h"
#include "random.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static const char *const stage_names[] = {"pending", "planned", "prepared", "refused", "final"};
static const char *const fault_names[] = {"", "input", "io", "interrupted"};

static struct report new_report(void)
{
    return (struct report){json_object(), json_array(), json_array(), .comparable = true};
}

static json_t *describe_plan(const struct job *job)
{
    struct report plan = new_report();
    job->engine->describe(job, &plan);
    json_object_set_new(plan.metrics, "summary", plan.summary);
    json_decref(plan.reasons);
    return plan.metrics;
}

/* A run of another length is another workload: a short one may never leave a cache. */
static uint64_t workload_hash(const struct job *job)
{
    const struct job_request *fio = &job->fio;
    uint64_t content = fio->compress_percent * 256U + fio->dedupe_percent;
    uint64_t length = fio->time_based  ? hash_text(fio->runtime, "runtime")
                      : fio->loops > 1 ? hash_text(fio->loops, "loops")
                                       : 0;
    uint64_t ramp = fio->ramp_time ? hash_text(fio->ramp_time, "ramp_time") : 0;
    return hash_text(settings_hash(&job->settings) + content + length + ramp, job->engine->name);
}

static json_t *describe_setup(const struct job *job)
{
    const struct job_request *fio = &job->fio;
    char hash[17], seed[21];
    snprintf(hash, sizeof hash, "%016" PRIx64, workload_hash(job));
    snprintf(seed, sizeof seed, "%" PRIu64, fio->seed);
    json_t *setup = json_pack("{s:s, s:s?, s:s, s:s, s:b, s:b}", "version", FIO_AI_VERSION,
                              "fio_version", fio->fio_version, "workload_hash", hash, "seed", seed,
                              "direct", fio->direct, "invalidate", fio->invalidate);
    report_text(setup, "directory", fio->directory);
    report_text(setup, "transport", job->depth ? transport_names[job->transport] : NULL);
    report_count(setup, "clones", job_working_clones(job));
    report_count(setup, "depth", job->depth);
    report_count(setup, "accelerators", job->options.accelerators);
    report_count(setup, "world", job->options.world);
    report_count(setup, "first_rank", job->options.first_rank);
    report_count(setup, "memory_bytes", job->memory_bytes);
    json_t *options = report_section(setup, "options");
    for (size_t index = 0; index < job->settings.count; index++) {
        const struct setting *setting = &job->settings.all[index];
        if (setting->text)
            report_text(options, setting->spec->name, setting->text);
    }
    return setup;
}

static void report_transfers(const struct job *job, struct report *report)
{
    const struct job_totals *totals = job->totals;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    report->seconds = in_seconds(totals->ended - totals->began);
    report->bytes_read = totals->io.bytes[OP_READ];
    report->bytes_written = totals->io.bytes[OP_WRITE];
    report_number(report->metrics, "started_at",
                  (double)wall.tv_sec + in_seconds((uint64_t)wall.tv_nsec) -
                      in_seconds(host_now() - totals->began));
    report_number(report->metrics, "seconds", report->seconds);
    report_count(report->metrics, "bytes_read", report->bytes_read);
    report_count(report->metrics, "bytes_written", report->bytes_written);
}

static void report_run(const struct job *job, struct report *report)
{
    static const char *const rates[] = {"read_bytes_per_second", "write_bytes_per_second"};
    const struct engine *engine = job->engine;
    const struct job_totals *totals = job->totals;
    for (unsigned direction = OP_READ; direction <= OP_WRITE; direction++) {
        report_number(report->metrics, rates[direction],
                      ratio((double)totals->io.bytes[direction], report->seconds));
        report_series(report, rates[direction], &totals->io.bytes_over_time[direction], 1);
    }
    for (unsigned slot = 0; engine->counters && engine->counters[slot]; slot++)
        report_count(report->metrics, engine->counters[slot], totals->tally.counters[slot]);
    char nonce[17];
    snprintf(nonce, sizeof nonce, "%016" PRIx64, job->nonce);
    if (job->needs.writes)
        report_text(report->metrics, "nonce", nonce);
    engine->report(job, &totals->tally, report);
    for (unsigned slot = 0; engine->latencies && engine->latencies[slot]; slot++)
        report_latency(report, engine->latencies[slot], &totals->tally.latencies[slot]);
    for (unsigned kind = 0; kind < OP_PROBE; kind++)
        report_latency(report, op_kind_name(kind), &totals->io.latency[kind]);
    job_report_transport(job, report);
    judge_client(job, report);
    judge_parameters(job, report);
}

/* The engine's verdict gives way, with its reasons. */
static void overrule(struct report *report, enum status status, const char *reason)
{
    json_array_clear(report->reasons);
    report->status = status;
    report_not_comparable(report, "%s", reason);
}

json_t *record_build(const struct job *job, enum record_stage stage, const struct fault *fault)
{
    enum fault_kind failure = fault ? fault->kind : FAULT_NONE;
    struct report report = new_report();
    if (stage == RECORD_FINAL && job->totals->began) {
        report_transfers(job, &report);
        if (!failure || failure == FAULT_INTERRUPTED)
            report_run(job, &report);
    }
    if (failure)
        overrule(&report, failure == FAULT_INTERRUPTED ? STATUS_INCONCLUSIVE : STATUS_ERROR,
                 fault->message);
    else if (stage == RECORD_PENDING)
        overrule(&report, STATUS_ERROR,
                 "the job never reported: it crashed, was killed or never started");
    else if (stage != RECORD_FINAL)
        overrule(&report, STATUS_INCONCLUSIVE, "nothing was run");
    else if (job->smoke)
        overrule(&report, STATUS_INCONCLUSIVE, "a smoke run checks function only");

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    json_t *record = json_pack(
        "{s:i, s:s, s:o, s:i, s:s, s:o, s:i, s:s, s:b, s:o, s:b, s:b}", "schema", RECORD_SCHEMA,
        "stage", stage_names[stage], "name", json_text(job->fio.name), "section", job->fio.section,
        "engine", job->engine->name, "host", json_text(host), "fio_process", job->fio_process,
        "status", status_names[report.status], "comparable", report.comparable, "reasons",
        report.reasons, "complete", !failure && stage != RECORD_PENDING, "smoke", job->smoke);
    if (failure)
        json_object_set_new(record, "error",
                            json_pack("{s:s, s:o}", "kind", fault_names[failure], "message",
                                      json_text(fault->message)));
    json_object_update(record, report.metrics);
    json_decref(report.metrics);
    if (job->resolved) {
        json_object_set_new(record, "plan", describe_plan(job));
        json_object_set_new(record, "setup", describe_setup(job));
    }
    json_object_set_new(record, "summary", report.summary);
    return record;
}
