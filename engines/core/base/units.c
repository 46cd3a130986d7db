#include "units.h"

#include "numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *suffix;
    long double factor;
};

/* As in fio, where k and kb are 1024 and kib is 1000. */
static const struct unit byte_units[] = {
    {"", 1},         {"b", 1},        {"k", 0x1p10L},  {"kb", 0x1p10L}, {"ki", 1e3L},
    {"kib", 1e3L},   {"m", 0x1p20L},  {"mb", 0x1p20L}, {"mi", 1e6L},    {"mib", 1e6L},
    {"g", 0x1p30L},  {"gb", 0x1p30L}, {"gi", 1e9L},    {"gib", 1e9L},   {"t", 0x1p40L},
    {"tb", 0x1p40L}, {"ti", 1e12L},   {"tib", 1e12L},  {"p", 0x1p50L},  {"pb", 0x1p50L},
    {"pi", 1e15L},   {"pib", 1e15L},  {NULL, 0},
};

static const struct unit time_units[] = {
    {"ns", 1},     {"us", 1e3L}, {"usec", 1e3L}, {"ms", 1e6L},   {"msec", 1e6L},  {"s", 1e9L},
    {"sec", 1e9L}, {"m", 60e9L}, {"min", 60e9L}, {"h", 3600e9L}, {"d", 86400e9L}, {NULL, 0},
};

static const struct unit no_units[] = {{"", 1}, {NULL, 0}};

static bool parse_scaled(const char *text, const struct unit *units, long double *value)
{
    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;
    char *suffix;
    long double number = strtold(text, &suffix);
    if (suffix == text)
        return false;
    suffix += strspn(suffix, " \t");
    for (const struct unit *unit = units; unit->suffix; unit++) {
        if (strcasecmp(suffix, unit->suffix) == 0) {
            *value = number * unit->factor;
            return *value < 0x1p63L;
        }
    }
    return false;
}

bool parse_count(const char *text, uint64_t *count)
{
    long double value;
    /* "1.000" is a thousand to some and one to others. */
    if (strchr(text, '.') || !parse_scaled(text, no_units, &value) || value != floorl(value))
        return false;
    *count = (uint64_t)value;
    return true;
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
    long double value;
    if (parse_scaled(text, no_units, &value))
        return parse_count(text, bytes);
    if (!parse_scaled(text, byte_units, &value))
        return false;
    *bytes = (uint64_t)roundl(value);
    return true;
}

bool parse_time(const char *text, uint64_t *nanoseconds)
{
    long double value;
    /* fio reads a bare number as seconds in some options and microseconds in others. */
    bool bare_zero = parse_scaled(text, no_units, &value) && value == 0;
    if (!bare_zero && !parse_scaled(text, time_units, &value))
        return false;
    *nanoseconds = (uint64_t)roundl(value);
    return true;
}

bool parse_number(const char *text, double *number)
{
    long double value;
    if (!parse_scaled(text, no_units, &value))
        return false;
    *number = (double)value;
    return true;
}

static struct shown show(double value, const char *unit)
{
    struct shown shown;
    int decimals = value >= 99.95 || value == floor(value) ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, value, unit);
    return shown;
}

struct shown show_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    return show(bytes, units[unit]);
}

struct shown show_seconds(double seconds)
{
    if (seconds >= 7200)
        return show(seconds / 3600, "h");
    if (seconds >= 300)
        return show(seconds / 60, "min");
    if (seconds >= 0.9995 || seconds == 0)
        return show(seconds, "s");
    return seconds >= 0.9995e-3 ? show(seconds * 1e3, "ms") : show(seconds * 1e6, "us");
}

struct shown show_count(uint64_t count, const char *noun)
{
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return shown;
}
