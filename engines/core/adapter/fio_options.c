/* fio's own options: each is honoured or refused by name, also those of a later fio. */
#include "adapter.h"
#include "host.h"
#include "numbers.h"

#include <fnmatch.h>

/* fio walks its file in steps of this, and never uses the buffers. */
#define TOKEN_BYTES 4096
#define ENDLESS_FILE (UINT64_C(1) << 60)

static const char honoured[] =
    "name description ioengine directory direct buffered bs iodepth numjobs thread rw "
    "runtime time_based ramp_time startdelay loops randseed randrepeat invalidate create_only "
    "create_serialize unique_filename buffer_compress_percentage dedupe_percentage refill_buffers "
    "stonewall wait_for new_group group_reporting unified_rw_reporting exitall_on_error stats "
    "*_log log_* per_job_logs bwavgtime iopsavgtime *lat_percentiles percentile_list max_latency "
    "significant_figures unit_base disable_* gtod_* clocksource job_start_clock_id disk_util "
    "cpumask cpus_allowed* numa_* nice prio prioclass priohint cgroup* uid gid lockmem "
    "exec_prerun exec_postrun";

static const struct {
    const char *names, *instead;
} advice[] = {
    {"size io_size filesize fill_device number_ios", "use ai_size"},
    {"nrfiles openfiles", "use ai_files or ai_size"},
    {"rate rate_*", "use ai_rate, which caps all of a job's clones together"},
    {"filename filename_format opendir", "use directory, or ai_dataset for existing data"},
    {"verify* do_verify", "use ai_verify=1"},
    {"*_iolog* replay_*", "use a stock engine for traces"},
    {"think*", "use the workload's own times, such as ai_step_time"},
    {"bsrange bssplit ba", "use bs for the largest request"},
    {"iodepth_* io_submit_mode", "use iodepth, or leave the depth to the workload"},
    {"unlink*", "use fio-ai clean"},
    {"exitall exit_what steadystate*", "use runtime and time_based"},
    {"continue_on_error ignore_error", "a result with errors in it would mislead, so remove it"},
    {"zero_buffers buffer_* dedupe_* scramble_buffers",
     "use buffer_compress_percentage or dedupe_percentage"},
    {"*", "the workload decides that, so remove it"},
};

static bool is_among(const char *name, const char *patterns)
{
    while (*patterns) {
        char pattern[64];
        int length = (int)strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", length, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static bool refuse_others(const struct thread_options *options, struct fault *fault)
{
    for (unsigned index = 0; fio_options[index].name; index++) {
        const char *name = fio_options[index].name;
        if (!(options->set_options[index / 64] >> index % 64 & 1) || is_among(name, honoured))
            continue;
        size_t row = 0;
        while (!is_among(name, advice[row].names))
            row++;
        return fail_input(fault, "fio's option %s does not apply to this engine: %s", name,
                          advice[row].instead);
    }
    return true;
}

/* Drops the backslash of "\:" in place. A bare colon separates several directories. */
static bool unescape_directory(char *directory)
{
    char *out = directory;
    for (const char *in = directory; *in; in++) {
        if (*in == ':')
            return false;
        in += in[0] == '\\' && in[1] == ':';
        *out++ = *in;
    }
    *out = '\0';
    return true;
}

bool fio_options_read(struct thread_data *td, struct job_request *request, struct fault *fault)
{
    struct thread_options *options = &td->o;
    bool seeded = options->rand_repeatable || fio_option_is_set(options, rand_seed);
    *request = (struct job_request){
        .fio_version = fio_version_string,
        .name = options->name,
        .section = td->thread_number,
        .directory = options->directory ? options->directory : ".",
        .clones = options->numjobs,
        .threads = options->use_thread,
        .direct = options->odirect,
        .invalidate = options->invalidate_cache,
        .read_only = read_only,
        .time_based = options->time_based,
        .create_only = options->create_only,
        .runtime = options->timeout * MICROSECOND,
        .ramp_time = options->ramp_time * MICROSECOND,
        .loops = larger(1, options->loops),
        .seed = seeded ? options->rand_seed : host_nonce() >> 1,
        .request_bytes = fio_option_is_set(options, bs) ? options->bs[DDIR_READ] : 0,
        .depth = fio_option_is_set(options, iodepth) ? options->iodepth : 0,
        .compress_percent = options->compress_percentage,
        .dedupe_percent = options->dedupe_percentage,
    };
    if (!options->create_serialize)
        return fail_input(fault, "create_serialize=0 does not apply to this engine: remove it");
    if (options->directory && !unescape_directory(options->directory))
        return fail_input(fault, "directory: expected one folder; write a colon in it as \\:");
    if (options->bs[DDIR_READ] != options->bs[DDIR_WRITE])
        return fail_input(fault, "bs: expected one size, for the largest request");
    if (fio_option_is_set(options, time_based) && !options->timeout)
        return fail_input(fault, "time_based needs a runtime");
    return refuse_others(options, fault);
}

static unsigned directions_of(const struct job *job)
{
    return (job->needs.reads ? TD_DDIR_READ : 0) | (job->needs.writes ? TD_DDIR_WRITE : 0);
}

bool fio_options_check_direction(struct thread_data *td, const struct job *job, struct fault *fault)
{
    return !fio_option_is_set(&td->o, td_ddir) || td->o.td_ddir == directions_of(job) ||
           fail_input(fault, "fio's option rw does not apply to this engine: the workload decides "
                             "the direction and order, so remove it");
}

void fio_options_impose(struct thread_data *td, const struct job *job)
{
    struct thread_options *options = &td->o;
    options->td_ddir = directions_of(job) ? directions_of(job) : TD_DDIR_READ;
    for (int direction = 0; direction < DDIR_RWDIR_CNT; direction++)
        options->bs[direction] = options->min_bs[direction] = options->max_bs[direction] =
            options->ba[direction] = TOKEN_BYTES;
    options->rw_min_bs = TOKEN_BYTES;
    options->iodepth = options->iodepth_low = options->iodepth_batch_complete_max =
        (unsigned)larger(1, job->depth);
    options->loops = 1;
    options->timeout = job->fio.runtime / MICROSECOND;
    if (job->smoke)
        options->ramp_time = options->start_delay = 0;
    options->refill_buffers = options->scramble_buffers = 0;
    td->flags &= ~(TD_F_REFILL_BUFFERS | TD_F_SCRAMBLE_BUFFERS);
    td->files[0]->real_file_size = ENDLESS_FILE;
}
