/* list and options: what the suite ships. */
#include "commands.h"

#include "../job/job_file.h"
#include "../run/result.h"
#include "../values.h"
#include "shipped.h"
#include "text.h"

#include <string.h>

/* The first sentence of the comment at the top of a job file. */
static void describe_job(const char *text, char *description, size_t size)
{
    *description = '\0';
    while (starts_with(text, "; ")) {
        int length = (int)strcspn(text, "\n");
        text_append(description, size, "%.*s ", length - 2, text + 2);
        text += length + (text[length] == '\n');
    }
    char *end = strstr(description, ". ");
    if (end)
        *end = '\0';
}

int command_list(const struct arguments *arguments, struct fault *fault)
{
    const char *wanted = arguments->operand_count ? arguments->operands[0] : NULL, *group = "";
    char groups[256] = "", description[512];
    unsigned shown = 0;
    for (const struct shipped_file *job = shipped_jobs; job->name; job++) {
        bool first = strcmp(job->group, group) != 0;
        group = job->group;
        if (first)
            text_append_item(groups, sizeof groups, group);
        if (wanted && strcmp(wanted, group) != 0)
            continue;
        if (first)
            printf("%s%s\n", shown ? "\n" : "", group);
        describe_job(job->text, description, sizeof description);
        printf("  %-21s %s\n", job->name, description);
        shown++;
    }
    if (wanted && !shown)
        fail_input(fault, "%s is not a group of jobs: expected one of %s", wanted, groups);
    return EXIT_PASSED;
}

static void print_option(const struct option_spec *spec, bool markdown)
{
    static const char *const types[] = {
        [OPTION_COUNT] = "count",   [OPTION_BYTES] = "size",  [OPTION_TIME] = "time",
        [OPTION_NUMBER] = "number", [OPTION_FLAG] = "0 or 1", [OPTION_CHOICE] = "",
        [OPTION_TEXT] = "text"};
    static const char *const roles[] = {
        [ROLE_TUNING] = "tuning", [ROLE_SCENARIO] = "scenario", [ROLE_FACT] = "fact"};
    char takes[256];
    snprintf(takes, sizeof takes, "%s", types[spec->type]);
    for (const char *const *choice = spec->choices; choice && *choice; choice++)
        text_append_item(takes, sizeof takes, *choice);
    const char *fallback = spec->fallback ? spec->fallback : "unset";
    if (!markdown) {
        printf("  %s (%s; default %s; %s)\n      %s\n", spec->name, takes, fallback,
               roles[spec->role], spec->help);
        return;
    }
    printf("| `%s` | %s | %s | %s | ", spec->name, takes, fallback, roles[spec->role]);
    for (const char *at = spec->help; *at; at++)
        printf("%s%c", strchr("|<*", *at) ? "\\" : "", *at);
    puts(" |");
}

static void print_heading(const char *title, bool markdown)
{
    printf(markdown
               ? "## %s\n\n| Option | Takes | Default | Role | Meaning |\n|---|---|---|---|---|\n"
               : "%s\n",
           title);
}

static void print_options(const struct option_spec *specs, bool markdown)
{
    for (; specs->name; specs++)
        print_option(specs, markdown);
}

int command_options(const struct arguments *arguments, struct fault *fault)
{
    const struct engine *wanted =
        arguments->operand_count ? engine_named(arguments->operands[0]) : NULL;
    if (arguments->operand_count && !wanted) {
        char names[256] = "";
        for (const struct engine *const *engine = all_engines; *engine; engine++)
            text_append_item(names, sizeof names, (*engine)->name);
        fail_input(fault, "%s is not an engine: expected one of %s", arguments->operands[0], names);
        return EXIT_INPUT;
    }
    print_heading("Every engine", arguments->markdown);
    print_options(job_option_specs, arguments->markdown);
    for (const struct engine *const *engine = all_engines; *engine; engine++) {
        if (wanted && wanted != *engine)
            continue;
        putchar('\n');
        print_heading((*engine)->name, arguments->markdown);
        for (const struct option_group *group = (*engine)->options; group->specs; group++)
            print_options(group->specs, arguments->markdown);
    }
    return EXIT_PASSED;
}
