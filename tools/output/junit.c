/* A result as JUnit XML: a test case for each section. */
#include "output.h"

#include "../run/result.h"
#include "../values.h"
#include "record.h"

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
