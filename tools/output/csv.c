/* A result as CSV: a row for each figure. */
#include "../run/result.h"
#include "../values.h"
#include "output.h"
#include "record.h"
#include <string.h>

/* An apostrophe keeps a spreadsheet from taking a name for a formula. */
static void write_cell(FILE *out, const char *text)
{
    fputs(*text && strchr("=+-@\t\r", *text) ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs("\",", out);
}

static void write_figures(FILE *out, const json_t *result, const json_t *job, const char *prefix,
                          const json_t *figures)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)figures, key, value) {
        if (!json_is_number(value) || !strcmp(key, "schema") || !strcmp(key, "section") ||
            !strcmp(key, "fio_process"))
            continue;
        json_t *metric = json_format("%s%s", prefix, key);
        write_cell(out, text_at(result, "job"));
        write_cell(out, text_at(job, "name"));
        write_cell(out, text_at(job, "engine"));
        fprintf(out, "%s,%s,", status_names[record_status(job)],
                flag_at(result, "comparable") ? "true" : "false");
        write_cell(out, text_of(metric));
        if (json_is_integer(value))
            fprintf(out, "%lld\n", json_integer_value(value));
        else
            fprintf(out, "%.12g\n", json_real_value(value));
        json_decref(metric);
    }
}

void write_csv(FILE *out, const json_t *result)
{
    char prefix[256];
    const char *operation;
    size_t index, at;
    json_t *job, *item;
    fputs("job,section,engine,status,comparable,metric,value\n", out);
    json_array_foreach (result_jobs(result), index, job) {
        write_figures(out, result, job, "", job);
        write_figures(out, result, job, "search.", member_at(result, "search"));
        json_object_foreach (member_at(job, "latency"), operation, item) {
            snprintf(prefix, sizeof prefix, "latency.%s.", operation);
            write_figures(out, result, job, prefix, item);
        }
        for (const char *const *list = (const char *const[]){"repeat", "isolation", NULL}; *list;
             list++) {
            json_array_foreach (member_at(job, *list), at, item) {
                snprintf(prefix, sizeof prefix, "%s.%s.", *list, text_at(item, "metric"));
                write_figures(out, result, job, prefix, item);
            }
        }
    }
}
