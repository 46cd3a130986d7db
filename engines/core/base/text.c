#include "text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void text_append_item(char *list, size_t size, const char *item)
{
    text_append(list, size, "%s%s", *list ? ", " : "", item);
}

void text_append_stamped(char *name, size_t size, const char *label, time_t time)
{
    char plain[48], stamp[32];
    struct tm utc;
    snprintf(plain, sizeof plain, "%s", label);
    for (char *at = plain; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&time, &utc));
    text_append(name, size, "%s-%s", plain, stamp);
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool path_join(char path[PATH_MAX], const char *folder, const char *name, struct fault *fault)
{
    const char *separator = text_ends_with(folder, "/") ? "" : "/";
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, separator, name) >= PATH_MAX)
        return fail_input(fault, "a path under %s would be longer than %d bytes", folder, PATH_MAX);
    return true;
}
