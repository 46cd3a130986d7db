/* The gate between a baseline and a new result. */
#include "commands.h"

#include "../output/metrics.h"
#include "../output/output.h"
#include "../run/analysis.h"
#include "../run/result.h"
#include "../values.h"
#include "numbers.h"
#include "record.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_TOLERANCE_PERCENT 5.0

/* What two jobs must share. A search's load is its answer, and not a likeness. */
static const struct likeness {
    const char *path, *title;
    bool is_load;
} likenesses[] = {
    {"engine", "engine", false},
    {"setup.workload_hash", "workload hash", false},
    {"setup.transport", "transport", false},
    {"setup.direct", "direct", false},
    {"setup.invalidate", "invalidate", false},
    {"plan.concurrency", "queries in flight", true},
    {"setup.accelerators", "accelerators", true},
    {"setup.world", "ai_world", true},
    {"lock_step", "lock-step", false},
    {"setup.hosts", "the number of hosts", true},
    {"arrival_rate_per_second", "arrival rate", true},
    {"plan.space_bytes", "data size in bytes", true},
    {"plan.first_host_space_bytes", "data size in bytes", true},
};

static json_t *load_result(const char *given, struct fault *fault)
{
    char path[PATH_MAX];
    struct stat status;
    struct fault unreadable = {0};
    bool is_folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder && !path_join(path, given, RESULT_FILE_NAME, fault))
        return NULL;
    json_t *result = json_read(is_folder ? path : given, &unreadable);
    if (!result)
        fail_input(fault, "expected a result or its folder: %s", unreadable.message);
    else if (!text_is(result, "generator", "fio-ai") ||
             number_at(result, "schema") != RESULT_SCHEMA)
        fail_input(fault, "%s is not a result of schema %d; fio-ai report makes one from records",
                   given, RESULT_SCHEMA);
    else if (flag_at(result, "smoke"))
        fail_input(fault, "%s is a smoke run, which measures nothing", given);
    return result;
}

static bool check_likeness(const struct likeness *likeness, const json_t *base, const json_t *new,
                           struct fault *fault)
{
    const json_t *before = member_at(base, likeness->path), *after = member_at(new, likeness->path);
    if (same_at(base, new, likeness->path))
        return true;
    char *first = json_dumps(before, JSON_ENCODE_ANY), *second = json_dumps(after, JSON_ENCODE_ANY);
    fail_input(fault, "cannot compare unlike runs of %s: %s is %s in the baseline, and %s now",
               text_at(base, "name"), likeness->title, first ? first : "unset",
               second ? second : "unset");
    free(first);
    free(second);
    return false;
}

static bool check_alike(const json_t *base, const json_t *new, struct fault *fault)
{
    size_t index;
    json_t *job;
    bool searched = member_at(base, "search");
    if (!text_is(new, "search.option", text_at(base, "search.option")))
        return fail_input(fault, "cannot compare a search with a run");
    if (json_array_size(result_jobs(base)) != json_array_size(result_jobs(new)))
        return fail_input(fault, "cannot compare unlike runs: they differ in their sections");
    json_array_foreach (result_jobs(base), index, job) {
        const json_t *other = json_array_get(result_jobs(new), index);
        for (size_t at = 0; at < COUNT_OF(likenesses); at++) {
            if (!(searched && likenesses[at].is_load) &&
                !check_likeness(&likenesses[at], job, other, fault))
                return false;
        }
        /* A search's data size follows the load that it found, unless the user fixed it. */
        static const struct likeness fixed_size = {"setup.options.ai_size", "--size", false};
        if (searched && !check_likeness(&fixed_size, job, other, fault))
            return false;
    }
    return true;
}

static json_t *new_case(const char *name)
{
    return json_pack("{s:o, s:s, s:s, s:b, s:b, s:[], s:[]}", "name", json_text(name), "engine",
                     "against the baseline", "status", "pass", "comparable", true, "complete", true,
                     "reasons", "summary");
}

static void judge_metric(json_t *verdict, const json_t *headline, double before, double after,
                         double allowed)
{
    const char *metric = text_at(headline, "metric");
    double worse = percent_worse(headline, before, after);
    json_t *change = json_format("%s to %s: %s (%.1f%% allowed)", show_metric(metric, before).text,
                                 show_metric(metric, after).text, show_change(worse).text, allowed);
    result_add_row(verdict, metric_title(metric).text, "%s", text_of(change));
    if (worse > allowed || (isfinite(before) && !isfinite(after)))
        result_lower(verdict, STATUS_FAIL, "%s regressed from %s", metric, text_of(change));
    json_decref(change);
}

static json_t *compare_job(const json_t *base, const json_t *new, double tolerance)
{
    size_t index, figures = 0;
    json_t *headline, *verdict = new_case(text_at(new, "name"));
    json_array_foreach (member_at(base, "headline"), index, headline) {
        const char *metric = text_at(headline, "metric");
        judge_metric(verdict, headline, metric_of(base, metric), metric_of(new, metric),
                     fmax(tolerance, spread_of(base, metric)));
        figures += isfinite(metric_of(base, metric)) != 0;
    }
    if (!figures)
        result_lower(verdict, STATUS_INCONCLUSIVE, "the baseline has no figure to compare");
    if (record_status(base) == STATUS_PASS && record_status(new) != STATUS_PASS)
        result_lower(verdict, STATUS_FAIL, "the baseline passed, and this run did not: %s",
                     text_of(json_array_get(member_at(new, "reasons"), 0)));
    return verdict;
}

static json_t *compare_searches(const json_t *base, const json_t *new, double tolerance)
{
    json_t *verdict = new_case("search");
    json_t *headline = json_pack(
        "{s:s}", "metric",
        text_is(base, "search.option", "ai_accelerators") ? "accelerators" : "arrivals_per_second");
    judge_metric(verdict, headline, number_at(base, "search.best"), number_at(new, "search.best"),
                 tolerance);
    if (isnan(number_at(base, "search.best")))
        result_lower(verdict, STATUS_INCONCLUSIVE, "the baseline has no figure to compare");
    json_decref(headline);
    return verdict;
}

static json_t *compare(const json_t *base, const json_t *new, double tolerance)
{
    size_t index;
    json_t *job, *cases = json_array();
    if (!result_finished(new)) {
        json_array_append_new(cases, job = new_case(text_at(new, "job")));
        result_lower(job, STATUS_FAIL, "the new run did not finish: %s",
                     text_of(json_array_get(member_at(new, "reasons"), 0)));
    } else if (member_at(base, "search")) {
        json_array_append_new(cases, compare_searches(base, new, tolerance));
    } else {
        json_array_foreach (result_jobs(base), index, job)
            json_array_append_new(
                cases, compare_job(job, json_array_get(result_jobs(new), index), tolerance));
    }
    json_array_foreach (cases, index, job)
        json_object_set_new(
            job, "comparable",
            json_boolean(flag_at(base, "comparable") && flag_at(new, "comparable")));
    json_t *comparison = result_of_records(text_at(new, "job"), cases);
    if (!flag_at(comparison, "comparable"))
        result_not_comparable(comparison, "%s not comparable under the run rules",
                              flag_at(base, "comparable")  ? "the new run is"
                              : flag_at(new, "comparable") ? "the baseline is"
                                                           : "both runs are");
    return comparison;
}

int command_compare(const struct arguments *arguments, struct fault *fault)
{
    char text[32];
    double tolerance = DEFAULT_TOLERANCE_PERCENT;
    snprintf(text, sizeof text, "%s", arguments->tolerance ? arguments->tolerance : "");
    if (text_ends_with(text, "%"))
        text[strlen(text) - 1] = '\0';
    if (arguments->tolerance && !parse_number(text, &tolerance))
        fail_input(fault, "--tolerance %s: expected a percentage, such as 2.5",
                   arguments->tolerance);
    if (arguments->markdown && arguments->junit)
        fail_input(fault, "expected one of --markdown and --junit");
    json_t *base = load_result(arguments->operands[0], fault);
    json_t *new = load_result(arguments->operands[1], fault);
    if (!result_finished(base) || !json_array_size(result_jobs(base)))
        fail_input(fault, "the baseline %s did not finish", arguments->operands[0]);
    int status = EXIT_INPUT;
    if (!fault->kind && (!result_finished(new) || check_alike(base, new, fault))) {
        json_t *comparison = compare(base, new, tolerance);
        if (arguments->markdown || arguments->junit)
            (arguments->junit ? write_junit : write_markdown)(stdout, comparison);
        else
            print_result(comparison);
        status = result_exit_status(comparison);
        json_decref(comparison);
    }
    json_decref(base);
    json_decref(new);
    return status;
}
