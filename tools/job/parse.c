/* Reads fio's job file syntax, and forgives what editors and typing add to it. */
#include "job_file.h"

#include "../values.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

#define TYPED_MOST_BYTES MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { INCLUDES_MOST = 64, SECTIONS_MOST = 1024, VALUE_MOST = 8000 };

struct parser {
    json_t *job, *variables, *used;
    json_t *global;
    json_t *section; /* NULL before the first */
    unsigned includes;
};

static bool parse_text(struct parser *parser, const char *path, const char *text,
                       struct fault *fault);

char *read_typed_file(const char *path, struct fault *fault)
{
    size_t bytes;
    struct fault unreadable = {0};
    char *text = storage_read_file(path, TYPED_MOST_BYTES, &bytes, &unreadable);
    if (!text || strlen(text) != bytes) {
        if (text)
            fail_input(fault, "%s is not UTF-8 text (UTF-16?): save it as UTF-8", path);
        fail_input(fault, "%s", unreadable.message);
        free(text);
        return NULL;
    }
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (starts_with(in, BYTE_ORDER_MARK))
            in += strlen(BYTE_ORDER_MARK) - 1;
        else if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return text;
}

static const char *variable(struct parser *parser, const char *name)
{
    json_object_set_new_nocheck(parser->used, name, json_true());
    const json_t *own = json_object_get(parser->variables, name);
    return own ? text_of(own) : getenv(name);
}

static bool expand(struct parser *parser, const char *option, const char *text,
                   char value[VALUE_MOST], struct fault *fault)
{
    *value = '\0';
    for (const char *start; (start = strstr(text, "${"));) {
        const char *end = strchr(start, '}');
        if (!end)
            return fail_input(fault, "%s: ${ has no }", option);
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)(end - start - 2), start + 2);
        const char *found = variable(parser, name);
        if (!found && strcmp(name, "AI_DIR") == 0)
            return fail_input(fault, "expected --dir DIR, a folder on the storage under test");
        /* An engine's option is left out if its whole value is unset. */
        if (!found && (!is_engine_option(option) || *value || start > text || end[1]))
            return fail_input(fault, "%s: the variable %s is not set", option, name);
        text_append(value, VALUE_MOST, "%.*s", (int)(start - text), text);
        bool escaping = strcmp(option, "directory") == 0 && strcmp(name, "AI_DIR") == 0;
        for (; found && *found; found++)
            text_append(value, VALUE_MOST, "%s%c", escaping && *found == ':' ? "\\" : "", *found);
        text = end + 1;
    }
    text_append(value, VALUE_MOST, "%s", text);
    return strlen(value) < VALUE_MOST - 1 ||
           fail_input(fault, "%s: a value may have %d bytes at most", option, VALUE_MOST - 2);
}

static bool parse_option(struct parser *parser, char *line, struct fault *fault)
{
    char value[VALUE_MOST];
    char *text = strchr(line, '=');
    if (text)
        *text++ = '\0';
    const char *option = trim(line);
    if (!*option || option[strspn(option, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
        return fail_input(fault, "\"%s\": expected [section] or option=value, in lower case",
                          option);
    if (!parser->section)
        return fail_input(fault, "expected a [section] before %s", option);
    if (text && *trim(text) == '"' && (is_engine_option(option) || !strcmp(option, "ioengine")))
        return fail_input(fault, "%s: fio would keep the quotes, so remove them", option);
    if (text && !expand(parser, option, trim(text), value, fault))
        return false;
    if (text && is_engine_option(option) && starts_with(trim(text), "${AI_"))
        section_set(report_section(parser->section, FOLLOWS_KEY), option, NULL);
    else
        json_object_del(member_at(parser->section, FOLLOWS_KEY), option);
    if (text && !*value)
        return is_engine_option(option) || fail_input(fault, "%s has no value", option);
    section_set(parser->section, option, text ? value : NULL);
    return true;
}

static bool parse_header(struct parser *parser, char *line, struct fault *fault)
{
    if (!text_ends_with(line, "]"))
        return fail_input(fault, "%s has no ]; a name with # or ; in it cannot be a section's",
                          line);
    line[strlen(line) - 1] = '\0';
    const char *name = trim(line + 1);
    if (!*name)
        return fail_input(fault, "a section needs a name");
    if (strcmp(name, "global") == 0) {
        parser->section = parser->global;
        return true;
    }
    if (json_array_size(job_sections(parser->job)) == SECTIONS_MOST)
        return fail_input(fault, "a job may have %d sections at most", SECTIONS_MOST);
    parser->section = json_deep_copy(parser->global);
    section_set(parser->section, "name", name);
    json_array_append_new(job_sections(parser->job), parser->section);
    return true;
}

static bool parse_include(struct parser *parser, const char *from, const char *name,
                          struct fault *fault)
{
    char beside[PATH_MAX];
    const char *slash = strrchr(from, '/');
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - from) : 0, from, name);
    const char *path = *name == '/' || !storage_exists(beside) ? name : beside;
    if (++parser->includes > INCLUDES_MOST)
        return fail_input(fault, "more than %d includes: does %s include itself?", INCLUDES_MOST,
                          name);
    char *text = read_typed_file(path, fault);
    bool parsed = text && parse_text(parser, path, text, fault);
    free(text);
    return parsed;
}

static void parse_note(struct parser *parser, char *note)
{
    char *value = strchr(note, '=');
    if (!value)
        return;
    *value++ = '\0';
    if (strcmp(note, "job") == 0) {
        section_set(parser->job, "name", value);
    } else if (strcmp(note, "follows") == 0 && parser->section) {
        section_set(report_section(parser->section, FOLLOWS_KEY), value, NULL);
    } else if (starts_with(note, VALUE_VARIABLE)) {
        section_set(parser->variables, note, value);
    }
}

static bool parse_line(struct parser *parser, const char *path, char *line, struct fault *fault)
{
    if (starts_with(line, NOTE_PREFIX)) {
        parse_note(parser, line + strlen(NOTE_PREFIX));
        return true;
    }
    line[strcspn(line, "#;")] = '\0';
    if (strstr(line, NO_BREAK_SPACE))
        return fail_input(fault, "it has a no-break space: type an ordinary one");
    line = trim(line);
    if (*line == '[')
        return parse_header(parser, line, fault);
    if (starts_with(line, "include ") || starts_with(line, "include\t"))
        return parse_include(parser, path, trim(line + strlen("include")), fault);
    return !*line || parse_option(parser, line, fault);
}

static bool parse_text(struct parser *parser, const char *path, const char *text,
                       struct fault *fault)
{
    char *copy = strdup(text), *rest = copy;
    if (!copy)
        return fail_memory(fault);
    struct fault inner = {0};
    unsigned number = 0, includes = parser->includes;
    for (char *line; !inner.kind && (line = strsep(&rest, "\n")); number++) {
        includes = parser->includes;
        parse_line(parser, path, line, &inner);
    }
    free(copy);
    /* The place is of no use for a shipped job, or if an included file has given its own. */
    if (inner.kind && (!*path || parser->includes > includes))
        return fail_input(fault, "%s", inner.message);
    return !inner.kind || fail_input(fault, "%s, line %u: %s", path, number, inner.message);
}

/* As in fio, an engine's option in [global] passes over the sections of other engines. */
static void drop_foreign_options(const struct parser *parser)
{
    const char *option;
    json_t *value, *section, *sections = job_sections(parser->job);
    size_t index;
    json_object_foreach (parser->global, option, value) {
        bool known = false;
        json_array_foreach (sections, index, section)
            known |= engine_option(section_engine(section), option) != NULL;
        json_array_foreach (sections, index, section) {
            if (known && !engine_option(section_engine(section), option) &&
                json_equal(value, json_object_get(section, option)))
                json_object_del(section, option);
        }
    }
}

bool job_file_parse(json_t *job, const char *path, const char *text, json_t *variables,
                    json_t *used, struct fault *fault)
{
    struct parser parser = {job, variables, used, .global = json_object()};
    bool parsed = parse_text(&parser, path, text, fault) &&
                  (json_array_size(job_sections(job)) ||
                   fail_input(fault, "%s has no job: expected a [section]", path));
    if (parsed)
        drop_foreign_options(&parser);
    json_decref(parser.global);
    return parsed;
}
