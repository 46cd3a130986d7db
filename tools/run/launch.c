#include "launch.h"

#include "../job/job_file.h"
#include "../values.h"
#include "child.h"
#include "numbers.h"
#include "record.h"
#include "storage.h"
#include "text.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#define OUTPUT_MOST_BYTES (256 * MIB)

static bool read_record(void *records, const struct storage_entry *entry, struct fault *fault)
{
    const char *name = entry->relative;
    if (*name && !(starts_with(basename(name), "fio-ai-") && text_ends_with(name, ".json")))
        return true;
    json_t *record = json_read(entry->path, fault);
    if (!record)
        return false;
    report_text(record, RECORD_FILE_KEY, basename(entry->path));
    json_array_append_new(records, record);
    return (number_at(record, "schema") == RECORD_SCHEMA && *text_at(record, "stage")) ||
           fail_input(fault, "%s is not a record of schema %d", entry->path, RECORD_SCHEMA);
}

bool records_read(json_t *records, const char *path, struct fault *fault)
{
    return storage_walk(path, read_record, records, fault);
}

static void hide_secrets(json_t *fio)
{
    size_t index;
    const char *option;
    json_t *job, *value;
    json_array_foreach (json_object_get(fio, "jobs"), index, job) {
        json_object_foreach (json_object_get(job, "job options"), option, value) {
            if (is_secret_option(option))
                json_string_set(value, "(hidden)");
        }
    }
}

/* fio puts notes before its JSON, and copies any bytes of a name into it. */
json_t *fio_output_parse(char *text)
{
    char *start = text ? strstr(text, "{\n  \"fio version\"") : NULL;
    for (char *at = start; at && *at; at++) {
        if ((unsigned char)*at < ' ' && *at != '\n')
            *at = ' ';
    }
    json_t *valid = start ? json_text(start) : NULL;
    json_t *fio = json_loads(text_of(valid), JSON_DISABLE_EOF_CHECK, NULL);
    json_decref(valid);
    if (member_at(fio, "client_stats")) {
        json_object_set(fio, "jobs", member_at(fio, "client_stats"));
        json_object_del(fio, "client_stats");
    }
    hide_secrets(fio);
    return fio;
}

static json_t *read_fio_output(const char *path)
{
    size_t bytes;
    struct fault missing = {0};
    char *text = storage_read_file(path, OUTPUT_MOST_BYTES, &bytes, &missing);
    json_t *fio = fio_output_parse(text);
    free(text);
    return fio;
}

/* The engines that were built or installed with this command go before any others. */
void add_library_path(json_t *environment)
{
    char program[PATH_MAX], search[4 * PATH_MAX];
    const char *inherited = getenv("LD_LIBRARY_PATH");
    if (!realpath("/proc/self/exe", program))
        return;
    *strrchr(program, '/') = '\0';
    snprintf(search, sizeof search, "%s/../lib", program);
    if (inherited && *inherited)
        text_append(search, sizeof search, ":%s", inherited);
    section_set(environment, "LD_LIBRARY_PATH", search);
}

static bool launch_in(const char *folder, const json_t *job, const char *label,
                      struct launch *launch, struct fault *fault)
{
    char job_path[PATH_MAX], output[PATH_MAX];
    json_t *environment = json_object();
    char *text = job_file_text(job, environment);
    section_set(environment, RECORDS_VARIABLE, folder);
    add_library_path(environment);
    char *command[] = {"fio", "--output-format=json", "--eta=never", job_path, NULL};
    bool ran = (text || fail_memory(fault)) && path_join(job_path, folder, JOB_FILE_NAME, fault) &&
               path_join(output, folder, "output", fault) &&
               storage_write_file(job_path, text, fault) &&
               child_run(&(struct child){command, environment, output, label}, launch, fault) &&
               records_read(launch->records, folder, fault);
    if (ran)
        launch->fio = read_fio_output(output);
    free(text);
    json_decref(environment);
    return ran;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

bool launch_job(const json_t *job, const char *label, struct launch *launch, struct fault *fault)
{
    char folder[PATH_MAX];
    const char *temporary = getenv("TMPDIR");
    *launch = (struct launch){.records = json_array(), .messages = json_array()};
    if (!path_join(folder, temporary && *temporary ? temporary : "/tmp", "fio-ai-XXXXXX", fault))
        return false;
    if (!mkdtemp(folder))
        return fail_errno(fault, "create", folder);
    bool ran = launch_in(folder, job, label, launch, fault);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return ran;
}

void launch_release(struct launch *launch)
{
    json_decref(launch->records);
    json_decref(launch->fio);
    json_decref(launch->messages);
    json_decref(launch->failure);
}
