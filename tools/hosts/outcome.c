/* A job on many hosts: a survey, the run, and one result. */
#include "fleet.h"

#include "../job/job_file.h"
#include "../run/result.h"
#include "../values.h"
#include "deal.h"
#include "merge.h"

#include <stdlib.h>
#include <string.h>

/* Each host's result, or null for one with nothing to do. */
static json_t *run_everywhere(const json_t *fleet, const json_t *jobs, const char *label,
                              bool *signalled, struct fault *fault)
{
    struct launch *launches = calloc(fleet_size(fleet), sizeof *launches);
    json_t *job, *results = json_array();
    size_t host;
    if (!launches) {
        fail_memory(fault);
        return results;
    }
    *signalled = fleet_launch(fleet, jobs, label, launches, fault);
    json_array_foreach (jobs, host, job) {
        bool ran = !fault->kind && json_array_size(job_sections(job));
        json_array_append_new(results, ran ? result_of_launch(job, &launches[host]) : json_null());
        launch_release(&launches[host]);
    }
    free(launches);
    return results;
}

static void check_ranks(json_t *entry, const json_t *section)
{
    static const char *const keys[][2] = {{"ai_accelerators", "setup.accelerators"},
                                          {"ai_first_rank", "setup.first_rank"},
                                          {"ai_world", "setup.world"}};
    for (size_t at = 0; at < 3 && result_finished(entry) && member_at(section, "ai_world_memory");
         at++) {
        const char *expected = text_at(section, keys[at][0]);
        if (number_at(entry, keys[at][1]) != strtod(expected, NULL))
            result_fail(entry, "io", "it reports %s=%.0f, and was given %s", keys[at][0],
                        number_at(entry, keys[at][1]), expected);
    }
}

static void check_versions(json_t *entry, const json_t *first_host)
{
    const char *fio = text_at(json_array_get(result_jobs(first_host), 0), "setup.fio_version");
    if (!member_at(entry, "setup") || text_is(entry, "engine", "fio"))
        return;
    if (!text_is(entry, "setup.version", FIO_AI_VERSION))
        result_fail(entry, "input",
                    "its engines are of version %s, and this command is " FIO_AI_VERSION,
                    text_at(entry, "setup.version"));
    else if (*fio && !text_is(entry, "setup.fio_version", fio))
        result_fail(entry, "input", "it runs %s, and the first host %s",
                    text_at(entry, "setup.fio_version"), fio);
}

static void check_hosts(const json_t *fleet, const json_t *jobs, json_t *results)
{
    size_t host, index;
    json_t *result, *entry;
    json_array_foreach (results, host, result) {
        json_array_foreach (result_jobs(result), index, entry) {
            report_text(entry, HOST_ADDRESS_KEY, fleet_name(fleet, host));
            check_ranks(entry, json_array_get(job_sections(json_array_get(jobs, host)), index));
            check_versions(entry, json_array_get(results, 0));
        }
    }
}

static json_t *merge_section(const char *name, const json_t *results, const json_t *plans)
{
    size_t host;
    json_t *result, *entries = json_array(), *saves_name = json_format("%s" SAVES_SUFFIX, name);
    json_array_foreach (results, host, result) {
        json_t *entry = result_job_named(result, name);
        json_t *saves = result_job_named(result, text_of(saves_name));
        if (entry)
            json_array_append_new(entries,
                                  saves ? merge_phases(saves, entry, result_job_named(plans, name))
                                        : json_incref(entry));
    }
    json_decref(saves_name);
    return merge_hosts(entries);
}

/* What went wrong on a host beyond its sections, and fio's statistics under the hosts' names. */
static void add_hosts(json_t *merged, const json_t *fleet, const json_t *results)
{
    size_t host, index;
    json_t *result, *statistics, *all = json_array();
    json_array_foreach (results, host, result) {
        if (json_is_object(result) && !result_finished(result) && result_finished(merged))
            result_fail(merged, "io", "%s: %s", fleet_name(fleet, host),
                        text_at(result, "error.message"));
        json_array_foreach (member_at(result, "fio.jobs"), index, statistics) {
            report_text(statistics, "hostname", fleet_name(fleet, host));
            if (!text_is(statistics, "jobname", "All clients"))
                json_array_append(all, statistics);
        }
    }
    json_object_set_new(merged, "fio",
                        json_pack("{s:O?, s:o}", "fio version",
                                  member_at(json_array_get(results, 0), "fio.fio version"), "jobs",
                                  all));
}

/* Takes `jobs`. The hosts' own results are left in `results`, for the caller to release. */
static json_t *run_and_merge(const json_t *job, json_t *jobs, const json_t *plans,
                             const char *label, json_t **results, struct fault *fault)
{
    const json_t *fleet = member_at(job, FLEET_KEY);
    bool signalled = false;
    *results = run_everywhere(fleet, jobs, label, &signalled, fault);
    check_hosts(fleet, jobs, *results);
    json_decref(jobs);
    if (fault->kind)
        return NULL;
    size_t index;
    json_t *section, *entries = json_array();
    json_array_foreach (job_sections(job), index, section) {
        if (plans || section_engine(section))
            json_array_append_new(entries,
                                  merge_section(text_at(section, "name"), *results, plans));
    }
    json_t *merged = result_of_records(text_at(job, "name"), entries);
    if (signalled)
        result_interrupt(merged);
    add_hosts(merged, fleet, *results);
    result_note_changes(merged, job);
    return merged;
}

/* At n, that of the first n + 1 hosts. Hosts that are one machine have one memory. */
static json_t *add_up_memory(const json_t *results)
{
    size_t host;
    json_int_t sum = 0;
    json_t *result, *sums = json_array(), *counted = json_object();
    json_array_foreach (results, host, result) {
        const json_t *entry = json_array_get(result_jobs(result), 0);
        json_int_t bytes = json_integer_value(member_at(entry, "setup.memory_bytes"));
        json_t *machine = json_format("%s %lld", text_at(entry, "machine"), bytes);
        if (!*text_at(entry, "machine") || !json_object_get(counted, text_of(machine)))
            sum += bytes;
        json_object_set_new(counted, text_of(machine), json_true());
        json_array_append_new(sums, json_integer(sum));
        json_decref(machine);
    }
    json_decref(counted);
    return sums;
}

json_t *result_of_fleet(const json_t *job, const char *label, struct fault *fault)
{
    json_t *surveyed = NULL, *results = NULL;
    json_t *result = run_and_merge(job, deal_survey(job), NULL, label, &surveyed, fault);
    if (result && !json_array_size(result_jobs(result)))
        fail_input(fault,
                   "%s uses none of fio-ai's engines: run it on many hosts with fio --client",
                   text_at(job, "name"));
    if (!fault->kind && result_finished(result)) {
        const json_t *plans = json_array_get(surveyed, 0);
        json_t *memory = add_up_memory(surveyed);
        json_decref(result);
        result = run_and_merge(job, deal_job(job, plans, memory), plans, label, &results, fault);
        json_decref(memory);
    }
    json_decref(surveyed);
    json_decref(results);
    if (!fault->kind)
        return result;
    json_decref(result);
    return NULL;
}
