/* What a reader needs to know about the machine and its storage. What cannot be learnt is null. */
#include "analysis.h"

#include "../job/job_file.h"
#include "../values.h"
#include "bucket.h"
#include "host.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <glob.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

enum { DEVICE_LAYERS_MOST = 8 };

/* What follows `key` on the first line of a file that starts with it, without punctuation. */
static json_t *value_in(const char *folder, const char *name, const char *key)
{
    char path[2 * PATH_MAX], line[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    json_t *value = NULL;
    while (file && !value && fgets(line, sizeof line, file)) {
        if (!starts_with(line, key))
            continue;
        char *text = line + strlen(key);
        text += strspn(text, " \t:=\"");
        text[strcspn(text, "\"")] = '\0';
        value = json_text(trim(text));
    }
    if (file)
        fclose(file);
    return value ? value : json_null();
}

static json_t *public_options(char *options)
{
    char shown[4096] = "";
    for (char *value; (value = strsep(&options, ","));) {
        const char *name = strsep(&value, "=");
        bool hidden = is_secret_option(name) || strstr(name, "cred") || strstr(name, "auth") ||
                      !strcmp(name, "user") || !strcmp(name, "username");
        text_append(shown, sizeof shown, "%s%s%s%s", *shown ? "," : "", name, value ? "=" : "",
                    !value   ? ""
                    : hidden ? "(hidden)"
                             : value);
    }
    return json_text(shown);
}

/* Some file systems put an account or a signed query in what they mount. */
static void public_source(char shown[PATH_MAX], const char *source)
{
    const char *account_end = strrchr(source, '@');
    snprintf(shown, PATH_MAX, "%s", account_end ? account_end + 1 : source);
    shown[strcspn(shown, "?")] = '\0';
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return starts_with(path, folder) && (length == 1 || !path[length] || path[length] == '/');
}

/* Later mounts hide earlier ones. `device` becomes the block device behind it, if there is one. */
static void describe_mount(json_t *storage, const char *path, dev_t *device)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent mount;
    struct stat status;
    char strings[4 * PATH_MAX], source[PATH_MAX] = "";
    size_t longest = 0;
    while (mounts && getmntent_r(mounts, &mount, strings, sizeof strings)) {
        if (!is_within(path, mount.mnt_dir) || strlen(mount.mnt_dir) < longest)
            continue;
        longest = strlen(mount.mnt_dir);
        public_source(source, mount.mnt_fsname);
        report_text(storage, "file_system", mount.mnt_type);
        report_text(storage, "source", source);
        json_object_set_new(storage, "mount_options", public_options(mount.mnt_opts));
    }
    if (mounts)
        endmntent(mounts);
    if (starts_with(source, "/dev/") && stat(source, &status) == 0 && S_ISBLK(status.st_mode))
        *device = status.st_rdev;
}

/* Down through partitions, RAID and device mapper. */
static void add_drive_models(json_t *models, const char *device, unsigned layer)
{
    char pattern[2 * PATH_MAX];
    glob_t below;
    json_t *model = value_in(device, "device/model", "");
    if (json_is_null(model))
        model = value_in(device, "../device/model", "");
    if (json_is_string(model))
        json_array_append_new(models, model);
    snprintf(pattern, sizeof pattern, "%s/slaves/*", device);
    if (layer == DEVICE_LAYERS_MOST || glob(pattern, 0, NULL, &below) != 0)
        return;
    for (size_t index = 0; index < below.gl_pathc; index++)
        add_drive_models(models, below.gl_pathv[index], layer + 1);
    globfree(&below);
}

static json_t *readahead_bytes(dev_t file_system, const char *device)
{
    char backing[64];
    snprintf(backing, sizeof backing, "/sys/class/bdi/%u:%u", major(file_system),
             minor(file_system));
    json_t *kib = value_in(backing, "read_ahead_kb", "");
    if (json_is_null(kib))
        kib = value_in(device, "queue/read_ahead_kb", "");
    if (json_is_null(kib))
        kib = value_in(device, "../queue/read_ahead_kb", "");
    json_t *bytes = json_is_null(kib) ? kib : json_integer(1024 * strtoll(text_of(kib), NULL, 10));
    json_decref(kib);
    return bytes;
}

static json_t *describe_storage(const char *directory)
{
    char path[PATH_MAX], device_path[64];
    struct stat status;
    struct statvfs space;
    json_t *storage = json_pack("{s:o}", "directory", json_text(directory));
    if (storage_is_url(directory))
        report_text(storage, "endpoint", bucket_endpoint());
    if (storage_is_url(directory) || !realpath(directory, path) || stat(path, &status) != 0)
        return storage;
    dev_t device = status.st_dev;
    describe_mount(storage, path, &device);
    if (statvfs(path, &space) == 0 && space.f_blocks) {
        report_count(storage, "size_bytes", multiply_capped(space.f_blocks, space.f_frsize));
        report_number(storage, "fill_percent",
                      100 * (1 - (double)space.f_bfree / (double)space.f_blocks));
    }
    snprintf(device_path, sizeof device_path, "/sys/dev/block/%u:%u", major(device), minor(device));
    json_object_set_new(storage, "drive_models", json_array());
    add_drive_models(member_at(storage, "drive_models"), device_path, 0);
    json_object_set_new(storage, "readahead_bytes", readahead_bytes(status.st_dev, device_path));
    return storage;
}

json_t *system_describe(const json_t *job)
{
    struct utsname kernel;
    uname(&kernel);
    json_t *section, *system = json_object(), *seen = json_object(), *storage = json_array();
    report_text(system, "host", kernel.nodename);
    json_object_set_new(system, "kernel",
                        json_format("%s %s %s", kernel.sysname, kernel.release, kernel.machine));
    json_object_set_new(system, "distribution", value_in("/etc", "os-release", "PRETTY_NAME"));
    json_object_set_new(system, "cpu", value_in("/proc", "cpuinfo", "model name"));
    report_count(system, "cores", host_cores());
    report_count(system, "memory_bytes", host_memory_bytes());
    size_t index;
    json_array_foreach (job_sections(job), index, section) {
        char directory[PATH_MAX];
        const char *place = member_at(section, "ai_dataset")        ? text_at(section, "ai_dataset")
                            : member_at(section, "ai_url")          ? text_at(section, "ai_url")
                            : section_directory(section, directory) ? directory
                                                                    : ".";
        if (!json_object_get(seen, place))
            json_array_append_new(storage, describe_storage(place));
        section_set(seen, place, NULL);
    }
    json_object_set_new(system, "storage", storage);
    json_decref(seen);
    return system;
}

bool system_add_description(json_t *system, const char *path, struct fault *fault)
{
    char *text = path ? read_typed_file(path, fault) : NULL;
    json_t *description = text ? json_string(trim(text)) : NULL;
    if (text && !description)
        fail_input(fault, "%s is not UTF-8 text: save it as UTF-8", path);
    if (description)
        json_object_set_new(system, "description", description);
    free(text);
    return !fault->kind;
}
