#include "options.h"

#include "random.h"
#include "text.h"
#include "units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_choice(const char *const *choices, const char *text, unsigned *choice)
{
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcasecmp(choices[*choice], text) == 0)
            return true;
    }
    return false;
}

static bool parse_flag(const char *text, bool *flag)
{
    static const char *const spellings[] = {"0", "1", "false", "true", "no", "yes", NULL};
    unsigned spelling;
    bool known = parse_choice(spellings, text, &spelling);
    *flag = spelling % 2;
    return known;
}

static bool parse_value(const struct option_spec *spec, const char *text, void *field)
{
    switch (spec->type) {
    case OPTION_COUNT:
        return parse_count(text, field);
    case OPTION_BYTES:
        return parse_bytes(text, field);
    case OPTION_TIME:
        return parse_time(text, field);
    case OPTION_NUMBER:
        return parse_number(text, field);
    case OPTION_FLAG:
        return parse_flag(text, field);
    case OPTION_CHOICE:
        return parse_choice(spec->choices, text, field);
    case OPTION_TEXT:
        *(const char **)field = text;
        return true;
    }
    return false;
}

static bool refuse_value(const struct option_spec *spec, const char *text, struct fault *fault)
{
    static const char *const expected[] = {
        [OPTION_COUNT] = "a whole number, without separators",
        [OPTION_BYTES] = "a size, such as 115000, 256k or 1.5g",
        [OPTION_TIME] = "a time with its unit, such as 224ms",
        [OPTION_NUMBER] = "a number, such as 0.5",
        [OPTION_FLAG] = "0 or 1",
        [OPTION_CHOICE] = "one of ",
        [OPTION_TEXT] = "text",
    };
    char choices[256] = "";
    for (const char *const *choice = spec->choices; choice && *choice; choice++)
        text_append_item(choices, sizeof choices, *choice);
    return fail_input(fault, "%s=%s: expected %s%s", spec->name, text, expected[spec->type],
                      choices);
}

/* A word that is equal for equal values, and 0 for an unset one. */
static uint64_t value_word(const struct setting *setting)
{
    uint64_t word;
    switch (setting->spec->type) {
    case OPTION_FLAG:
        return *(const bool *)setting->field;
    case OPTION_CHOICE:
        return *(const unsigned *)setting->field;
    case OPTION_TEXT:
        return setting->text ? hash_text(0, setting->text) : 0;
    default:
        memcpy(&word, setting->field, sizeof word);
        return word;
    }
}

static bool check_range(const struct setting *setting, struct fault *fault)
{
    const struct option_spec *spec = setting->spec;
    if (spec->type > OPTION_NUMBER)
        return true;
    double value = spec->type == OPTION_NUMBER ? *(const double *)setting->field
                                               : (double)*(const uint64_t *)setting->field;
    bool low = value < spec->least;
    if (!low && (spec->most == 0 || value <= spec->most))
        return true;
    double limit = low ? spec->least : spec->most;
    const char *bound = low ? "least" : "most";
    if (spec->type == OPTION_TIME)
        return fail_input(fault, "%s=%s: expected at %s %s", spec->name, setting->text, bound,
                          show_seconds(limit / 1e9).text);
    return fail_input(fault, "%s=%s: expected at %s %.15g", spec->name, setting->text, bound,
                      limit);
}

bool setting_assign(struct setting *setting, const char *text, enum origin origin,
                    struct fault *fault)
{
    uint64_t before = value_word(setting);
    char *copy = strdup(text);
    if (!copy)
        return fail_memory(fault);
    free(setting->text);
    setting->text = copy;
    setting->origin = origin;
    if (!parse_value(setting->spec, copy, setting->field))
        return refuse_value(setting->spec, text, fault);
    setting->changed = origin == ORIGIN_JOB && value_word(setting) != before;
    return check_range(setting, fault);
}

bool settings_declare(struct settings *settings, const struct option_spec *specs, void *values,
                      struct fault *fault)
{
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        if (settings->count == SETTINGS_MOST)
            return fail_input(fault, "an engine may have at most %d options", SETTINGS_MOST);
        struct setting *setting = &settings->all[settings->count++];
        *setting = (struct setting){.spec = spec, .field = (char *)values + spec->offset};
        if (spec->fallback && !setting_assign(setting, spec->fallback, ORIGIN_DEFAULT, fault))
            return false;
    }
    return true;
}

static size_t index_of(const struct settings *settings, const char *name)
{
    size_t index = 0;
    while (index < settings->count && strcmp(settings->all[index].spec->name, name) != 0)
        index++;
    return index;
}

struct setting *settings_find(struct settings *settings, const char *name)
{
    size_t index = index_of(settings, name);
    return index < settings->count ? &settings->all[index] : NULL;
}

enum origin settings_origin(const struct settings *settings, const char *name)
{
    size_t index = index_of(settings, name);
    return index < settings->count ? settings->all[index].origin : ORIGIN_DEFAULT;
}

void settings_release(struct settings *settings)
{
    for (size_t index = 0; index < settings->count; index++)
        free(settings->all[index].text);
    settings->count = 0;
}

/* The word of `text`, parsed afresh because engines adjust the fields they were given. */
static uint64_t word_of_text(const struct option_spec *spec, const char *text)
{
    uint64_t field = 0;
    struct setting parsed = {.spec = spec, .field = &field, .text = (char *)text};
    return text && parse_value(spec, text, &field) ? value_word(&parsed) : 0;
}

/* A sum over the options that are not at their default, so that new options keep old hashes. */
uint64_t settings_hash(const struct settings *settings)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < settings->count; index++) {
        const struct option_spec *spec = settings->all[index].spec;
        uint64_t word = word_of_text(spec, settings->all[index].text);
        if (spec->role != ROLE_TUNING && word != word_of_text(spec, spec->fallback))
            hash += hash_text(word, spec->name);
    }
    return hash;
}

bool settings_refuse(const struct settings *settings, const char *const *names, const char *when,
                     struct fault *fault)
{
    for (; *names; names++) {
        if (settings_origin(settings, *names) == ORIGIN_JOB)
            return fail_input(fault, "%s has no effect %s: remove one of them", *names, when);
    }
    return true;
}

bool settings_refuse_table(const struct settings *settings, const struct option_spec *specs,
                           const char *const *spared, const char *when, struct fault *fault)
{
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        const char *const *name = spared;
        while (name && *name && strcmp(*name, spec->name) != 0)
            name++;
        if (!(name && *name) &&
            !settings_refuse(settings, (const char *const[]){spec->name, NULL}, when, fault))
            return false;
    }
    return true;
}
