#include "layout.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

enum { FILE_DIGITS = 9 };

/* A path is made for every sample read, and printf would be a tenth of the work. */
static char *put_number(char *at, uint64_t number, unsigned width)
{
    for (unsigned digit = width; digit-- > 0; number /= 10)
        at[digit] = (char)('0' + number % 10);
    return at + width;
}

static unsigned digits_of(uint64_t number)
{
    unsigned digits = 1;
    while (number /= 10)
        digits++;
    return digits;
}

uint64_t file_names_folders(const struct file_names *names)
{
    uint64_t folders = 1;
    for (unsigned level = 0; level < names->depth; level++)
        folders = multiply_capped(folders, names->fanout);
    return folders;
}

void file_names_path(const struct file_names *names, const char *root, uint64_t file, char *path)
{
    char *at = stpcpy(stpcpy(path, root), "/");
    if (names->folder)
        at = stpcpy(stpcpy(at, names->folder), "/");
    uint64_t rest = file;
    for (unsigned level = 0; level < names->depth; level++, rest /= names->fanout)
        at = stpcpy(put_number(at, rest % names->fanout, digits_of(names->fanout - 1)), "/");
    at = stpcpy(at, names->stem);
    if (!names->unnumbered)
        at = put_number(at, file, (unsigned)larger(FILE_DIGITS, digits_of(file)));
    stpcpy(at, names->suffix);
}

bool file_names_make_folder(const struct file_names *names, const char *root, uint64_t file,
                            struct fault *fault)
{
    char path[PATH_MAX];
    file_names_path(names, root, file, path);
    *strrchr(path, '/') = '\0';
    return storage_make_folder(path, fault);
}

void file_names_pattern(const struct file_names *names, uint64_t files, char *pattern, size_t size)
{
    *pattern = '\0';
    if (names->folder)
        text_append(pattern, size, "%s/", names->folder);
    for (unsigned level = 0; level < names->depth; level++)
        text_append(pattern, size, "{%u:%u}/", names->fanout, digits_of(names->fanout - 1));
    text_append(pattern, size, "%s", names->stem);
    if (!names->unnumbered)
        text_append(pattern, size, "{%" PRIu64 ":%d}", files, FILE_DIGITS);
    text_append(pattern, size, "%s", names->suffix);
}
