/* plan, prepare and clean: a job's data before and after its runs. */
#include "commands.h"

#include "../job/job_file.h"
#include "../output/output.h"
#include "../run/result.h"
#include "../values.h"
#include "manifest.h"
#include "record.h"
#include "units.h"

#include <inttypes.h>

static void print_plans(const json_t *result, const json_t *job)
{
    size_t index;
    json_t *item;
    double bytes = 0, files = 0;
    json_array_foreach (result_jobs(result), index, item) {
        if (!text_is(item, "engine", "fio"))
            print_record(item);
        bytes += json_number_value(member_at(item, "plan.space_bytes"));
        files += json_number_value(member_at(item, "plan.files"));
    }
    json_array_foreach (job_sections(job), index, item) {
        if (!section_engine(item))
            print_plain(stdout, "%s (fio): a job of fio's own, not counted here\n",
                        text_at(item, "name"));
    }
    if (json_array_size(result_jobs(result)) > 1)
        printf("In all: at most %s in %.0f files\n", show_bytes(bytes).text, files);
}

/* Takes both. A failure has been shown already, in fio's words or the engine's. */
static int conclude(json_t *result, json_t *job, bool as_json)
{
    int status = result_finished(result) ? EXIT_PASSED : result_exit_status(result);
    if (status == EXIT_PASSED && as_json) {
        json_dumpf(result_jobs(result), stdout, JSON_STYLE);
        putchar('\n');
    } else if (status == EXIT_PASSED) {
        print_plans(result, job);
    } else if (result && !text_is(result, "error.kind", "input")) {
        print_result(result);
    }
    json_decref(result);
    json_decref(job);
    return status;
}

int command_plan(const struct arguments *arguments, struct fault *fault)
{
    json_t *job = job_file_load_unplaced(arguments, fault);
    return conclude(job ? result_of_plan(job, fault) : NULL, job, arguments->json);
}

int command_prepare(const struct arguments *arguments, struct fault *fault)
{
    size_t index;
    json_t *section, *job = job_file_load(arguments, fault);
    json_array_foreach (job_sections(job), index, section) {
        section_set(section, "create_only", "1");
        json_object_del(section, "startdelay");
    }
    return conclude(job ? result_of_run(job, "", fault) : NULL, job, false);
}

int command_clean(const struct arguments *arguments, struct fault *fault)
{
    char directory[PATH_MAX];
    struct removal removal;
    if (!directory_resolve(directory_argument(arguments), directory, fault))
        return EXIT_INPUT;
    bool cleaned = manifest_clean(directory, &removal, fault);
    print_plain(stdout, "Deleted %s (%s) under %s/" SUITE_FOLDER "\n",
                show_count(removal.files, "file").text, show_bytes((double)removal.bytes).text,
                directory);
    if (removal.kept)
        printf("Kept %" PRIu64 " that no manifest lists\n", removal.kept);
    return cleaned ? EXIT_PASSED : EXIT_IO;
}
