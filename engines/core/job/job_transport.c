#include "job_transport.h"

#include "bucket.h"
#include "text.h"

#include <unistd.h>

static bool resolve_objects(struct job *job, struct fault *fault)
{
    const struct job_options *options = &job->options;
    bool dataset_is_url = options->dataset && storage_is_url(options->dataset);
    if ((options->url && !bucket_check_url("ai_url", options->url, fault)) ||
        (dataset_is_url && !bucket_check_url("ai_dataset", options->dataset, fault)))
        return false;
    if (options->url && options->dataset && !dataset_is_url)
        return fail_input(fault,
                          "ai_dataset=%s with ai_url: one job cannot use both files and objects",
                          options->dataset);
    if (options->url)
        job->fio.directory = options->url;
    job->objects = options->url || dataset_is_url;
    job->local = !job->objects;
    return true;
}

/* libpmem2 changes the working directory for a moment whenever it maps a file. */
static bool anchor(const char **path, char room[PATH_MAX], struct fault *fault)
{
    char here[PATH_MAX];
    if (!*path || **path == '/')
        return true;
    if (!getcwd(here, sizeof here))
        return fail_errno(fault, "find", "the working directory");
    bool joined = path_join(room, here, *path, fault);
    *path = room;
    return joined;
}

bool job_resolve_transport(struct job *job, struct fault *fault)
{
    enum transport_kind asked = job->options.transport;
    if (!resolve_objects(job, fault))
        return false;
    job->transport = job->objects ? TRANSPORT_S3 : asked;
    if (job->objects && asked != TRANSPORT_AUTO && asked != TRANSPORT_S3)
        return fail_input(fault, "ai_io=%s cannot reach an s3:// URL: remove it",
                          transport_names[asked]);
    if (!job->objects && asked == TRANSPORT_S3)
        return fail_input(fault, "ai_io=s3 needs ai_url=s3://bucket/prefix");
    if (asked == TRANSPORT_PMEM2 && job->fio.direct)
        return fail_input(fault, "ai_io=pmem2 maps files, so direct=1 cannot apply: set direct=0");
    if (asked == TRANSPORT_PMEM2)
        return anchor(&job->fio.directory, job->anchored_directory, fault) &&
               anchor(&job->options.dataset, job->anchored_dataset, fault);
    return asked != TRANSPORT_CUFILE || job->fio.direct ||
           fail_input(fault, "ai_io=cufile bypasses the page cache, so it needs direct=1");
}

bool job_prepare_transport(struct job *job, struct fault *fault)
{
    if (job->objects && !job->options.url && job->needs.writes)
        return fail_input(fault, "ai_dataset=%s: this job also writes, so it needs ai_url",
                          job->options.dataset);
    return job->options.url ? bucket_probe(job->options.url, fault)
                            : transport_choose(&job->transport, fault);
}
