/* A section among other hosts: waiting for them, and what the fio-ai command hears of it. */
#include "adapter.h"
#include "host.h"
#include "numbers.h"
#include "peers.h"
#include "random.h"

#include <inttypes.h>
#include <stdatomic.h>

#define PULSE_INTERVAL (250 * MILLISECOND)
#define WAIT_MICROSECONDS 1000

/* A line must leave in one piece, or it would mix with those of other processes. */
void company_tell(const char *prefix, const char *text)
{
    char *line;
    int length = asprintf(&line, "%s%s\n", prefix, text);
    if (length < 0)
        return;
    if (is_backend)
        log_info_buf(line, (size_t)length);
    else if (write(STDOUT_FILENO, line, (size_t)length) < 0)
        log_err("fio-ai: cannot report: %s\n", strerror(errno));
    free(line);
}

/* Two servers on one kernel share its memory, and host names can repeat. */
void company_tell_record(json_t *record)
{
    char boot[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fgets(boot, sizeof boot, file))
        json_object_set_new(record, "machine", json_sprintf("%016" PRIx64, hash_text(0, boot)));
    if (file)
        fclose(file);
    char *text = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (text)
        company_tell(RECORD_PREFIX, text);
    free(text);
}

void company_show_life(struct section *section)
{
    if (!section->job->options.relay || host_now() < section->shown_at + PULSE_INTERVAL)
        return;
    section->shown_at = host_now();
    company_tell(PULSE_PREFIX, "untimed");
}

static size_t company_bytes(const struct job *job)
{
    return sizeof(struct company) + job->clones * sizeof(struct vital_signs);
}

struct company *company_create(const struct job *job, struct fault *fault)
{
    return shared_memory_create(company_bytes(job), fault);
}

void company_destroy(struct company *company, const struct job *job)
{
    shared_memory_destroy(company, company_bytes(job));
}

/* A pulse goes out only while every clone is awake, so that a frozen one is missed. */
void company_pulse(struct member *member)
{
    const struct job *job = member->section->job;
    struct company *company = member->section->company;
    if (!job->options.relay)
        return;
    uint64_t now = host_now(), last = atomic_load(&company->pulse_at);
    atomic_store(&company->clones[member->index].awake_at, now);
    atomic_store(&company->clones[member->index].unanswered_since,
                 member->loop ? loop_unanswered_since(member->loop) : NEVER);
    if (now < last + PULSE_INTERVAL)
        return;
    uint64_t since = peers_busy_since(job->peers);
    for (unsigned clone = 0; clone < job->clones; clone++) {
        const struct vital_signs *signs = &company->clones[clone];
        if (crew_has_left(job->crew, clone))
            continue;
        if (atomic_load(&signs->awake_at) <= last)
            return;
        since = smaller(since, atomic_load(&signs->unanswered_since));
    }
    if (!atomic_compare_exchange_strong(&company->pulse_at, &last, now))
        return;
    char text[32];
    snprintf(text, sizeof text, "%.2f", in_seconds(now - smaller(now, since)));
    company_tell(PULSE_PREFIX, text);
}

void company_pause(struct member *member)
{
    struct vital_signs *signs = &member->section->company->clones[member->index];
    atomic_store(&signs->unanswered_since, host_now());
    atomic_store(&signs->awake_at, NEVER);
    atomic_store(&member->section->company->pulse_at, 0); /* the next one is not held back */
    if (member->section->job->options.relay)
        company_tell(PULSE_PREFIX, "untimed");
}

/* One call by every clone. The last of them arrives for the host. */
void company_gather(struct member *member, enum meeting kind)
{
    const struct job *job = member->section->job;
    if (!job->peers)
        return;
    if (atomic_fetch_add(&member->section->company->gathered[kind], 1) + 1 == job->clones)
        peers_arrive(job->peers, kind, 1, 0);
    while (!peers_passed(job->peers, kind).count && !crew_is_stopped(job->crew)) {
        usleep(kind == MEET_START ? WAIT_MICROSECONDS / 10 : WAIT_MICROSECONDS);
        watch_while_waiting(member);
    }
}

static bool others_have_left(const struct job *job)
{
    unsigned clone = 1;
    while (clone < job->clones && crew_has_left(job->crew, clone))
        clone++;
    return clone == job->clones;
}

static bool has_failed(const struct job *job)
{
    struct fault fault = {0};
    crew_fault(job->crew, &fault);
    return fault.kind;
}

/* The first clone holds the liaison, so it leaves last. No host goes on to a later section alone.
 */
void company_part(struct member *member)
{
    const struct job *job = member->section->job;
    if (!job->peers || member->index)
        return;
    bool arrived = false;
    /* fio also sets this when the runtime is over. An interruption has left a fault by now. */
    member->td->terminate = 0;
    while (!has_failed(job) && !member->td->terminate &&
           !peers_passed(job->peers, MEET_END).count) {
        if (!arrived && (arrived = others_have_left(job)))
            peers_arrive(job->peers, MEET_END, 1, 0);
        usleep(WAIT_MICROSECONDS);
        watch_deaths(member);
        company_pulse(member);
    }
    peers_stop_liaison(job->peers);
    if (peers_passed(job->peers, MEET_END).count)
        return;
    struct fault fault = {0};
    fail_interrupted(&fault);
    crew_stop(job->crew, &fault);
    peers_abandon(job->peers);
}
