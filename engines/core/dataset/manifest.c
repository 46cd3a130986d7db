#include "manifest.h"

#include "host.h"
#include "layout.h"
#include "numbers.h"
#include "patterns.h"
#include "random.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "fio-ai manifest"
#define VERSION 1
#define MOST_BYTES (16 * MIB)

bool manifest_folder(char folder[PATH_MAX], const char *directory, const char *label,
                     const json_t *shape, struct fault *fault)
{
    char *text = json_dumps(shape, JSON_SORT_KEYS | JSON_COMPACT);
    if (!text)
        return fail_memory(fault);
    char name[128];
    snprintf(name, sizeof name, SUITE_FOLDER "/%.64s-%012" PRIx64, label, hash_text(0, text) >> 16);
    free(text);
    if (!path_join(folder, directory, name, fault))
        return false;
    return strlen(folder) + FILE_NAME_ROOM < PATH_MAX ||
           fail_input(fault, "the path %s is too long", directory);
}

bool manifest_load(struct manifest *manifest, const char *path, struct fault *fault)
{
    size_t bytes;
    char *text = storage_read_file(path, MOST_BYTES, &bytes, fault);
    if (!text)
        return false;
    json_error_t error;
    manifest->json = json_loadb(text, bytes, 0, &error);
    free(text);

    const char *format, *seed;
    int version;
    json_t *owns, *written;
    if (!manifest->json || json_unpack_ex(manifest->json, &error, 0, "{s:s, s:i}", "format",
                                          &format, "version", &version))
        return fail_corrupt(fault, "%s is not a manifest: %s", path, error.text);
    if (strcmp(format, FORMAT) != 0 || version != VERSION)
        return fail_input(fault, "%s is \"%s\" version %d; expected \"" FORMAT "\" version %d",
                          path, format, version, VERSION);
    if (json_unpack(manifest->json, "{s:s, s:o, s:o}", "content_seed", &seed, "owns", &owns,
                    "written", &written) ||
        !json_is_array(owns) || !json_is_object(written))
        return fail_corrupt(fault, "%s is damaged: expected content_seed, owns and written", path);
    manifest->content_seed = strtoull(seed, NULL, 16);
    manifest->stored = true;
    return true;
}

static bool refuse_stranger(void *context, const struct storage_entry *entry, struct fault *fault)
{
    const char *folder = context;
    if (strcmp(entry->relative, MANIFEST_NAME ".new") == 0)
        return true;
    return fail_input(fault,
                      "%s holds %s, which no manifest lists. If fio-ai clean was interrupted, run "
                      "it again; otherwise move the folder away",
                      folder, entry->relative);
}

bool manifest_open(struct manifest *manifest, const char *folder, json_t *shape,
                   struct fault *fault)
{
    *manifest = (struct manifest){0};
    snprintf(manifest->folder, sizeof manifest->folder, "%s", folder);
    char path[PATH_MAX];
    if (!path_join(path, folder, MANIFEST_NAME, fault))
        return false;
    if (storage_exists(path))
        return manifest_load(manifest, path, fault) &&
               (!shape || json_equal(shape, json_object_get(manifest->json, "shape")) ||
                fail_corrupt(fault, "%s describes other data than its folder's name says", path));
    if (storage_exists(folder) && !storage_walk(folder, refuse_stranger, manifest->folder, fault))
        return false;

    char seed[17];
    manifest->content_seed = host_nonce();
    snprintf(seed, sizeof seed, "%016" PRIx64, manifest->content_seed);
    manifest->json = json_pack("{s:s, s:i, s:O?, s:s, s:[], s:{}}", "format", FORMAT, "version",
                               VERSION, "shape", shape, "content_seed", seed, "owns", "written");
    return manifest->json || fail_memory(fault);
}

bool manifest_save(struct manifest *manifest, struct fault *fault)
{
    char path[PATH_MAX];
    char *text = json_dumps(manifest->json, JSON_INDENT(2));
    bool saved = (text || fail_memory(fault)) && storage_make_folder(manifest->folder, fault) &&
                 path_join(path, manifest->folder, MANIFEST_NAME, fault) &&
                 storage_write_file(path, text, fault);
    free(text);
    manifest->stored |= saved;
    return saved;
}

void manifest_close(struct manifest *manifest)
{
    json_decref(manifest->json);
    manifest->json = NULL;
}

static const char *owned_pattern(const json_t *owns, size_t index)
{
    const char *pattern = json_string_value(json_array_get(owns, index));
    return pattern ? pattern : "";
}

bool manifest_claim(struct manifest *manifest, const char *pattern, struct fault *fault)
{
    json_t *owns = json_object_get(manifest->json, "owns");
    for (size_t index = json_array_size(owns); index-- > 0;) {
        if (pattern_covers(owned_pattern(owns, index), pattern))
            return true;
        if (pattern_covers(pattern, owned_pattern(owns, index)))
            json_array_remove(owns, index);
    }
    return json_array_append_new(owns, json_string(pattern)) == 0 || fail_memory(fault);
}

bool manifest_owns(const struct manifest *manifest, const char *relative, bool is_folder)
{
    const json_t *owns = json_object_get(manifest->json, "owns");
    for (size_t index = 0; index < json_array_size(owns); index++) {
        if (pattern_matches(owned_pattern(owns, index), relative, is_folder))
            return true;
    }
    return false;
}
