/* The highest load that passes: grow until a run fails, narrow down, and confirm. */
#include "commands.h"

#include "../job/job_file.h"
#include "../output/metrics.h"
#include "../output/output.h"
#include "../run/result.h"
#include "../values.h"
#include "numbers.h"
#include "record.h"
#include "units.h"

#include <math.h>
#include <string.h>

#define RATE_RESOLUTION 1.05
#define FIRST_RATE 100.0
#define LEAST_RATE 0.1

enum { RUNS_MOST = 40, ESTIMATES_MOST = 3, QUICK_GROWTH_BELOW = 16 };

struct search {
    const struct arguments *arguments;
    json_t *plans;      /* of the job's sections */
    const json_t *plan; /* of the section whose target is followed */
    const char *option; /* sets the load */
    double step;        /* loads are multiples of it; 0 for a rate */
    double most;
    json_t *runs;       /* {"load", "status", "value", "confirming", "client_limited"} */
    double estimate;    /* of the answer, from the last run that failed; NAN without one */
    unsigned estimates; /* followed so far */
    char metric[96];
    double target;
    json_t *job, *result; /* of the last run */
};

/* The lowest load that did not pass, and the highest below it that was run and that passed. */
struct bracket {
    const json_t *miss; /* NULL, with an infinite load, until there is one */
    double missed, below, passed;
};

/* More accelerators make an epoch too short to judge, but it is low rates that have few requests.
 */
static bool bounds_the_search(const struct search *search, const json_t *run)
{
    enum status status = record_status(run);
    return status != STATUS_PASS &&
           (status != STATUS_INCONCLUSIVE || search->step > 0 || flag_at(run, "confirming"));
}

static struct bracket bracket_of(const struct search *search)
{
    struct bracket bracket = {.missed = INFINITY};
    size_t index;
    json_t *run;
    json_array_foreach (search->runs, index, run) {
        if (bounds_the_search(search, run) && number_at(run, "load") < bracket.missed)
            bracket = (struct bracket){run, .missed = number_at(run, "load")};
    }
    json_array_foreach (search->runs, index, run) {
        if (number_at(run, "load") >= bracket.missed)
            continue;
        bracket.below = fmax(bracket.below, number_at(run, "load"));
        if (record_status(run) == STATUS_PASS)
            bracket.passed = fmax(bracket.passed, number_at(run, "load"));
    }
    return bracket;
}

static double three_digits(double rate)
{
    double unit = pow(10, floor(log10(rate)) - 2);
    return round(rate / unit) * unit;
}

/* Each returns 0 when there is nothing left to try. */
static double next_rate(const struct search *search, struct bracket bracket)
{
    if (!bracket.miss)
        return bracket.below < search->most ? fmin(three_digits(4 * bracket.below), search->most)
                                            : 0;
    if (bracket.below == 0)
        return bracket.missed / 4 >= LEAST_RATE ? three_digits(bracket.missed / 4) : 0;
    return bracket.missed > RATE_RESOLUTION * bracket.below
               ? three_digits(sqrt(bracket.below * bracket.missed))
               : 0;
}

static double next_count(struct search *search, struct bracket bracket)
{
    double step = search->step, most = step * floor(search->most / step);
    if (!bracket.miss)
        return bracket.passed < most
                   ? fmin(most,
                          bracket.passed * (bracket.passed < QUICK_GROWTH_BELOW * step ? 4 : 2))
                   : 0;
    if (bracket.missed - bracket.passed <= step)
        return 0;
    double guess = isfinite(search->estimate) && search->estimates++ < ESTIMATES_MOST
                       ? search->estimate
                       : (bracket.passed + bracket.missed) / 2;
    return fmax(bracket.passed + step, fmin(bracket.missed - step, step * floor(guess / step)));
}

static json_t *job_at_load(const struct search *search, double load, struct fault *fault)
{
    char text[32];
    struct arguments arguments = *search->arguments;
    snprintf(text, sizeof text, "%.10g", load);
    if (search->step > 0)
        arguments.accelerators = text;
    json_t *section, *job = job_file_load(&arguments, fault);
    size_t index;
    json_array_foreach (job_sections(job), index, section) {
        const json_t *plan = result_job_named(search->plans, text_at(section, "name"));
        if (search->step == 0 && text_is(plan, "plan.search_option", search->option))
            section_set(section, search->option, text);
        if (plan == search->plan && !text_is(section, search->option, text))
            fail_input(fault, "the job or --set fixes %s, which the search has to vary",
                       search->option);
    }
    return job;
}

/* The figure that the job's verdict rests on, or else the one that leads. */
static void choose_metric(struct search *search, const json_t *job)
{
    static const char *const judged[][2] = {{"within_target_percent", "latency_target_percentile"},
                                            {"au_percent", "au_target_percent"}};
    const char *metric = text_at(json_array_get(member_at(job, "headline"), 0), "metric");
    for (size_t index = COUNT_OF(judged); index-- > 0;) {
        if (isfinite(number_at(job, judged[index][1]))) {
            metric = judged[index][0];
            search->target = number_at(job, judged[index][1]);
        }
    }
    snprintf(search->metric, sizeof search->metric, "%s", metric);
}

static void note_run(struct search *search, double load, bool confirming)
{
    const json_t *job = result_job_named(search->result, text_at(search->plan, "name"));
    if (result_finished(job))
        choose_metric(search, job);
    double value = number_at(job, search->metric);
    /* Storage that is the limit gives the same total to any number of accelerators. */
    if (record_status(search->result) == STATUS_FAIL)
        search->estimate = !strcmp(search->metric, "au_percent") && value < search->target
                               ? load * value / search->target
                               : NAN;
    json_t *run = json_pack("{s:f, s:O, s:b, s:b}", "load", load, "status",
                            member_at(search->result, "status"), "confirming", confirming,
                            "client_limited", flag_at(job, "client.limited"));
    report_number(run, "value", value);
    if (record_status(run) != STATUS_PASS)
        json_object_set(run, "reason", json_array_get(member_at(search->result, "reasons"), 0));
    json_array_append_new(search->runs, run);
    print_plain(stdout, "%s=%.10g%s: %s, %s %s\n", search->option, load, confirming ? " again" : "",
                record_verdict(run), metric_title(search->metric).text,
                show_metric(search->metric, value).text);
}

/* A load that is refused before any I/O, for want of space say, only bounds the search. */
static bool was_refused(const json_t *result)
{
    size_t index;
    json_t *job;
    json_array_foreach (result_jobs(result), index, job) {
        if (text_is(job, "stage", "refused") && !flag_at(result, "interrupted"))
            return true;
    }
    return false;
}

/* Returns whether the search can go on. */
static bool try_load(struct search *search, double load, bool confirming, struct fault *fault)
{
    char label[64];
    snprintf(label, sizeof label, "%s=%.10g", search->option, load);
    json_decref(search->job);
    json_decref(search->result);
    search->job = job_at_load(search, load, fault);
    search->result = fault->kind ? NULL : result_of_run(search->job, label, fault);
    if (!search->result)
        return false;
    bool bounded = was_refused(search->result) && !confirming && bracket_of(search).passed > 0;
    if (!result_finished(search->result) && !bounded)
        return false;
    note_run(search, load, confirming);
    return true;
}

/* Returns the confirmed load, or 0. */
static double find_load(struct search *search, double first, struct fault *fault)
{
    bool confirming = false;
    for (double load = first; load > 0 && json_array_size(search->runs) < RUNS_MOST;) {
        if (!try_load(search, load, confirming, fault))
            return 0;
        if (confirming && record_status(search->result) == STATUS_PASS)
            return load;
        struct bracket bracket = bracket_of(search);
        load = search->step > 0 ? next_count(search, bracket) : next_rate(search, bracket);
        confirming = load == 0;
        load = confirming ? bracket.passed : load;
    }
    return 0;
}

static void conclude(const struct search *search, double best)
{
    json_t *result = search->result;
    struct bracket bracket = bracket_of(search);
    bool judged = bracket.miss && record_status(bracket.miss) == STATUS_FAIL;
    const char *unit = search->step > 0 ? "accelerators" : "arrivals per second";
    json_t *found = json_pack("{s:s, s:s, s:b, s:O}", "option", search->option, "metric",
                              search->metric, "bounded", judged, "runs", search->runs);
    report_number(found, "target", search->target);
    report_number(found, "best", best > 0 ? best : NAN);
    json_object_set_new(result, "search", found);
    if (best == 0) {
        result_lower(result, STATUS_INCONCLUSIVE, "the search confirmed no load");
        return;
    }
    result_add_row(result, "search", "%s%.10g %s, confirmed; %zu runs", judged ? "" : "at least ",
                   best, unit, json_array_size(search->runs));
    if (bracket.miss && !judged)
        result_lower(result, STATUS_INCONCLUSIVE, "%.10g %s could not be judged: %s",
                     bracket.missed, unit, text_at(bracket.miss, "reason"));
    if (bracket.below > best)
        result_lower(result, STATUS_INCONCLUSIVE, "%.10g %s could not be judged", bracket.below,
                     unit);
    if (flag_at(bracket.miss, "client_limited"))
        result_not_comparable(result, "the client, not storage, was the limit at %.10g %s",
                              bracket.missed, unit);
}

/* Returns the first load, or 0 on a fault. */
static double begin(struct search *search, struct fault *fault)
{
    size_t index;
    json_t *plan;
    json_array_foreach (result_jobs(search->plans), index, plan) {
        if (!search->plan && *text_at(plan, "plan.search_option"))
            search->plan = plan;
    }
    if (!search->plan)
        return fail_input(fault,
                          "%s has no target to hold: a search needs one for AU or for saves, or "
                          "--set ai_latency_target=TIME --set ai_arrival_rate=FIRST",
                          text_at(search->plans, "job"));
    if (flag_at(search->plan, "smoke"))
        return fail_input(fault, "a smoke run has no verdict to search by: give another --size");
    const json_t *options = member_at(search->plan, "setup.options");
    const char *most = search->arguments->most;
    double first = 0;
    search->option = text_at(search->plan, "plan.search_option");
    parse_number(text_at(options, search->option), &first);
    if (number_at(search->plan, "plan.arrival_rate_per_second") > 0)
        first = three_digits(number_at(search->plan, "plan.arrival_rate_per_second"));
    if (strcmp(search->option, "ai_accelerators") == 0 &&
        !parse_number(text_at(options, "ai_model_parallel"), &search->step))
        search->step = 1;
    search->most =
        engine_option(engine_named(text_at(search->plan, "engine")), search->option)->most;
    if (most &&
        !(parse_number(most, &search->most) && search->most >= fmax(search->step, LEAST_RATE)))
        return fail_input(fault, "--most %s: expected a load of %g or more", most,
                          fmax(search->step, LEAST_RATE));
    first = fmin(first > 0 ? first : FIRST_RATE, search->most);
    return search->step > 0 ? search->step * floor(first / search->step) : first;
}

int command_search(const struct arguments *arguments, struct fault *fault)
{
    struct search search = {arguments, .runs = json_array(), .estimate = NAN, .target = NAN};
    struct output output = {0};
    search.job = job_file_load(arguments, fault);
    search.plans = search.job ? result_of_plan(search.job, fault) : NULL;
    int status = result_exit_status(search.plans);
    double first = result_finished(search.plans) ? begin(&search, fault) : 0;
    if (first > 0) {
        double best = output_open(&output, arguments, search.job, fault)
                          ? find_load(&search, first, fault)
                          : 0;
        if (search.result)
            conclude(&search, best);
        status = output_publish(&output, search.result, search.job, fault);
    }
    json_decref(search.plans);
    json_decref(search.runs);
    json_decref(search.job);
    json_decref(search.result);
    return status;
}
