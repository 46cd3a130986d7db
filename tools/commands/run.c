#include "commands.h"

#include "../job/job_file.h"
#include "../output/output.h"
#include "../run/analysis.h"
#include "../run/result.h"
#include "units.h"

enum { REPEATS_MOST = 1000 };

int command_run(const struct arguments *arguments, struct fault *fault)
{
    uint64_t repeats = 0;
    if (arguments->repeat &&
        !(parse_count(arguments->repeat, &repeats) && repeats >= 2 && repeats <= REPEATS_MOST)) {
        fail_input(fault, "--repeat %s: expected 2 to %d", arguments->repeat, REPEATS_MOST);
        return EXIT_INPUT;
    }
    struct output output = {0};
    json_t *job = job_file_load(arguments, fault), *result = NULL;
    if (job && (!arguments->isolation || isolation_check(job, fault)) &&
        output_open(&output, arguments, job, fault))
        result = result_of_repeats(job, (unsigned)repeats, "", fault);
    if (result && arguments->isolation)
        isolation_add(result, job, (unsigned)repeats, fault);
    int status = output_publish(&output, result, job, fault);
    json_decref(result);
    json_decref(job);
    return status;
}
