/* Quantities as users type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each refuses anything but one whole quantity that fits. Sizes take fio's suffixes. */
bool parse_count(const char *text, uint64_t *count);
bool parse_bytes(const char *text, uint64_t *bytes);
bool parse_time(const char *text, uint64_t *nanoseconds);
bool parse_number(const char *text, double *number);

/* Returned by value, so that `show_bytes(n).text` can be a printf argument. */
struct shown {
    char text[40];
};

struct shown show_bytes(double bytes); /* decimal: "1.72 GB" */
struct shown show_seconds(double seconds);
struct shown show_count(uint64_t count, const char *noun); /* "1 file", "2 files" */
