/* The name patterns of a manifest's `owns`. */
#pragma once

#include <stdbool.h>

/* With `is_folder`, whether the path is a folder on the way to a match. */
bool pattern_matches(const char *pattern, const char *path, bool is_folder);

/* Whether everything that `narrow` matches is matched by `wide`. */
bool pattern_covers(const char *wide, const char *narrow);
