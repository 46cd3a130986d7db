/* A job as text that fio and this command both read back unchanged. */
#include "job_file.h"

#include "../values.h"

#include <ctype.h>
#include <string.h>

/* fio cuts a line at # and ; and trims it, and only then expands variables. */
static bool survives_parsing(const char *text)
{
    return !strpbrk(text, "#;") && !strstr(text, "${") && !isspace((unsigned char)*text) &&
           !(*text && isspace((unsigned char)text[strlen(text) - 1]));
}

static void write_option(FILE *out, const char *option, const json_t *value, json_t *environment)
{
    const char *text = text_of(value);
    bool secret = is_secret_option(option);
    if (json_is_true(value)) {
        fprintf(out, "%s\n", option);
    } else if (survives_parsing(text) && !secret) {
        fprintf(out, "%s=%s\n", option, text);
    } else {
        char name[48];
        snprintf(name, sizeof name, VALUE_VARIABLE "%zu", json_object_size(environment) + 1);
        section_set(environment, name, text);
        if (!secret)
            fprintf(out, NOTE_PREFIX "%s=%s\n", name, text);
        fprintf(out, "%s=${%s}\n", option, name);
    }
}

static void write_section(FILE *out, json_t *section, json_t *environment)
{
    const char *name = text_at(section, "name"), *option;
    bool plain = survives_parsing(name) && strlen(name) < 200 && strcmp(name, "global") != 0;
    json_t *value = json_object_get(section, "ioengine");
    fprintf(out, "\n[%s]\n", plain ? name : "job");
    if (value)
        write_option(out, "ioengine", value, environment);
    json_object_foreach (section, option, value) {
        if (!json_is_object(value) && strcmp(option, "ioengine") != 0 &&
            (!plain || strcmp(option, "name") != 0))
            write_option(out, option, value, environment);
    }
    json_object_foreach (member_at(section, FOLLOWS_KEY), option, value)
        fprintf(out, NOTE_PREFIX "follows=%s\n", option);
}

char *job_file_text(const json_t *job, json_t *environment)
{
    char *text = NULL;
    size_t length, index;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    json_t *item, *variables = environment ? json_incref(environment) : json_object();
    fputs("; Resolved by fio-ai " FIO_AI_VERSION ". To run it again: fio-ai run <this folder>\n",
          out);
    print_plain(out, NOTE_PREFIX "job=%s\n", text_at(job, "name"));
    json_array_foreach (job_sections(job), index, item)
        write_section(out, item, variables);
    json_decref(variables);
    fclose(out);
    return text;
}
