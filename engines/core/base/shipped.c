#include "shipped.h"

#include "text.h"

#include <string.h>

const struct shipped_file *shipped_find(const struct shipped_file *files, const char *name)
{
    for (; files->name; files++) {
        if (strcmp(files->name, name) == 0)
            return files;
    }
    return NULL;
}

void shipped_list_names(const struct shipped_file *files, char *list, size_t size)
{
    *list = '\0';
    for (; files->name; files++)
        text_append_item(list, size, files->name);
}
