#include "layout.h"

#include "engine.h"
#include "layout_team.h"
#include "numbers.h"
#include "peers.h"
#include "random.h"
#include "storage.h"
#include "units.h"

#include <inttypes.h>
#include <string.h>

/* Stored manifests count parts of this size. */
#define PART_BYTES (256 * MIB)

struct layout {
    struct job *job;
    const struct file_family *families, *families_end;
    struct dataset *dataset;
    struct manifest manifest;
    uint64_t missing_files, missing_bytes;
    uint64_t host, hosts; /* among those that write it together; the first keeps the manifest */
};

static uint64_t parts_per_file(const struct layout *layout, const struct file_family *family)
{
    /* An object has one writer. */
    return family->divisible && !layout->job->objects
               ? larger(1, divide_up(family->mean_bytes, PART_BYTES))
               : 1;
}

static uint64_t parts_written(const struct layout *layout, const struct file_family *family)
{
    const json_t *written = json_object_get(layout->manifest.json, "written");
    json_int_t parts = json_integer_value(json_object_get(written, family->name));
    return smaller(parts > 0 ? (uint64_t)parts : 0, family->files * parts_per_file(layout, family));
}

static bool survey(struct layout *layout, json_t *shape, struct fault *fault)
{
    manifest_close(&layout->manifest);
    if (!manifest_open(&layout->manifest, layout->dataset->folder, shape, fault))
        return false;
    layout->dataset->content.seed = layout->manifest.content_seed;
    double bytes = 0;
    layout->missing_files = 0;
    for (const struct file_family *family = layout->families; family < layout->families_end;
         family++) {
        uint64_t per_file = parts_per_file(layout, family);
        uint64_t parts = family->files * per_file - parts_written(layout, family);
        layout->missing_files += divide_up(parts, per_file);
        bytes += (double)parts * (double)family->mean_bytes / (double)per_file;
    }
    layout->missing_bytes = bytes < 0x1p63 ? (uint64_t)bytes : INT64_MAX;
    return true;
}

static bool make_folders(const struct layout *layout, const struct file_family *family,
                         uint64_t first_file, struct fault *fault)
{
    const struct job_host *host = &layout->job->host;
    uint64_t count = smaller(family->files - first_file, file_names_folders(&family->names));
    for (uint64_t file = first_file; file < first_file + count; file++) {
        if (host->interrupted(host->context))
            return fail_interrupted(fault);
        if (!file_names_make_folder(&family->names, layout->dataset->folder, file, fault))
            return false;
    }
    return true;
}

static uint64_t parts_of(const struct layout *layout, const struct file_family *family)
{
    return family->files * parts_per_file(layout, family);
}

static bool claim_family(struct layout *layout, const struct file_family *family,
                         struct fault *fault)
{
    uint64_t written = parts_written(layout, family);
    if (written == parts_of(layout, family))
        return true;
    char pattern[FILE_NAME_ROOM * 2];
    file_names_pattern(&family->names, family->files, pattern, sizeof pattern);
    return manifest_claim(&layout->manifest, pattern, fault) &&
           manifest_save(&layout->manifest, fault) &&
           make_folders(layout, family, written / parts_per_file(layout, family), fault);
}

/* The missing parts lie in order of host, so the first host's progress is the dataset's. */
static bool write_share(struct layout *layout, const struct file_family *family,
                        struct fault *fault)
{
    const struct job *job = layout->job;
    uint64_t written = parts_written(layout, family), missing = parts_of(layout, family) - written;
    /* Whole blocks, since a smaller direct write makes the file system zero the rest. */
    uint64_t alignment = job->fio.direct && !job->objects ? larger(job->alignment, 4 * KIB) : 1;
    struct part_supply supply = {
        .family = family,
        .dataset = layout->dataset,
        .parts_per_file = parts_per_file(layout, family),
        .end = written + missing * (layout->host + 1) / layout->hosts,
        .request_bytes =
            align_up(smaller(MIB, 2 * family->mean_bytes + 1), larger(alignment, 4096)),
        .direct = job->fio.direct || job->objects,
        .alignment = alignment,
        .next = written + missing * layout->host / layout->hosts,
    };
    return supply.next == supply.end ||
           layout_team_run(job, &supply, layout->host ? NULL : &layout->manifest, fault);
}

static bool meet(const struct layout *layout, uint64_t *value, struct fault *fault)
{
    return layout->hosts == 1 || peers_meet(layout->job, MEET_SETUP, value, fault);
}

/* Hosts that want the same files write them together. Any other dataset is one host's own. */
static bool find_company(struct layout *layout, struct fault *fault)
{
    const struct job *job = layout->job;
    uint64_t own = hash_text(0, basename(layout->dataset->folder)), highest = own, lowest = ~own;
    if (!peers_meet(job, MEET_SETUP, &highest, fault) ||
        !peers_meet(job, MEET_SETUP, &lowest, fault))
        return false;
    if (job->peers && highest == ~lowest) {
        layout->host = job->options.host;
        layout->hosts = job->options.hosts;
    }
    return true;
}

/* By the first host, which holds `lock` from here on if anything is missing. */
static bool claim_missing(struct layout *layout, json_t *shape, int *lock, struct fault *fault)
{
    const struct job *job = layout->job;
    const char *folder = layout->dataset->folder;
    if (!survey(layout, shape, fault))
        return false;
    if (!layout->missing_files && layout->manifest.stored)
        return true;
    if (job->fio.read_only)
        return fail_input(fault, "--readonly: %" PRIu64 " files are missing in %s",
                          layout->missing_files, folder);
    /* Another run may have written some while this one waited for the lock. */
    if (!storage_check_room(job->fio.directory, layout->missing_bytes, layout->missing_files,
                            fault) ||
        !storage_make_folder(folder, fault) || (*lock = job_lock_folder(job, folder, fault)) < 0 ||
        !survey(layout, shape, fault) || !manifest_save(&layout->manifest, fault))
        return false;
    char note[PATH_MAX + 256];
    snprintf(note, sizeof note, "%s: laying out %s (%s) in %s\n", job->fio.name,
             show_count(layout->missing_files, "file").text,
             show_bytes((double)layout->missing_bytes).text, folder);
    job->host.say(job->host.context, note);
    for (const struct file_family *family = layout->families; family < layout->families_end;
         family++) {
        if (!claim_family(layout, family, fault))
            return false;
    }
    return true;
}

/* By the others: they must find what the first host found, before that one changes it. */
static bool check_claim(struct layout *layout, json_t *shape, uint64_t missing_files,
                        struct fault *fault)
{
    return survey(layout, shape, fault) &&
           ((layout->manifest.stored && layout->missing_files == missing_files) ||
            fail_io(fault, ESTALE,
                    "this host finds %" PRIu64 " files missing in %s, and the first host %" PRIu64
                    ": they differ in their options or memory, or in what they see there",
                    layout->missing_files, layout->dataset->folder, missing_files));
}

static bool write_missing(struct layout *layout, struct fault *fault)
{
    const struct file_family *family;
    for (family = layout->families; family < layout->families_end; family++) {
        if (!write_share(layout, family, fault))
            return false;
    }
    if (!meet(layout, NULL, fault))
        return false;
    if (layout->hosts == 1 || layout->host)
        return true;
    for (family = layout->families; family < layout->families_end; family++) {
        if (parts_written(layout, family) < parts_of(layout, family))
            report_count(json_object_get(layout->manifest.json, "written"), family->name,
                         parts_of(layout, family));
    }
    return manifest_save(&layout->manifest, fault);
}

static bool make_whole(struct layout *layout, json_t *shape, struct fault *fault)
{
    int lock = -1;
    bool whole = layout->host || claim_missing(layout, shape, &lock, fault);
    uint64_t missing_files = layout->missing_files;
    whole = whole && meet(layout, &missing_files, fault) &&
            (!layout->host || check_claim(layout, shape, missing_files, fault)) &&
            job_inspect_folder(layout->job, layout->dataset->folder, fault) &&
            (!missing_files || (meet(layout, NULL, fault) && write_missing(layout, fault)));
    storage_unlock(lock);
    return whole;
}

bool layout_folder(const struct job *job, json_t *shape, char folder[PATH_MAX], struct fault *fault)
{
    report_text(shape, "engine", job->engine->name);
    report_count(shape, "compress_percent", job->fio.compress_percent);
    report_count(shape, "dedupe_percent", job->fio.dedupe_percent);
    return manifest_folder(folder, job->fio.directory, job->engine->name, shape, fault);
}

bool layout_dataset(struct job *job, json_t *shape, const struct file_family *families,
                    size_t family_count, struct dataset *dataset, struct fault *fault)
{
    if (!shape)
        return fail_memory(fault);
    dataset->content = (struct content){0, job->fio.compress_percent, job->fio.dedupe_percent};
    struct layout layout = {job, families, families + family_count, dataset, .hosts = 1};
    bool whole = layout_folder(job, shape, dataset->folder, fault) &&
                 find_company(&layout, fault) && make_whole(&layout, shape, fault);
    manifest_close(&layout.manifest);
    json_decref(shape);
    return whole;
}
