#include "values.h"
#include "numbers.h"
#include "storage.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define JSON_MOST_BYTES GIB

json_t *json_read(const char *path, struct fault *fault)
{
    size_t bytes;
    json_error_t error;
    struct fault unreadable = {0};
    char *text = storage_read_file(path, JSON_MOST_BYTES, &bytes, &unreadable);
    json_t *json = text ? json_loadb(text, bytes, 0, &error) : NULL;
    if (!text)
        fail_input(fault, "%s", unreadable.message);
    else if (!json)
        fail_input(fault, "%s, line %d: %s", path, error.line, error.text);
    free(text);
    return json;
}

json_t *member_at(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char key[128];
        snprintf(key, sizeof key, "%.*s", (int)(dot - path), path);
        object = json_object_get(object, key);
    }
    return json_object_get(object, path);
}

const char *text_at(const json_t *object, const char *path)
{
    return text_of(member_at(object, path));
}

double number_at(const json_t *object, const char *path)
{
    const json_t *number = member_at(object, path);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

uint64_t count_at(const json_t *object, const char *path)
{
    return (uint64_t)json_integer_value(member_at(object, path));
}

bool flag_at(const json_t *object, const char *path)
{
    const json_t *flag = member_at(object, path);
    return json_is_true(flag);
}

bool same_at(const json_t *one, const json_t *other, const char *path)
{
    const json_t *own = member_at(one, path), *others = member_at(other, path);
    return own == others || json_equal(own, others);
}

bool text_is(const json_t *object, const char *path, const char *text)
{
    return strcmp(text_at(object, path), text) == 0;
}

json_t *json_format(const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return json_text(text);
}

bool array_has(const json_t *array, const json_t *value)
{
    for (size_t index = 0; index < json_array_size(array); index++) {
        if (json_equal(json_array_get(array, index), value))
            return true;
    }
    return false;
}

void append_once(json_t *array, json_t *value)
{
    if (array_has(array, value))
        json_decref(value);
    else
        json_array_append_new(array, value);
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

void write_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf"))
            text += 2; /* not characters in XML */
        else
            fputc(iscntrl((unsigned char)*text) && !strchr("\n\t", *text) ? '?' : *text, out);
    }
}

void print_plain(FILE *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    for (char *at = text; *at; at++) {
        if (iscntrl((unsigned char)*at) && *at != '\n')
            *at = *at == '\t' ? ' ' : '?';
    }
    fputs(text, out);
    free(text);
}
