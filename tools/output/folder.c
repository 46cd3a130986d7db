#include "output.h"

#include "../job/job_file.h"
#include "../run/analysis.h"
#include "../run/result.h"
#include "../values.h"
#include "record.h"
#include "storage.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_PARENT "fio-ai-results"

struct output_file {
    const char *name;
    void (*write)(FILE *out, const json_t *content);
};

static void write_json(FILE *out, const json_t *json)
{
    json_dumpf(json, out, JSON_STYLE);
    fputc('\n', out);
}

static void write_job(FILE *out, const json_t *job)
{
    char *text = job_file_text(job, NULL);
    if (text)
        fputs(text, out);
    free(text);
}

static const struct output_file job_file = {JOB_FILE_NAME, write_job};
static const struct output_file fio_file = {"fio.json", write_json};
static const struct output_file result_files[] = {
    {RESULT_FILE_NAME, write_json}, {"report.html", write_html},    {"junit.xml", write_junit},
    {"result.csv", write_csv},      {"summary.md", write_markdown}, {0},
};

static bool write_file(const char *folder, const struct output_file *file, const json_t *content,
                       struct fault *fault)
{
    char path[PATH_MAX], *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return fail_memory(fault);
    file->write(out, content);
    bool written = (fclose(out) == 0 || fail_memory(fault)) &&
                   path_join(path, folder, file->name, fault) &&
                   storage_write_file(path, text, fault);
    free(text);
    return written;
}

static json_t *names_of_files(const json_t *job)
{
    char copy[PATH_MAX];
    size_t index;
    json_t *section, *names = json_array();
    for (const struct output_file *file = result_files; file->name; file++)
        json_array_append_new(names, json_string(file->name));
    json_array_foreach (job_sections(job), index, section) {
        append_once(names, json_string(job_file.name));
        append_once(names, json_string(fio_file.name));
        if (profile_copy_path(copy, "", job, index))
            json_array_append_new(names, json_string(basename(copy)));
    }
    return names;
}

/* A profile that cannot be read is left for the engine to refuse. */
static bool copy_profiles(const char *folder, const json_t *job, struct fault *fault)
{
    char copy[PATH_MAX];
    size_t index;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        struct fault unreadable = {0};
        char *text = profile_copy_path(copy, folder, job, index)
                         ? read_typed_file(text_at(section, "ai_profile"), &unreadable)
                         : NULL;
        if (text)
            storage_write_file(copy, text, fault);
        free(text);
    }
    return !fault->kind;
}

static bool write_all(const char *folder, json_t *result, const json_t *job, struct fault *fault)
{
    json_t *fio = json_incref(json_object_get(result, "fio"));
    json_object_del(result, "fio");
    json_object_set_new(result, "files", names_of_files(job));
    for (const struct output_file *file = result_files; file->name && !fault->kind; file++)
        write_file(folder, file, result, fault);
    bool written = !fault->kind &&
                   (!job_sections(job) || write_file(folder, &job_file, job, fault)) &&
                   (!fio || write_file(folder, &fio_file, fio, fault));
    json_decref(fio);
    return written;
}

static bool make_new_folder(char folder[PATH_MAX], const char *job, struct fault *fault)
{
    char name[128] = DEFAULT_PARENT "/";
    text_append_stamped(name, sizeof name, job, time(NULL));
    if (!storage_make_folder(DEFAULT_PARENT, fault))
        return false;
    snprintf(folder, PATH_MAX, "%s", name);
    for (unsigned attempt = 2; mkdir(folder, 0777) != 0; attempt++) {
        if (errno != EEXIST)
            return fail_errno(fault, "create", folder);
        snprintf(folder, PATH_MAX, "%s-%u", name, attempt);
    }
    return true;
}

static bool lists_file(const json_t *result, const char *name)
{
    size_t index;
    json_t *listed;
    json_array_foreach (json_object_get(result, "files"), index, listed) {
        if (strcmp(text_of(listed), name) == 0)
            return text_is(result, "generator", "fio-ai");
    }
    return false;
}

static bool clear_earlier_result(const char *folder, const json_t *job, struct fault *fault)
{
    char path[PATH_MAX];
    struct stat status;
    size_t index;
    if (!storage_make_folder(folder, fault) || !path_join(path, folder, RESULT_FILE_NAME, fault))
        return false;
    json_t *name, *earlier = json_read(path, &(struct fault){0}), *names = names_of_files(job);
    json_array_foreach (names, index, name) {
        if (path_join(path, folder, text_of(name), fault) && lstat(path, &status) == 0 &&
            !lists_file(earlier, text_of(name)))
            fail_input(fault, "%s is not from fio-ai, and would be overwritten", path);
    }
    /* Not every result replaces these two, and old ones would pass for its own. */
    for (const char *const *stale = (const char *const[]){fio_file.name, job_file.name, NULL};
         *stale && !fault->kind; stale++) {
        if (lists_file(earlier, *stale) && path_join(path, folder, *stale, fault))
            unlink(path);
    }
    json_decref(names);
    json_decref(earlier);
    return !fault->kind;
}

bool output_open(struct output *output, const struct arguments *arguments, const json_t *job,
                 struct fault *fault)
{
    struct fault inner = {0};
    char *folder = output->folder;
    output->described = json_object();
    if (!system_add_description(output->described, arguments->describe, fault))
        return false;
    snprintf(folder, PATH_MAX, "%s", arguments->out ? arguments->out : "");
    json_t *result = result_of_records(text_at(job, "name"), json_array());
    json_object_set_new(result, "complete", json_false());
    json_object_set_new(result, "comparable", json_false());
    result_lower(result, STATUS_ERROR, "the run has not ended, or fio-ai was killed");
    bool opened = (*folder ? clear_earlier_result(folder, job, &inner)
                           : make_new_folder(folder, text_at(job, "name"), &inner)) &&
                  write_all(folder, result, job, &inner) && copy_profiles(folder, job, &inner);
    json_decref(result);
    return opened || fail_input(fault, "%s: choose another --out", inner.message);
}

int output_publish(struct output *output, json_t *result, const json_t *job, struct fault *fault)
{
    if (!fault->kind) {
        json_t *system = job_sections(job) ? system_describe(job) : json_object();
        json_object_update(system, output->described);
        json_object_set_new(result, "system", system);
        diagnose(result);
        bool written = write_all(output->folder, result, job, fault);
        print_result(result);
        if (written)
            print_plain(stdout, "\nReport: %s%sreport.html\n", output->folder,
                        text_ends_with(output->folder, "/") ? "" : "/");
    }
    json_decref(output->described);
    return result_exit_status(result);
}
