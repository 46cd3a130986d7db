/* From what fio left behind to a result in which every section is accounted for. */
#include "result.h"

#include "../hosts/fleet.h"
#include "../job/job_file.h"
#include "../values.h"
#include "launch.h"
#include "record.h"
#include "text.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/wait.h>

static json_t *entry_for(const json_t *section, const struct launch *launch)
{
    const struct engine *engine = section_engine(section);
    json_t *record, *name = json_text(text_at(section, "name"));
    size_t index;
    json_array_foreach (launch->records, index, record) {
        if (json_equal(json_object_get(record, "name"), name)) {
            json_decref(name);
            json_object_del(record, RECORD_FILE_KEY);
            return json_incref(record);
        }
    }
    return json_pack("{s:i, s:s, s:o, s:s, s:s, s:b, s:[], s:b, s:b, s:[]}", "schema",
                     RECORD_SCHEMA, "stage", "pending", "name", name, "engine",
                     engine ? engine->name : "fio", "status", "pass", "comparable", true, "reasons",
                     "complete", true, "smoke", false, "summary");
}

static const json_t *statistics_of(const struct launch *launch, size_t group)
{
    size_t index;
    json_t *statistics;
    json_array_foreach (json_object_get(launch->fio, "jobs"), index, statistics) {
        if (number_at(statistics, "groupid") == (double)group)
            return statistics;
    }
    return NULL;
}

static void check_against_fio(json_t *entry, const json_t *statistics)
{
    uint64_t read = count_at(entry, "bytes_read"), written = count_at(entry, "bytes_written");
    uint64_t fio_read = count_at(statistics, "read.io_bytes");
    uint64_t fio_written = count_at(statistics, "write.io_bytes");
    if (member_at(statistics, "read") ? read == fio_read && written == fio_written
                                      : read + written == count_at(statistics, "mixed.io_bytes"))
        return;
    result_fail(entry, "io",
                "fio counted %" PRIu64 " bytes read and %" PRIu64
                " written, but the engine %" PRIu64 " and %" PRIu64,
                fio_read, fio_written, read, written);
}

static void add_statistics(json_t *entry, const json_t *section, const json_t *statistics,
                           const struct launch *launch)
{
    if (!statistics)
        return;
    int error = (int)count_at(statistics, "error");
    if (section_engine(section)) {
        if (text_is(entry, "stage", "final") && result_finished(entry))
            check_against_fio(entry, statistics);
        return;
    }
    stock_describe(entry, section, statistics);
    report_text(json_object_get(entry, "setup"), "fio_version",
                text_at(launch->fio, "fio version"));
    if (error)
        result_fail(entry, "io", "%s", strerror(error));
}

static void explain_silence(json_t *entry, const struct launch *launch, bool other_failed)
{
    char message[4096] = "";
    size_t index;
    json_t *line;
    bool refused = !json_array_size(launch->records) && !launch->fio &&
                   WIFEXITED(launch->wait_status) && WEXITSTATUS(launch->wait_status);
    if (launch->failure) {
        result_fail(entry, "io", "%s", text_of(launch->failure));
        return;
    }
    if (launch->interrupted || other_failed) {
        result_fail(entry, "interrupted", "interrupted before the end");
        return;
    }
    text_append(message, sizeof message, "%s",
                refused ? "fio did not take the job"
                        : "the job never reported: it crashed or was killed");
    if (WIFSIGNALED(launch->wait_status))
        text_append(message, sizeof message, "; fio: %s", strsignal(WTERMSIG(launch->wait_status)));
    json_array_foreach (launch->messages, index, line)
        text_append(message, sizeof message, "; %s", text_of(line));
    result_fail(entry, refused ? "input" : "io", "%s", message);
}

static json_t *account_for_sections(const json_t *job, const struct launch *launch)
{
    json_t *entries = json_array(), *section, *entry;
    size_t index;
    bool failed = false;
    json_array_foreach (job_sections(job), index, section) {
        entry = entry_for(section, launch);
        add_statistics(entry, section, statistics_of(launch, index), launch);
        failed |= member_at(entry, "error") && record_status(entry) == STATUS_ERROR;
        json_array_append_new(entries, entry);
    }
    /* fio's own jobs show no error when they are killed or cut short; only its status does. */
    bool cut_short = failed || launch->interrupted || launch->wait_status;
    json_array_foreach (entries, index, entry) {
        bool stock = !section_engine(json_array_get(job_sections(job), index));
        /* A host that was given up may still report that it was interrupted. */
        bool given_up = launch->failure && text_is(entry, "error.kind", "interrupted");
        if (text_is(entry, "stage", "pending") || given_up ||
            (stock && cut_short && result_finished(entry)))
            explain_silence(entry, launch, failed);
    }
    return entries;
}

void result_note_changes(json_t *result, const json_t *job)
{
    char changed[1024] = "";
    size_t index;
    json_t *option;
    json_array_foreach (json_object_get(job, "changed"), index, option)
        text_append_item(changed, sizeof changed, text_of(option));
    if (*changed)
        result_not_comparable(result, "the run changes the shipped job's %s", changed);
}

json_t *result_of_launch(const json_t *job, const struct launch *launch)
{
    json_t *result = result_of_records(text_at(job, "name"), account_for_sections(job, launch));
    result_note_changes(result, job);
    if (launch->failure && result_finished(result))
        result_fail(result, "io", "%s", text_of(launch->failure));
    else if (launch->interrupted)
        result_interrupt(result);
    else if (result_finished(result) && !launch->fio)
        result_fail(result, "io", "fio ended without printing its statistics");
    else if (result_finished(result) && launch->wait_status)
        result_fail(result, "io", "fio failed after the jobs had reported");
    if (launch->fio)
        json_object_set(result, "fio", launch->fio);
    return result;
}

json_t *result_of_run(const json_t *job, const char *label, struct fault *fault)
{
    struct launch launch;
    if (member_at(job, FLEET_KEY))
        return result_of_fleet(job, label, fault);
    json_t *result = launch_job(job, label, &launch, fault) ? result_of_launch(job, &launch) : NULL;
    launch_release(&launch);
    return result;
}

/* Options with which fio would wait, write or run something even though no I/O is done. */
static bool acts_by_itself(const char *option)
{
    static const char *const patterns[] = {"directory", "startdelay", "wait_for",
                                           "exec_*",    "*_log",      "cgroup*",
                                           "lockmem",   "ai_results", NULL};
    const char *const *pattern = patterns;
    while (*pattern && fnmatch(*pattern, option, 0) != 0)
        pattern++;
    return *pattern;
}

void section_only_plans(json_t *section)
{
    json_t *value;
    const char *option;
    void *next;
    json_object_foreach_safe (section, next, option, value) {
        if (acts_by_itself(option))
            json_object_del(section, option);
    }
    section_set(section, "ai_plan", "1");
}

json_t *result_of_plan(const json_t *job, struct fault *fault)
{
    json_t *planned = json_deep_copy(job), *sections = job_sections(planned), *result = NULL;
    for (size_t index = json_array_size(sections); index-- > 0;) {
        json_t *section = json_array_get(sections, index);
        section_only_plans(section);
        if (!section_engine(section))
            json_array_remove(sections, index);
    }
    if (json_array_size(sections))
        result = result_of_run(planned, "", fault);
    else
        fail_input(fault, "%s uses none of fio-ai's engines", text_at(job, "name"));
    json_decref(planned);
    return result;
}
