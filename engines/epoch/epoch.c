#include "epoch.h"

#include "numbers.h"
#include "reader.h"
#include "units.h"

#include <math.h>

#define FIELD(name) offsetof(struct epoch, name)

enum { FOLDERS_MOST = 1 << 20, KEPT_FILES_MOST = 4096 };

static const char *const format_names[] = {"raw", "npy", "npz", NULL};
static const char *const format_suffixes[] = {".bin", ".npy", ".npz"};

static const struct option_spec epoch_option_specs[] = {
    {"ai_format", OPTION_CHOICE, FIELD(format), "raw", ROLE_FACT, .choices = format_names,
     .help = "The files' format. With ai_dataset, raw turns off the CRC check of .npz files"},
    {"ai_folders", OPTION_COUNT, FIELD(folders), "1", ROLE_FACT, .least = 1, .most = FOLDERS_MOST,
     .help = "Folders that the files are dealt to, on each level"},
    {"ai_folder_depth", OPTION_COUNT, FIELD(folder_depth), "1", ROLE_FACT, .least = 1, .most = 8,
     .help = "Levels of folders"},
    {"ai_log_bytes", OPTION_BYTES, FIELD(log.entry_bytes), "0", ROLE_FACT, .most = MIB,
     .help = "Bytes appended to an inference log for each sample; 0 keeps no log"},
    {0},
};

static void generate_set(struct epoch *epoch, struct sample_set *set, const char *folder,
                         uint64_t files)
{
    const struct training *training = &epoch->training;
    *set = (struct sample_set){
        .files = files,
        .samples_per_file = training->samples_per_file,
        .dataset = &epoch->dataset,
        .names = {folder, "sample_", format_suffixes[epoch->format], (unsigned)epoch->folders,
                  epoch->folders > 1 ? (unsigned)epoch->folder_depth : 0, false},
        .format = epoch->format,
        .sizes = size_spread_of(training->sample_size, training->sample_stdev),
    };
    samples_generate(set);
}

static bool resolve_generated(struct epoch *epoch, const struct job *job, struct fault *fault)
{
    struct training *training = &epoch->training;
    if (epoch->format == FORMAT_NPZ && training->samples_per_file > 1)
        return fail_input(fault, "ai_format=npz is read whole, so it needs ai_samples_per_file=1");
    if (epoch->folders == 1 && epoch->folder_depth > 1)
        return fail_input(fault, "ai_folder_depth needs ai_folders of 2 or more");
    if (!training_size_generated(training, job, fault))
        return false;
    generate_set(epoch, &epoch->train, "train", training->files);
    generate_set(epoch, &epoch->valid, "valid", training->eval_files);
    return file_names_folders(&epoch->train.names) <= FOLDERS_MOST ||
           fail_input(fault, "ai_folders and ai_folder_depth: expected at most %d folders in all",
                      FOLDERS_MOST);
}

static bool adopt_set(const struct epoch *epoch, const struct job *job, struct sample_set *set,
                      struct fault *fault)
{
    set->samples_per_file = epoch->training.samples_per_file;
    set->record_bytes = epoch->training.sample_size;
    set->checks_npz = epoch->format != FORMAT_RAW || !job_sets(job, "ai_format");
    return samples_adopt(set, fault);
}

static bool resolve_existing(struct epoch *epoch, const struct job *job, struct fault *fault)
{
    static const char *const generating[] = {"ai_files",        "ai_eval_files", "ai_sample_stdev",
                                             "ai_folder_depth", "ai_folders",    NULL};
    static const char *const cutting[] = {"ai_sample_size", NULL};
    struct training *training = &epoch->training;
    struct sample_set *train = &epoch->train;
    const char *root = job->options.dataset;
    bool cuts = training->samples_per_file > 1;
    if (cuts && !training->sample_size)
        return fail_input(fault, "ai_samples_per_file needs ai_sample_size to cut ai_dataset by");
    if (!settings_refuse(&job->settings, generating, "with ai_dataset", fault) ||
        (!cuts && !settings_refuse(&job->settings, cutting,
                                   "with ai_dataset and one sample per file", fault)) ||
        !listing_scan(&train->listing, job, "ai_dataset", root, fault) ||
        !listing_split_dlio(&train->listing, &epoch->valid.listing, job, root, fault) ||
        !adopt_set(epoch, job, train, fault) || !adopt_set(epoch, job, &epoch->valid, fault))
        return false;
    training_size_existing(training, job, train->samples,
                           cuts ? train->samples * train->record_bytes : train->listing.bytes,
                           epoch->valid.samples);
    return true;
}

static void size_requests(struct epoch *epoch, const struct job *job)
{
    /* A direct reader gets no readahead, and asks for more at a time. */
    uint64_t natural = job->fio.direct ? 4 * MIB : MIB;
    epoch->request_bytes = job_stream_bytes(job, natural);
    epoch->reads_as_numpy = !job->fio.direct && !job->fio.request_bytes && !job->objects;
    bool stepped = epoch->reads_as_numpy && epoch->format == FORMAT_NPZ;
    double step = stepped ? NUMPY_STEP_BYTES : (double)epoch->request_bytes;
    epoch->training.reads_per_sample = ceil(epoch->training.mean_sample_bytes / step) + 2 * stepped;
}

static double log_bytes_per_second(const struct epoch *epoch)
{
    const struct training *training = &epoch->training;
    return ratio((double)(epoch->log.entry_bytes * training->batch * training->streams),
                 in_seconds(training->step_time));
}

static uint64_t log_space(const struct epoch *epoch, const struct job *job)
{
    const struct training *training = &epoch->training;
    double logged =
        job->fio.time_based && training->step_time
            ? log_bytes_per_second(epoch) * in_seconds(job->fio.runtime)
            : (double)training->schedule.total_steps *
                  (double)(epoch->log.entry_bytes * training->batch * training->streams);
    return (uint64_t)fmin(logged,
                          (double)(job_working_clones(job) * LOG_SEGMENTS * LOG_SEGMENT_BYTES));
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct epoch *epoch = job->workload;
    struct training *training = &epoch->training;
    if (!server_check(epoch, job, fault) || !training_check(training, job, fault) ||
        !(job->options.dataset ? resolve_existing : resolve_generated)(epoch, job, fault) ||
        !server_resolve(epoch, job, fault))
        return false;

    size_requests(epoch, job);
    struct job_needs *needs = &job->needs;
    needs->tasks = training->streams * training->readers;
    needs->writes = epoch->log.entry_bytes;
    needs->depth = needs->descriptors =
        divide_up(needs->tasks, job_working_clones(job)) + needs->writes;
    needs->buffer_bytes = smaller(epoch->request_bytes,
                                  larger(epoch->train.largest_read, epoch->valid.largest_read) + 1);
    if (needs->writes)
        needs->buffer_bytes = larger(needs->buffer_bytes, smaller(epoch->request_bytes, 64 * KIB));
    uint64_t allowed = job_descriptors_per_clone(job);
    epoch->kept_files = smaller(KEPT_FILES_MOST, (allowed - smaller(allowed, needs->depth)) / 4);
    /* Every worker has a batch in hand, however small the prefetch. */
    return training_schedule(training, job, align_up(training->prefetch, training->readers), fault);
}

static void describe(const struct job *job, struct report *plan)
{
    const struct epoch *epoch = job->workload;
    training_describe(&epoch->training, job, plan);
    if (epoch->log.entry_bytes) {
        report_number(plan->metrics, "demand_write_bytes_per_second", log_bytes_per_second(epoch));
        report_count(plan->metrics, "log_space_bytes", log_space(epoch, job));
        report_line(plan, "inference log", "%s/s, and up to %s more space",
                    show_bytes(log_bytes_per_second(epoch)).text,
                    show_bytes((double)log_space(epoch, job)).text);
    }
    if (epoch_serves(epoch)) {
        report_text(plan->metrics, "search_option", "ai_arrival_rate");
        report_number(plan->metrics, "arrival_rate_per_second", epoch->arrivals.rate);
    }
}

static bool lay_out(struct epoch *epoch, struct job *job, struct fault *fault)
{
    const struct training *training = &epoch->training;
    json_t *shape = json_pack(
        "{s:s, s:I, s:I, s:I, s:i, s:i}", "format", format_names[epoch->format], "samples_per_file",
        (json_int_t)training->samples_per_file, "sample_size", (json_int_t)training->sample_size,
        "sample_stdev", (json_int_t)training->sample_stdev, "folders", epoch->train.names.fanout,
        "folder_depth", epoch->train.names.depth);
    struct file_family families[] = {samples_family(&epoch->train), samples_family(&epoch->valid)};
    return layout_dataset(job, shape, families, COUNT_OF(families), &epoch->dataset, fault);
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct epoch *epoch = job->workload;
    return (job->options.dataset ? listing_adopt(&epoch->train.listing, job, fault)
                                 : lay_out(epoch, job, fault)) &&
           log_files_prepare(&epoch->log, job, log_space(epoch, job), fault) &&
           training_prepare(&epoch->training, job, fault);
}

static struct planner *start(const struct job *job, unsigned clone, struct tally *tally,
                             struct fault *fault)
{
    const struct epoch *epoch = job->workload;
    if (epoch_serves(epoch))
        return server_create(job, clone, tally, fault);
    return training_start(&epoch->training, job, clone, loader_create(job, clone, tally, fault),
                          fault);
}

static void progress(const struct job *job, char *text, size_t size)
{
    const struct epoch *epoch = job->workload;
    if (!epoch_serves(epoch))
        training_progress(&epoch->training, job, text, size);
}

static void report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct epoch *epoch = job->workload;
    if (epoch_serves(epoch))
        server_report(job, tally, report);
    else
        training_report(&epoch->training, job, report);
}

static void release(struct job *job)
{
    struct epoch *epoch = job->workload;
    training_release(&epoch->training);
    samples_release(&epoch->train);
    samples_release(&epoch->valid);
}

const struct engine epoch_engine = {
    .name = "epoch",
    .workload_bytes = sizeof(struct epoch),
    .options = (const struct option_group[]){TRAINING_OPTION_GROUPS(FIELD(training)),
                                             {epoch_option_specs, 0},
                                             {arrival_option_specs, FIELD(arrivals)},
                                             {0}},
    .latencies = (const char *const[]){"sample", "query", NULL},
    .resolve = resolve,
    .describe = describe,
    .prepare = prepare,
    .start = start,
    .progress = progress,
    .report = report,
    .release = release,
};
