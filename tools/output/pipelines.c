/* A result for CI systems and spreadsheets: JUnit XML, CSV and Markdown. */
#include "output.h"

#include "../run/result.h"
#include "../values.h"
#include "record.h"

#include <ctype.h>
#include <string.h>

void write_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf"))
            text += 2; /* not characters in XML */
        else
            fputc(iscntrl((unsigned char)*text) && !strchr("\n\t", *text) ? '?' : *text, out);
    }
}

static void write_reasons(FILE *out, const json_t *result)
{
    size_t index;
    json_t *reason;
    json_array_foreach (member_at(result, "reasons"), index, reason) {
        fputs(index ? "; " : "", out);
        write_escaped(out, text_of(reason));
    }
}

/* JUnit's element for a case that did not pass. Too short to judge fails the gate too. */
static const char *problem_of(const json_t *job)
{
    return record_status(job) == STATUS_ERROR       ? "error"
           : result_exit_status(job) != EXIT_PASSED ? "failure"
                                                    : NULL;
}

static void write_case(FILE *out, const char *suite, const json_t *job)
{
    size_t index;
    json_t *row;
    fputs("    <testcase classname=\"fio-ai.", out);
    write_escaped(out, suite);
    fputs("\" name=\"", out);
    write_escaped(out, member_at(job, "name") ? text_at(job, "name") : "in all");
    fprintf(out, "\" time=\"%.3f\">\n", json_number_value(member_at(job, "seconds")));
    if (problem_of(job)) {
        fprintf(out, "      <%s type=\"%s\" message=\"", problem_of(job),
                status_names[record_status(job)]);
        write_reasons(out, job);
        fputs("\"/>\n", out);
    }
    fputs("      <system-out>", out);
    json_array_foreach (member_at(job, "summary"), index, row) {
        write_escaped(out, text_of(json_array_get(row, 0)));
        fputs(": ", out);
        write_escaped(out, text_of(json_array_get(row, 1)));
        fputc('\n', out);
    }
    write_reasons(out, job);
    fputs("</system-out>\n    </testcase>\n", out);
}

void write_junit(FILE *out, const json_t *result)
{
    size_t index, errors = 0, problems = 0;
    json_t *job, *cases = json_copy(result_jobs(result));
    json_array_foreach (cases, index, job)
        problems += problem_of(job) != NULL;
    if (!problems && problem_of(result)) {
        json_array_append(cases, (json_t *)result);
        problems++;
    }
    json_array_foreach (cases, index, job)
        errors += record_status(job) == STATUS_ERROR;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"", out);
    write_escaped(out, text_at(result, "job"));
    fprintf(out, "\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n", json_array_size(cases),
            problems - errors, errors);
    json_array_foreach (cases, index, job)
        write_case(out, text_at(result, "job"), job);
    fputs("  </testsuite>\n</testsuites>\n", out);
    json_decref(cases);
}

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

static void write_markdown_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\`*_[]<>|#&~$!@", *text))
            fputc('\\', out);
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, out);
    }
}

static void write_markdown_rows(FILE *out, const json_t *rows)
{
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        fputs(index ? "| " : "\n| | |\n|---|---|\n| ", out);
        write_markdown_text(out, text_of(json_array_get(row, 0)));
        fputs(" | ", out);
        write_markdown_text(out, text_of(json_array_get(row, 1)));
        fputs(" |\n", out);
    }
}

void write_markdown(FILE *out, const json_t *result)
{
    size_t index;
    json_t *item;
    fputs("## ", out);
    write_markdown_text(out, text_at(result, "job"));
    fprintf(out, ": %s, %scomparable\n", record_verdict(result),
            flag_at(result, "comparable") ? "" : "not ");
    json_array_foreach (member_at(result, "reasons"), index, item) {
        fputs(index ? "- " : "\n- ", out);
        write_markdown_text(out, text_of(item));
        fputc('\n', out);
    }
    write_markdown_rows(out, member_at(result, "summary"));
    json_array_foreach (result_jobs(result), index, item) {
        if (json_array_size(result_jobs(result)) > 1) {
            fputs("\n### ", out);
            write_markdown_text(out, text_at(item, "name"));
            fprintf(out, ": %s\n", record_verdict(item));
        }
        write_markdown_rows(out, member_at(item, "summary"));
    }
}
