/* A built record, as a file and as lines for people. */
#include "record.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool store_in(const char *folder, const char *name, const char *text, struct fault *fault)
{
    char path[PATH_MAX];
    return !folder || (storage_make_folder(folder, fault) && path_join(path, folder, name, fault) &&
                       storage_write_file(path, text, fault));
}

bool record_store(const struct job *job, const json_t *record, struct fault *fault)
{
    /* Every run has names of its own, so that no earlier record is lost. */
    char name[128] = "fio-ai-";
    text_append_stamped(name, sizeof name, job->fio.name, job->created_at);
    text_append(name, sizeof name, "-%08" PRIx64 ".json", job->nonce >> 32);
    char *text = json_dumps(record, JSON_STYLE);
    if (!text)
        return fail_memory(fault);
    bool stored = store_in(getenv(RECORDS_VARIABLE), name, text, fault) &&
                  store_in(job->options.results, name, text, fault);
    free(text);
    return stored;
}

enum status record_status(const json_t *record)
{
    enum status status = STATUS_PASS;
    while (status < STATUS_ERROR &&
           strcmp(status_names[status], text_of(json_object_get(record, "status"))) != 0)
        status++;
    return status;
}

static void print_rows(FILE *out, const json_t *rows)
{
    for (size_t index = 0; index < json_array_size(rows); index++) {
        const json_t *row = json_array_get(rows, index);
        fprintf(out, "  %-18s %s\n", text_of(json_array_get(row, 0)),
                text_of(json_array_get(row, 1)));
    }
}

const char *record_verdict(const json_t *record)
{
    static const char *const verdicts[] = {"PASS", "INCONCLUSIVE", "FAIL", "ERROR"};
    enum status status = record_status(record);
    bool smoked = json_is_true(json_object_get(record, "smoke")) &&
                  json_is_true(json_object_get(record, "complete"));
    return smoked && status != STATUS_ERROR ? "smoke run worked" : verdicts[status];
}

static void print_verdict(FILE *out, const json_t *record)
{
    fprintf(out, "%s, %s\n", record_verdict(record),
            json_is_true(json_object_get(record, "comparable")) ? "comparable" : "not comparable");
    print_rows(out, json_object_get(record, "summary"));
    const json_t *reasons = json_object_get(record, "reasons");
    for (size_t index = 0; index < json_array_size(reasons); index++)
        fprintf(out, "  %-18s %s\n", index ? "" : "why", text_of(json_array_get(reasons, index)));
}

char *record_summary(const json_t *record)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    const char *stage = text_of(json_object_get(record, "stage"));
    fprintf(out, "%s (%s): ", text_of(json_object_get(record, "name")),
            text_of(json_object_get(record, "engine")));
    if (strcmp(stage, "planned") == 0 || strcmp(stage, "prepared") == 0) {
        fprintf(out, "%s\n", stage);
        print_rows(out, json_object_get(json_object_get(record, "plan"), "summary"));
    } else {
        print_verdict(out, record);
    }
    fclose(out);
    return text;
}
