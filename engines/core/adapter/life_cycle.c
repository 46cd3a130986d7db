/* A job section from fio's setup to its cleanup. */
#include "adapter.h"
#include "numbers.h"
#include "peers.h"
#include "record.h"

#include <signal.h>
#include <sys/prctl.h>

/* All long set-up work asks this, so it also shows that the work goes on. */
static bool is_interrupted(void *context)
{
    struct section *section = context;
    company_show_life(section);
    return section->td->terminate;
}

/* Anything else on standard output would break fio's JSON and terse formats. */
static void say(void *context, const char *text)
{
    const struct section *section = context;
    if (output_format != FIO_OUTPUT_NORMAL || section->job->options.relay)
        return;
    log_info_buf(text, strlen(text));
    log_info_flush();
}

/* Later stages would lack their input, and other tenants their competition. */
static void end_all_jobs(void)
{
    for (unsigned index = 0; index < fio_job_count(); index++)
        fio_mark_td_terminate(fio_job_at(index));
}

/* As td_verror, whose text would name a line of this file. */
static void set_error(struct thread_data *td, int number)
{
    if (td->error)
        return;
    td->error = number;
    snprintf(td->verror, sizeof td->verror, "fio-ai: %s", strerror(number));
}

static void fail_job(struct thread_data *td, const struct fault *fault)
{
    if (fault->kind == FAULT_INTERRUPTED)
        return;
    log_err("fio-ai: %s: %s\n", td->o.name, fault->message);
    set_error(td, fault->error_number ? fault->error_number : EIO);
    end_all_jobs();
}

/* Stores a record, and shows it if there is something to see. Returns its status. */
static enum status publish(const struct job *job, enum record_stage stage, struct fault *fault)
{
    json_t *record = record_build(job, stage, fault);
    bool failed = fault->kind == FAULT_INPUT || fault->kind == FAULT_IO;
    char *summary = failed || stage == RECORD_PENDING ? NULL : record_summary(record);
    if (summary)
        say(job->host.context, summary);
    free(summary);
    enum status status = record_status(record);
    record_store(job, record, fault);
    if (job->options.relay)
        company_tell_record(record);
    json_decref(record);
    return status;
}

static bool set_up_job(struct thread_data *td, struct job *job, struct fault *fault)
{
    struct option_value values[SETTINGS_MOST];
    size_t count = engine_options_values(td, values);
    job_note_results(job, values, count);
    if (td->terminate)
        fail_interrupted(fault);
    if (fault->kind || !job_resolve(job, values, count, fault) ||
        !fio_options_check_direction(td, job, fault))
        return false;
    if (!job->options.plan_only) {
        publish(job, RECORD_PENDING, fault);
        if (fault->kind || !job_prepare(job, fault))
            return false;
    }
    if (!peers_meet(job, MEET_SETUP, NULL, fault))
        return false;
    if (job->options.plan_only || job->fio.create_only)
        publish(job, job->options.plan_only ? RECORD_PLANNED : RECORD_PREPARED, fault);
    return !fault->kind;
}

static struct section *set_up_section(struct thread_data *td, const struct engine *engine)
{
    struct fault fault = {0};
    struct job_request request;
    fio_options_read(td, &request, &fault);
    struct section *section = calloc(1, sizeof *section);
    struct job_host host = {is_interrupted, say, section, company_tell};
    struct job *job = section ? job_create(engine, &request, &host) : NULL;
    if (job) {
        *section = (struct section){job, td, td->thread_number - 1, .users = request.clones};
        if (set_up_job(td, job, &fault) && (section->company = company_create(job, &fault)))
            return section;
        fail_unexplained(&fault);
        publish(job, RECORD_REFUSED, &fault);
        peers_abandon(job->peers);
    } else {
        fail_memory(&fault);
    }
    fail_job(td, &fault);
    job_destroy(job);
    free(section);
    return NULL;
}

/* A section's clones follow its first job, which has been set up by now. */
static struct section *section_before(const struct thread_data *td)
{
    const struct member *previous = fio_job_at(td->thread_number - 2)->io_ops_data;
    return previous ? previous->section : NULL;
}

static bool has_work(const struct member *member)
{
    const struct job *job = member->section->job;
    return member->index < job->clones && !job->fio.create_only;
}

/* In fio's parent, for each job in turn, before any job starts. */
int adapter_setup(struct thread_data *td, const struct engine *engine)
{
    struct member *member = calloc(1, sizeof *member);
    struct section *section = NULL;
    if (member)
        section = td->subjob_number && td->o.create_serialize ? section_before(td)
                                                              : set_up_section(td, engine);
    else
        set_error(td, ENOMEM);
    if (!section) {
        free(member);
        return 1;
    }
    *member =
        (struct member){section, td, td->thread_number - 1 - section->first_td, .clone = NULL};
    td->io_ops_data = member;
    fio_options_impose(td, section->job);
    td->done = !has_work(member);
    return 0;
}

/* In the job's own process or thread, untimed. A failure here is reported by cleanup. */
int adapter_init(struct thread_data *td)
{
    struct member *member = td->io_ops_data;
    if (!member || !has_work(member))
        return 0;
    const struct job *job = member->section->job;
    /* Only fio's parent notices a clone's death, so without it the others could wait for ever. */
    if (!td->o.use_thread)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    td->total_io_size = larger(1, job->needs.expected_bytes / job->clones);
    struct fault fault = {0};
    member->finished = calloc(job->depth, sizeof *member->finished);
    if (job->peers && member->index == 0 && !peers_start_liaison(job->peers, &fault))
        crew_stop(job->crew, &fault);
    company_gather(member, MEET_INPUT);
    company_pause(member);
    if (!(job->peers && crew_is_stopped(job->crew)) && (member->finished || fail_memory(&fault)))
        member->clone = clone_start(job, member->index, adapter_on_transfer, member, &fault);
    if (member->clone) {
        member->loop = clone_loop(member->clone);
    } else {
        crew_stop(job->crew, &fault);
        td->done = 1;
    }
    return 0;
}

static void conclude(struct thread_data *td, const struct job *job)
{
    struct fault fault = {0};
    crew_fault(job->crew, &fault);
    enum status status = publish(job, RECORD_FINAL, &fault);
    if (fault.kind) {
        fail_job(td, &fault);
    } else if (job->options.enforce && !job->smoke && status != STATUS_PASS) {
        log_err("fio-ai: %s: ai_enforce: the result is \"%s\"\n", td->o.name, status_names[status]);
        set_error(td, ETIME);
    }
}

/* In the job's own process or thread, however far it got. */
void adapter_cleanup(struct thread_data *td)
{
    struct member *member = td->io_ops_data;
    if (!member)
        return;
    struct section *section = member->section;
    if (has_work(member)) {
        watch_note_end(member);
        company_pause(member);
        if (member->clone)
            clone_end(member->clone);
        member->loop = NULL;
        company_part(member);
        if (crew_leave(section->job->crew, member->index))
            conclude(td, section->job);
    }
    free(member->finished);
    free(member);
    if (--section->users == 0) {
        company_destroy(section->company, section->job);
        job_destroy(section->job);
        free(section);
    }
}
