#include "job.h"

#include "clone.h"
#include "host.h"
#include "job_transport.h"
#include "manifest.h"
#include "numbers.h"
#include "peers.h"
#include "storage.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH_MOST = 4096, SPARE_DESCRIPTORS = 32, DESCRIPTORS_PER_CLONE = 4 };

#define REQUEST_MOST GIB
#define SMOKE_RUNTIME (600 * MILLISECOND)

struct job *job_create(const struct engine *engine, const struct job_request *request,
                       const struct job_host *host)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->workload = calloc(1, engine->workload_bytes);
    if (!job->workload) {
        free(job);
        return NULL;
    }
    job->engine = engine;
    job->fio = *request;
    job->host = *host;
    job->nonce = host_nonce();
    job->created_at = time(NULL);
    job->fio_process = getpid();
    job->memory_bytes = host_memory_bytes();
    job->descriptor_limit = host_raise_descriptor_limit();
    job->alignment = 1;
    job->local = true;
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    if (job->engine->release)
        job->engine->release(job);
    shared_memory_destroy(job->shared, job->needs.shared_bytes);
    shared_memory_destroy(job->totals, sizeof *job->totals);
    peers_close(job->peers);
    crew_destroy(job->crew);
    settings_release(&job->settings);
    free(job->workload);
    free(job);
}

static const char *value_of(const struct option_value *values, size_t count, const char *name)
{
    while (count-- > 0) {
        if (strcmp(values[count].name, name) == 0)
            return values[count].text;
    }
    return NULL;
}

void job_note_results(struct job *job, const struct option_value *values, size_t value_count)
{
    job->options.results = value_of(values, value_count, "ai_results");
    job->options.relay = value_of(values, value_count, "ai_relay");
}

static bool read_options(struct job *job, const struct option_value *values, size_t count,
                         struct fault *fault)
{
    struct settings *settings = &job->settings;
    if (!settings_declare(settings, job_option_specs, &job->options, fault))
        return false;
    for (const struct option_group *group = job->engine->options; group->specs; group++) {
        if (!settings_declare(settings, group->specs, (char *)job->workload + group->offset, fault))
            return false;
    }
    const char *profile = value_of(values, count, "ai_profile");
    const char *accel_type = value_of(values, count, "ai_accel_type");
    if (accel_type && !profile)
        return fail_input(fault, "ai_accel_type=%s needs an ai_profile", accel_type);
    if (profile && !profile_apply(settings, profile, accel_type, fault))
        return false;
    for (const struct option_value *value = values; value < values + count; value++) {
        struct setting *setting = settings_find(settings, value->name);
        if (!setting)
            return fail_input(fault, "%s is not an option of the %s engine", value->name,
                              job->engine->name);
        if (!setting_assign(setting, value->text, ORIGIN_JOB, fault))
            return false;
    }
    return true;
}

static bool read_size(struct job *job, struct fault *fault)
{
    const char *size = job->options.size;
    job->smoke = size && strcasecmp(size, "smoke") == 0;
    if (job->smoke) {
        job->fio.runtime = smaller(job->fio.runtime, SMOKE_RUNTIME);
        job->fio.loops = 1;
    }
    return !size || job->smoke || (parse_bytes(size, &job->size_bytes) && job->size_bytes) ||
           fail_input(fault, "ai_size=%s: expected smoke, or a size such as 20g", size);
}

static bool check_ranks(struct job_options *options, struct fault *fault)
{
    if (!options->world)
        options->world = options->first_rank + options->accelerators;
    return options->first_rank + options->accelerators <= options->world ||
           fail_input(fault,
                      "ai_accelerators=%" PRIu64 " from ai_first_rank=%" PRIu64
                      " do not fit in ai_world=%" PRIu64,
                      options->accelerators, options->first_rank, options->world);
}

bool job_resolve(struct job *job, const struct option_value *values, size_t value_count,
                 struct fault *fault)
{
    if (!read_options(job, values, value_count, fault) || !read_size(job, fault) ||
        !check_ranks(&job->options, fault) || !job_resolve_transport(job, fault))
        return false;
    if (job->options.verify && job->options.dataset)
        return fail_input(fault, "ai_verify checks generated content, which ai_dataset is not");
    if (job->fio.request_bytes > REQUEST_MOST)
        return fail_input(fault, "bs: expected at most 1g");
    if (job->fio.depth > DEPTH_MOST)
        return fail_input(fault, "iodepth=%u: expected at most %d", job->fio.depth, DEPTH_MOST);
    job->resolved = peers_open(job, fault) && job->engine->resolve(job, fault);
    return job->resolved;
}

static unsigned choose_depth(const struct job *job)
{
    uint64_t memory_share = job->memory_bytes / 4 / job->clones;
    uint64_t gathered = job->objects && job->needs.writes ? OBJECT_PART_BYTES : 0;
    uint64_t affordable = memory_share / (job_buffer_bytes(job) + gathered);
    return job->fio.depth
               ? job->fio.depth
               : (unsigned)larger(1, smaller(job->needs.depth, smaller(affordable, DEPTH_MOST)));
}

static bool check_descriptors(const struct job *job, struct fault *fault)
{
    uint64_t needed = job->objects ? choose_depth(job) : job->needs.descriptors;
    return needed <= job_descriptors_per_clone(job) ||
           fail_input(fault,
                      "each job needs %" PRIu64 " %s, too many for a limit of %" PRIu64
                      ": raise ulimit -n%s",
                      needed, job->objects ? "connections" : "open files", job->descriptor_limit,
                      job->fio.threads ? "" : " or numjobs");
}

bool job_prepare(struct job *job, struct fault *fault)
{
    if (job->needs.writes && job->fio.read_only)
        return fail_input(fault, "--readonly: this job writes");
    if (!job->needs.tasks || !job->needs.depth || !job->needs.buffer_bytes)
        return fail_io(fault, EINVAL, "the engine's needs lack tasks, depth or buffer_bytes");
    job->clones = job_working_clones(job);
    if (!job_prepare_transport(job, fault) || !check_descriptors(job, fault) ||
        !(job->crew = crew_create(job->clones, fault)) ||
        (job->peers && !crew_listen(job->crew, fault)) ||
        !(job->totals = shared_memory_create(sizeof *job->totals, fault)) ||
        (job->needs.shared_bytes &&
         !(job->shared = shared_memory_create(job->needs.shared_bytes, fault))) ||
        !job->engine->prepare(job, fault))
        return false;
    if (job->fio.request_bytes % job->alignment)
        return fail_input(fault, "bs=%" PRIu64 ": with direct=1, expected a multiple of %" PRIu64,
                          job->fio.request_bytes, job->alignment);
    job->depth = choose_depth(job);
    return true;
}

bool job_inspect_storage(struct job *job, const char *file, struct fault *fault)
{
    struct storage_facts facts;
    uint64_t alignment = 1;
    if (storage_is_url(file) != job->objects)
        return fail_input(fault, "%s: one job cannot use both files and objects", file);
    if (job->objects)
        return true;
    if (!storage_inspect(file, &facts, fault) ||
        (job->fio.direct && !storage_direct_alignment(file, &alignment, fault)))
        return false;
    job->local &= facts.local;
    job->hides_cache |= facts.hides_cache;
    job->in_memory |= facts.in_memory;
    job->alignment = larger(job->alignment, alignment);
    return true;
}

bool job_inspect_folder(struct job *job, const char *folder, struct fault *fault)
{
    char path[PATH_MAX];
    return path_join(path, folder, MANIFEST_NAME, fault) && job_inspect_storage(job, path, fault);
}

int job_lock_folder(const struct job *job, const char *folder, struct fault *fault)
{
    int lock;
    while ((lock = storage_try_lock(folder, fault)) < 0 && !fault->kind) {
        job_progress(job, "waiting for another run to finish with %s", folder);
        if (job->host.interrupted(job->host.context)) {
            fail_interrupted(fault);
            break;
        }
        usleep(100000);
    }
    return lock;
}

unsigned job_working_clones(const struct job *job)
{
    return (unsigned)larger(1, smaller(job->fio.clones, job->needs.tasks));
}

uint64_t job_descriptors_per_clone(const struct job *job)
{
    uint64_t clones = job_working_clones(job), sharing = job->fio.threads ? clones : 1;
    uint64_t taken = SPARE_DESCRIPTORS + clones + sharing * DESCRIPTORS_PER_CLONE;
    return (job->descriptor_limit - smaller(taken, job->descriptor_limit)) / sharing;
}

uint64_t job_buffer_bytes(const struct job *job)
{
    /* A range that starts and ends off a boundary grows at both ends. */
    return align_up(job->needs.buffer_bytes, job->alignment) +
           (job->alignment > 1 ? job->alignment : 0);
}

uint64_t job_request_bytes(const struct job *job, uint64_t natural)
{
    return job->fio.request_bytes ? job->fio.request_bytes : natural;
}

uint64_t job_stream_bytes(const struct job *job, uint64_t natural)
{
    return job_request_bytes(job, job->objects ? larger(natural, OBJECT_PART_BYTES) : natural);
}

bool job_leaves_reads_on_gpu(const struct job *job)
{
    return job->options.transport == TRANSPORT_CUFILE && !job->options.verify;
}

bool job_evicts(const struct job *job)
{
    return job->fio.invalidate && !job->fio.direct && !job->objects;
}

void job_progress(const struct job *job, const char *format, ...)
{
    if (!job->options.relay && !getenv(RECORDS_VARIABLE))
        return;
    char text[512] = "";
    text_append(text, sizeof text / 2, "%s: ", job->fio.name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof text / 2, format, arguments);
    va_end(arguments);
    text[strcspn(text, "\n")] = '\0';
    if (job->options.relay)
        job->host.relay(PROGRESS_PREFIX, text);
    else
        dprintf(STDERR_FILENO, PROGRESS_PREFIX "%s\n", text);
}
