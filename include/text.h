/* Bounded string building. */
#pragma once

#include "fault.h"

#include <limits.h>
#include <stddef.h>
#include <time.h>

/* Appends as much as fits. */
void text_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Appends an item to a comma-separated list. */
void text_append_item(char *list, size_t size, const char *item);

/* Appends "<label>-<UTC time>", as part of a file's name. */
void text_append_stamped(char *name, size_t size, const char *label, time_t time);
bool text_ends_with(const char *text, const char *suffix);

bool path_join(char path[PATH_MAX], const char *folder, const char *name, struct fault *fault);
