#include "patterns.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct placeholder {
    uint64_t bound, width;
};

/* Reads {bound} or {bound:width}, and moves past it. */
static struct placeholder take_placeholder(const char **pattern)
{
    char *end;
    struct placeholder placeholder = {.bound = strtoull(*pattern + 1, &end, 10)};
    if (*end == ':')
        placeholder.width = strtoull(end + 1, &end, 10);
    *pattern = end + (*end == '}');
    return placeholder;
}

static bool take_number(struct placeholder placeholder, const char **path)
{
    const char *digits = *path;
    size_t count = strspn(digits, "0123456789"), width = placeholder.width ? placeholder.width : 1;
    *path += count;
    bool padded_so = count == width || (count > width && *digits != '0');
    return padded_so && strtoull(digits, NULL, 10) < placeholder.bound;
}

bool pattern_matches(const char *pattern, const char *path, bool is_folder)
{
    while (*path) {
        if (*pattern == '{' ? !take_number(take_placeholder(&pattern), &path)
                            : *pattern++ != *path++)
            return false;
    }
    return *pattern == (is_folder ? '/' : '\0');
}

bool pattern_covers(const char *wide, const char *narrow)
{
    while (*wide && *wide == *narrow) {
        if (*wide != '{') {
            wide++;
            narrow++;
            continue;
        }
        struct placeholder outer = take_placeholder(&wide), inner = take_placeholder(&narrow);
        if (outer.width != inner.width || outer.bound < inner.bound)
            return false;
    }
    return *wide == *narrow;
}
