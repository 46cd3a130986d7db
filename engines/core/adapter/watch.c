/* What happens around a running clone: the start, the ramp, the end of its time, and deaths. */
#include "adapter.h"
#include "host.h"
#include "numbers.h"
#include "units.h"

#include <inttypes.h>

#define WATCH_INTERVAL (20 * MILLISECOND)
#define PROGRESS_INTERVAL (500 * MILLISECOND)
#define START_LINE_POLL_MICROSECONDS 100

void watch_deaths(const struct member *member)
{
    const struct job *job = member->section->job;
    for (unsigned other = 0; other < job->clones; other++) {
        const struct thread_data *td = fio_job_at(member->section->first_td + other);
        if (td->runstate < TD_EXITED || crew_has_left(job->crew, other))
            continue;
        struct fault fault = {0};
        fail_io(&fault, ECHILD, "clone %u of %u (pid %d) died%s%s", other + 1, job->clones,
                (int)td->pid, td->sig ? ": " : "", td->sig ? strsignal(td->sig) : "");
        crew_stop(job->crew, &fault);
        crew_leave(job->crew, other);
    }
}

/* Until the ramp or the runtime ends. */
static uint64_t time_left(const struct member *member)
{
    const struct thread_data *td = member->td;
    uint64_t allowed = (member->ramping ? td->o.ramp_time : td->o.timeout) * MICROSECOND;
    return allowed ? allowed - smaller(allowed, ntime_since_now(&td->epoch)) : NEVER;
}

static void stop_if_ended(struct member *member)
{
    const struct thread_data *td = member->td;
    struct crew *crew = member->section->job->crew;
    struct fault fault = {0};
    bool time_is_up = member->begun && !member->ramping && !time_left(member);
    if (crew_is_stopped(crew) || !(td->error || td->terminate || time_is_up))
        return;
    if (td->error)
        fail_io(&fault, td->error, "fio ended the job: %s", td->verror);
    else if (!time_is_up)
        fail_interrupted(&fault);
    crew_stop(crew, fault.kind ? &fault : NULL);
}

void watch_while_waiting(struct member *member)
{
    watch_deaths(member);
    stop_if_ended(member);
    company_pulse(member);
}

void watch_start_line(struct member *member)
{
    struct thread_data *td = member->td;
    struct crew *crew = member->section->job->crew;
    company_gather(member, MEET_START);
    if (!crew_is_stopped(crew))
        crew_join(crew, host_now());
    while (!crew_started_at(crew) && !crew_is_stopped(crew)) {
        usleep(START_LINE_POLL_MICROSECONDS);
        watch_while_waiting(member);
    }
    if (!crew_started_at(crew))
        return;
    /* The wait for the other clones is no part of fio's runtime either. */
    fio_gettime(&td->epoch, NULL);
    member->fio_epoch = td->start = td->epoch;
    member->begun = true;
    member->ramping = td->o.ramp_time;
    clone_begin(member->clone);
}

void watch_ramp(struct member *member)
{
    const struct thread_data *td = member->td;
    if (!member->ramping || !ntime_since(&member->fio_epoch, &td->epoch))
        return;
    member->ramping = false;
    member->watch_at = 0;
    clone_restart(member->clone);
    /* fio has counted some transfers since it began afresh, and is about to count others. */
    uint64_t *bytes = loop_stats(member->loop)->bytes;
    bytes[OP_READ] = td->io_bytes[DDIR_READ];
    bytes[OP_WRITE] = td->io_bytes[DDIR_WRITE];
    for (unsigned index = 0; index < member->finished_count; index++) {
        const struct io_u *io_u = member->finished[index].io_u;
        bytes[io_u->ddir == DDIR_READ ? OP_READ : OP_WRITE] += io_u->xfer_buflen;
    }
}

static void show_progress(struct member *member)
{
    const struct job *job = member->section->job;
    char text[160] = "";
    if (job->engine->progress)
        job->engine->progress(job, text, sizeof text);
    job_progress(job, "%s%s%s", member->ramping ? "warming up, " : "",
                 *text ? text : "running for ",
                 *text ? "" : show_seconds((double)time_since_now(&member->td->epoch)).text);
}

void watch_surroundings(struct member *member)
{
    uint64_t now = loop_time(member->loop);
    if (now < member->watch_at && !member->td->terminate && !member->td->error)
        return;
    member->watch_at = now + larger(MILLISECOND / 10, smaller(WATCH_INTERVAL, time_left(member)));
    watch_while_waiting(member);
    if (crew_is_stopped(member->section->job->crew))
        loop_stop(member->loop);
    if (member->index == 0 && now >= member->progress_at) {
        member->progress_at = now + PROGRESS_INTERVAL;
        show_progress(member);
    }
}

void watch_note_end(struct member *member)
{
    struct crew *crew = member->section->job->crew;
    struct fault fault = {0};
    watch_deaths(member);
    if (member->loop)
        watch_ramp(member);
    if (member->ramping && !member->td->terminate && !member->td->error) {
        fail_input(&fault, "the workload ended within ramp_time, so nothing was measured: shorten "
                           "it, or set time_based and runtime");
        crew_stop(crew, &fault);
    }
    if (member->loop && member->td->done && !member->td->error)
        return;
    stop_if_ended(member);
    fail_io(&fault, EIO, "fio ended the job early");
    if (!crew_is_stopped(crew))
        crew_stop(crew, &fault);
}
