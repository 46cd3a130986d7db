/* The files under profiles/ and jobs/, built in so that no path has to be found at run time. */
#pragma once

#include <stddef.h>

struct shipped_file {
    const char *group; /* its folder */
    const char *name;  /* without the extension */
    const char *text;
};

/* Both end with a NULL name. */
extern const struct shipped_file shipped_profiles[];
extern const struct shipped_file shipped_jobs[];

const struct shipped_file *shipped_find(const struct shipped_file *files, const char *name);
void shipped_list_names(const struct shipped_file *files, char *list, size_t size);
