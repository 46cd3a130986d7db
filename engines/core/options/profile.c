/*
 * A profile is an INI file. [profile] holds options for every accelerator, and these keys:
 *
 *   source = ...    where its figures come from; may be repeated
 *   base = NAME     a shipped profile to start from
 *
 * Every other section is an accelerator type, with the options that differ for it.
 */
#include "options.h"

#include "numbers.h"
#include "shipped.h"
#include "storage.h"
#include "text.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define GENERAL_SECTION "profile"
#define PROFILE_MOST_BYTES (64 * KIB)

struct reading {
    struct settings *settings;
    const char *section; /* the one to apply */
    bool section_found;
    char types[512];
    char last_type[64];
    char seen[SETTINGS_MOST]; /* options that this section has set */
    const char *rest;
    int line;
    struct fault fault;
};

static bool read_profile(struct reading *reading, const char *name, const char *text,
                         struct fault *fault);

/* Hands inih a line at a time without its indent, which it would take for a continuation. */
static char *next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    if (!*reading->rest || reading->fault.kind)
        return NULL;
    reading->line++;
    const char *start = reading->rest + strspn(reading->rest, " \t");
    size_t length = strcspn(start, "\r\n");
    reading->rest = start + length;
    reading->rest += *reading->rest == '\r';
    reading->rest += *reading->rest == '\n';
    if (*start == '#' || *start == ';')
        length = 0;
    if (length + 3 > (size_t)size) {
        fail_input(&reading->fault, "longer than %d characters", size - 3);
        return NULL;
    }
    snprintf(line, (size_t)size, "%.*s\n", (int)length, start);
    /* fio takes # for a comment too, so users will. */
    for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
        if (mark > line && (mark[-1] == ' ' || mark[-1] == '\t'))
            *mark = ';';
    }
    return line;
}

static bool apply_base(struct reading *reading, const char *name)
{
    const struct shipped_file *base = shipped_find(shipped_profiles, name);
    if (!base)
        return fail_input(&reading->fault, "base %s is not a shipped profile", name);
    if (memchr(reading->seen, true, sizeof reading->seen))
        return fail_input(&reading->fault, "base must come before the options");
    struct reading inner = {.settings = reading->settings, .section = reading->section};
    bool applied = read_profile(&inner, name, base->text, &reading->fault);
    reading->section_found |= inner.section_found;
    if (*inner.types)
        text_append_item(reading->types, sizeof reading->types, inner.types);
    return applied;
}

static void note_type(struct reading *reading, const char *section)
{
    if (strcmp(section, reading->last_type) == 0)
        return;
    snprintf(reading->last_type, sizeof reading->last_type, "%s", section);
    text_append_item(reading->types, sizeof reading->types, section);
}

static int take_entry(void *context, const char *section, const char *key, const char *value)
{
    struct reading *reading = context;
    bool general = strcasecmp(section, GENERAL_SECTION) == 0;
    if (!*section)
        return fail_input(&reading->fault, "expected [" GENERAL_SECTION "] before %s", key);
    if (general && strcmp(key, "source") == 0)
        return true;
    if (general && strcmp(key, "base") == 0)
        return apply_base(reading, value);
    if (!general)
        note_type(reading, section);

    struct setting *setting = settings_find(reading->settings, key);
    if (!setting || strcmp(key, "ai_profile") == 0)
        return fail_input(&reading->fault, "%s is not an option that this engine's profiles take",
                          key);
    if (strcasecmp(section, reading->section) != 0)
        return true;
    reading->section_found = true;
    if (reading->seen[setting - reading->settings->all]++)
        return fail_input(&reading->fault, "%s is set twice in [%s]", key, section);
    return setting_assign(setting, value, ORIGIN_PROFILE, &reading->fault);
}

static bool read_profile(struct reading *reading, const char *name, const char *text,
                         struct fault *fault)
{
    reading->rest = text;
    int bad_line = ini_parse_stream(next_line, reading, take_entry, reading);
    if (reading->fault.kind && (!bad_line || bad_line == reading->line))
        return fail_input(fault, "profile %s, line %d: %s", name, reading->line,
                          reading->fault.message);
    if (bad_line)
        return fail_input(fault, "profile %s, line %d: expected [section] or option = value", name,
                          bad_line);
    return true;
}

static bool apply_text(struct settings *settings, const char *name, const char *text,
                       const char *accel_type, struct fault *fault)
{
    struct reading general = {.settings = settings, .section = GENERAL_SECTION};
    if (!read_profile(&general, name, text, fault))
        return false;
    if (!general.section_found && !*general.types)
        return fail_input(fault, "profile %s sets no option", name);

    char type[64];
    const char *chosen = accel_type ? accel_type : settings_find(settings, "ai_accel_type")->text;
    if (!chosen && !*general.types)
        return true;
    if (!chosen)
        return fail_input(fault, "profile %s needs ai_accel_type: one of %s", name, general.types);
    if (!*general.types)
        return fail_input(fault, "ai_accel_type=%s: profile %s has no accelerator types", chosen,
                          name);
    snprintf(type, sizeof type, "%s", chosen);

    struct reading specific = {.settings = settings, .section = type};
    if (!read_profile(&specific, name, text, fault))
        return false;
    if (!specific.section_found || strcasecmp(type, GENERAL_SECTION) == 0)
        return fail_input(fault, "ai_accel_type=%s: profile %s has only %s", type, name,
                          general.types);
    return true;
}

bool profile_apply(struct settings *settings, const char *profile, const char *accel_type,
                   struct fault *fault)
{
    const struct shipped_file *shipped = shipped_find(shipped_profiles, profile);
    if (shipped)
        return apply_text(settings, profile, shipped->text, accel_type, fault);
    if (!storage_exists(profile)) {
        char names[2048];
        shipped_list_names(shipped_profiles, names, sizeof names);
        return fail_input(fault, "ai_profile=%s: expected a file or one of %s", profile, names);
    }

    size_t bytes;
    struct fault unreadable = {0};
    char *text = storage_read_file(profile, PROFILE_MOST_BYTES, &bytes, &unreadable);
    if (!text)
        return fail_input(fault, "ai_profile: %s", unreadable.message);
    bool applied = strlen(text) == bytes
                       ? apply_text(settings, profile, text, accel_type, fault)
                       : fail_input(fault, "profile %s is not UTF-8 text (UTF-16?)", profile);
    free(text);
    return applied;
}
