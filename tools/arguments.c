#include "arguments.h"

#include "numbers.h"
#include "values.h"

#include <string.h>

#define FIELD(name) offsetof(struct arguments, name)

static const struct flag {
    const char *name, *value; /* `value` is NULL for a switch */
    size_t offset;
    unsigned group;
    const char *help;
} flags[] = {
    {"--dir", "DIR", FIELD(directory), FLAGS_DIRECTORY,
     "A folder on the storage, or s3://bucket/prefix (AI_DIR)"},
    {"--accelerators", "N", FIELD(accelerators), FLAGS_JOB,
     "Accelerators simulated, on all hosts together (AI_ACCELERATORS)"},
    {"--accel-type", "TYPE", FIELD(accel_type), FLAGS_JOB, "a100, h100, b200, ... (AI_ACCEL_TYPE)"},
    {"--size", "SIZE", FIELD(size), FLAGS_JOB, "Scales the data: 20g, or smoke (AI_SIZE)"},
    {"--set", "OPTION=VALUE", FIELD(sets), FLAGS_JOB,
     "Sets any option; SECTION:OPTION=VALUE for one section"},
    {"--hosts", "FILE", FIELD(hosts), FLAGS_HOSTS, "Runs on the fio servers that the file lists"},
    {"--host-timeout", "TIME", FIELD(host_timeout), FLAGS_HOSTS,
     "The seconds after which a silent host has stalled (default 30)"},
    {"--out", "DIR", FIELD(out), FLAGS_OUTPUT, "The folder for the reports"},
    {"--describe", "FILE", FIELD(describe), FLAGS_OUTPUT,
     "Your description of the system under test, as text"},
    {"--repeat", "N", FIELD(repeat), FLAGS_RUN, "A warm-up and N runs, with mean and spread"},
    {"--isolation", NULL, FIELD(isolation), FLAGS_RUN,
     "Also runs each tenant alone, and reports its slowdown"},
    {"--most", "N", FIELD(most), FLAGS_SEARCH, "The highest load to try"},
    {"--tolerance", "PERCENT", FIELD(tolerance), FLAGS_COMPARE,
     "The change for the worse that is allowed (default 5)"},
    {"--junit", NULL, FIELD(junit), FLAGS_COMPARE, "Prints JUnit XML"},
    {"--json", NULL, FIELD(json), FLAGS_JSON, "Prints JSON"},
    {"--markdown", NULL, FIELD(markdown), FLAGS_MARKDOWN, "Prints Markdown"},
    {"--help", NULL, FIELD(help), ~0U, "Prints this help"},
};

static bool takes(const struct command *command, const struct flag *flag)
{
    return flag->offset == FIELD(help) || command->flags & flag->group;
}

static const struct flag *find_flag(const struct command *command, const char *name)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (takes(command, flag) && strcmp(flag->name, name) == 0)
            return flag;
    }
    return NULL;
}

static bool store(struct arguments *arguments, const struct flag *flag, char *value,
                  struct fault *fault)
{
    const char **field = (const char **)((char *)arguments + flag->offset);
    if (flag->offset == FIELD(sets)) {
        while (*field)
            field++;
        if (field == arguments->sets + SETS_MOST)
            return fail_input(fault, "--set may be given %d times at most", SETS_MOST);
    }
    if (*field && flag->value)
        return fail_input(fault, "%s is given twice", flag->name);
    /* A space can be part of a path. */
    bool is_path = flag->value && (!strcmp(flag->value, "DIR") || !strcmp(flag->value, "FILE"));
    *field = is_path ? value : trim(value);
    return **field || fail_input(fault, "%s is empty: expected %s", flag->name, flag->value);
}

bool arguments_parse(struct arguments *arguments, const struct command *command, int count,
                     char **words, struct fault *fault)
{
    *arguments = (struct arguments){.operands = words};
    for (int index = 1; index < count; index++) {
        char *word = words[index];
        if (*word != '-') {
            words[arguments->operand_count++] = word;
            continue;
        }
        char *value = strchr(word, '=');
        if (value)
            *value++ = '\0';
        const struct flag *flag = find_flag(command, strcmp(word, "-h") ? word : "--help");
        if (!flag)
            return fail_input(fault, "%s is not a flag of %s: see fio-ai %s --help", word,
                              command->name, command->name);
        if (!flag->value && value)
            return fail_input(fault, "%s takes no value", word);
        if (flag->value && !value && (index + 1 == count || starts_with(words[index + 1], "--")))
            return fail_input(fault, "%s needs a value: %s", word, flag->value);
        if (!value)
            value = flag->value ? words[++index] : word;
        if (!store(arguments, flag, value, fault))
            return false;
    }
    if (!arguments->help && arguments->operand_count > command->most_operands)
        return fail_input(fault, "%s is one word too many: see fio-ai %s --help",
                          words[command->most_operands], command->name);
    return arguments->help || arguments->operand_count >= command->least_operands ||
           fail_input(fault, "expected: fio-ai %s %s", command->name, command->operands);
}

void arguments_print_help(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: fio-ai %s %s%s[FLAGS]\n\n%s.\n\n", command->name, command->operands,
            *command->operands ? " " : "", command->help);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        char usage[64];
        snprintf(usage, sizeof usage, "%s %s", flag->name, flag->value ? flag->value : "");
        if (takes(command, flag))
            fprintf(out, "  %-21s %s\n", usage, flag->help);
    }
}
