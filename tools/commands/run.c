#include "commands.h"

#include "../job/job_file.h"
#include "../output/output.h"
#include "../run/result.h"

int command_run(const struct arguments *arguments, struct fault *fault)
{
    char folder[PATH_MAX];
    json_t *job = job_file_load(arguments, fault), *result = NULL;
    if (job && output_open(folder, arguments->out, job, fault))
        result = result_of_run(job, "", fault);
    int status = result ? output_publish(folder, result, job, fault) : EXIT_IO;
    json_decref(result);
    json_decref(job);
    return status;
}
