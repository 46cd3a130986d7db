#include "record.h"

#include "clone.h"
#include "host.h"
#include "numbers.h"
#include "random.h"
#include "shipped.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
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

/* A larger world makes each rank's share of a model smaller. The hosts at its ends can tell. */
static bool leaves_ranks_out(const struct job *job)
{
    const struct job_options *options = &job->options;
    bool first = !job->peers || !options->host, widened = false;
    bool last = !job->peers || options->host + 1 == options->hosts;
    for (size_t index = 0; index < job->settings.count; index++) {
        const struct setting *setting = &job->settings.all[index];
        widened |= setting->changed && setting->field == &options->world;
    }
    return (first && options->first_rank) ||
           (last && widened && options->first_rank + options->accelerators < options->world);
}

static void judge_parameters(const struct job *job, struct report *report)
{
    char changed[1024] = "";
    for (size_t index = 0; index < job->settings.count; index++) {
        const struct setting *setting = &job->settings.all[index];
        if (setting->changed && setting->spec->role == ROLE_FACT)
            text_append_item(changed, sizeof changed, setting->spec->name);
    }
    if (!job->options.profile || !shipped_find(shipped_profiles, job->options.profile))
        report_not_comparable(report, "the workload is not a shipped profile");
    else if (*changed)
        report_not_comparable(report, "the job changes the profile's %s", changed);
    if (leaves_ranks_out(job))
        report_not_comparable(report, "ai_world or ai_first_rank adds ranks that it did not run");
    if (job->options.dataset)
        report_not_comparable(report, "it read ai_dataset, not the generated data");
    /* Without a fault, only the end of the runtime stops a crew. */
    if (!job->fio.time_based && crew_is_stopped(job->crew))
        report_not_comparable(report, "runtime ended the run before its work was done");
    if (job->fio.compress_percent || job->fio.dedupe_percent)
        report_not_comparable(report, "the content was made compressible or repetitive");
}

static void judge_client(const struct job *job, struct report *report)
{
    const struct job_totals *totals = job->totals;
    double cpu_seconds = in_seconds(totals->cpu_time), cores = host_cores();
    double busiest = fmin(1, ratio(in_seconds(totals->busiest_time), report->seconds));
    bool saturated = busiest > SATURATED || cpu_seconds > SATURATED * cores * report->seconds;
    bool shallow = job->depth < job->needs.depth;
    json_t *client = report_section(report->metrics, "client");
    report_number(client, "cpu_seconds", cpu_seconds);
    report_count(client, "cores", (uint64_t)cores);
    report_number(client, "busiest_loop_percent", 100 * busiest);
    report_number(client, "lag_p99_ms",
                  1e3 * in_seconds(histogram_percentile(&totals->io.lag, 99)));
    json_object_set_new(client, "limited",
                        json_boolean(!report->kept_up && (saturated || shallow)));
    report_line(report, "client", "%.2f of %.0f cores, busiest job %.0f%%; %u x %s at depth %u",
                ratio(cpu_seconds, report->seconds), cores, 100 * busiest, job->clones,
                transport_names[job->transport], job->depth);
    if (!report->kept_up && saturated)
        report_not_comparable(report,
                              "the client's CPU was the limit: add cores, numjobs or hosts");
    if (!report->kept_up && shallow)
        report_not_comparable(report, "iodepth %u held back the workload's %" PRIu64 " requests",
                              job->depth, job->needs.depth);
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
