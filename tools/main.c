#include "commands/commands.h"
#include "hosts/fleet.h"
#include "numbers.h"
#include "run/result.h"
#include "values.h"

#include <string.h>

#define FLAGS_WORKLOAD (FLAGS_DIRECTORY | FLAGS_JOB)

static const struct command commands[] = {
    {"list", "[GROUP]", "Shows the shipped jobs", 0, 1, 0, command_list},
    {"doctor", "", "Checks fio, this host and a folder, and says how to mend them", 0, 0,
     FLAGS_DIRECTORY, command_doctor},
    {"plan", "JOB", "Shows the space, rates and time that a job needs, without touching storage", 1,
     1, FLAGS_WORKLOAD | FLAGS_JSON, command_plan},
    {"prepare", "JOB", "Lays out a job's data, and runs nothing", 1, 1,
     FLAGS_WORKLOAD | FLAGS_HOSTS, command_prepare},
    {"run", "JOB", "Runs a job, and writes its verdict and reports", 1, 1,
     FLAGS_WORKLOAD | FLAGS_HOSTS | FLAGS_OUTPUT | FLAGS_RUN, command_run},
    {"search", "JOB", "Finds the most accelerators or the highest rate that holds the target", 1, 1,
     FLAGS_WORKLOAD | FLAGS_HOSTS | FLAGS_OUTPUT | FLAGS_SEARCH, command_search},
    {"report", "RECORDS...", "Writes the verdict and reports for the records of a plain fio run", 1,
     SIZE_MAX, FLAGS_OUTPUT, command_report},
    {"compare", "BASE NEW", "Fails if a result is worse than its baseline", 2, 2,
     FLAGS_COMPARE | FLAGS_MARKDOWN, command_compare},
    {"clean", "", "Deletes the data that fio-ai wrote in a folder, and nothing else", 0, 0,
     FLAGS_DIRECTORY, command_clean},
    {"options", "[ENGINE]", "Shows the engines' options", 0, 1, FLAGS_MARKDOWN, command_options},
};

static void print_usage(FILE *out)
{
    fputs("Usage: fio-ai COMMAND [FLAGS]\n\nRuns AI storage workloads in fio.\n\n", out);
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        fprintf(out, "  %-8s %s\n", commands[index].name, commands[index].help);
    fputs("\nJOB is a shipped job's name, a job file, or the output folder of an earlier run.\n"
          "fio-ai COMMAND --help shows a command's flags, and fio-ai --version the version.\n\n"
          "Try: fio-ai run unet3d --dir /mnt/test --size smoke\n\n"
          "Exit status: 0 passed, 1 missed a target or too short to judge, 2 bad usage or input,\n"
          "3 I/O error or corrupt data, 130 interrupted.\n",
          out);
}

static int dispatch(int count, char **words, struct fault *fault)
{
    if (!strcmp(*words, "--help") || !strcmp(*words, "-h") || !strcmp(*words, "help")) {
        print_usage(stdout);
        return EXIT_PASSED;
    }
    if (!strcmp(*words, "--version")) {
        puts("fio-ai " FIO_AI_VERSION);
        return EXIT_PASSED;
    }
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        struct arguments arguments;
        if (strcmp(command->name, *words) != 0)
            continue;
        if (!arguments_parse(&arguments, command, count, words, fault))
            return EXIT_INPUT;
        if (!arguments.help)
            return fleet_run_command(command, &arguments, fault);
        arguments_print_help(stdout, command);
        return EXIT_PASSED;
    }
    fail_input(fault, "%s is not a command: see fio-ai --help", *words);
    return EXIT_INPUT;
}

int main(int count, char **words)
{
    static const int statuses[] = {
        [FAULT_INPUT] = EXIT_INPUT, [FAULT_IO] = EXIT_IO, [FAULT_INTERRUPTED] = EXIT_INTERRUPTED};
    if (count < 2) {
        print_usage(stderr);
        return EXIT_INPUT;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct fault fault = {0};
    int status = dispatch(count - 1, words + 1, &fault);
    if (!fault.kind)
        return status;
    print_plain(stderr, "fio-ai: %s\n", fault.message);
    return statuses[fault.kind];
}
