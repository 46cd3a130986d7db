#include "storage.h"

#include "bucket.h"
#include "numbers.h"
#include "text.h"
#include "units.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ZFS_MAGIC 0x2fc12fc1
#define GPFS_MAGIC 0x47504653

bool storage_is_url(const char *path)
{
    return strncmp(path, BUCKET_SCHEME, strlen(BUCKET_SCHEME)) == 0;
}

bool storage_inspect(const char *path, struct storage_facts *facts, struct fault *fault)
{
    if (storage_is_url(path)) {
        *facts = (struct storage_facts){
            .block_bytes = 1, .free_bytes = UINT64_MAX, .free_inodes = UINT64_MAX};
        return bucket_probe(path, fault);
    }
    struct statfs system;
    if (statfs(path, &system) != 0)
        return fail_errno(fault, "inspect", path);
    unsigned type = (unsigned)system.f_type;
    uint64_t unit = (uint64_t)(system.f_frsize ? system.f_frsize : system.f_bsize);
    *facts = (struct storage_facts){
        .local = type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
                 type == TMPFS_MAGIC || type == F2FS_SUPER_MAGIC,
        .hides_cache = type == ZFS_MAGIC || type == GPFS_MAGIC,
        .in_memory = type == TMPFS_MAGIC || type == RAMFS_MAGIC,
        .block_bytes = smaller(larger(unit, 1), 4 * KIB),
        .free_bytes = system.f_blocks ? multiply_capped(system.f_bavail, unit) : UINT64_MAX,
        .free_inodes = system.f_files ? system.f_ffree : UINT64_MAX,
    };
    return true;
}

bool storage_check_room(const char *folder, uint64_t bytes, uint64_t files, struct fault *fault)
{
    struct storage_facts facts;
    if (!storage_inspect(folder, &facts, fault))
        return false;
    double needed = (double)bytes + (double)files * (double)facts.block_bytes / 2;
    if (needed > (double)facts.free_bytes)
        return fail_io(fault, ENOSPC, "%s has %s free, and the job needs %s; ai_size can scale it",
                       folder, show_bytes((double)facts.free_bytes).text, show_bytes(needed).text);
    if (files > facts.free_inodes)
        return fail_io(fault, ENOSPC, "%s has %" PRIu64 " free inodes, and the job needs %" PRIu64,
                       folder, facts.free_inodes, files);
    return true;
}

bool storage_direct_alignment(const char *file, uint64_t *alignment, struct fault *fault)
{
    if (storage_is_url(file)) {
        *alignment = 1;
        return true;
    }
    int handle = open(file, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (handle < 0 && errno == EINVAL)
        return fail_input(fault, "direct=1: the file system of %s takes no direct I/O", file);
    if (handle < 0)
        return fail_errno(fault, "open", file);
    *alignment = 4 * KIB;
#ifdef STATX_DIOALIGN
    struct statx status;
    if (statx(handle, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
        (status.stx_mask & STATX_DIOALIGN) && status.stx_dio_offset_align)
        *alignment = status.stx_dio_offset_align;
#endif
    close(handle);
    return true;
}

bool storage_exists(const char *path)
{
    return storage_is_url(path) ? bucket_exists(path) : access(path, F_OK) == 0;
}

bool storage_make_folder(const char *path, struct fault *fault)
{
    if (storage_is_url(path) || mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return fail_errno(fault, "make the folder", path);
    char *parent = strndup(path, (size_t)(slash - path));
    bool made = parent ? storage_make_folder(parent, fault) : fail_memory(fault);
    free(parent);
    return made && (mkdir(path, 0777) == 0 || errno == EEXIST ||
                    fail_errno(fault, "make the folder", path));
}

static bool sync_path(const char *path, int (*sync_call)(int), struct fault *fault)
{
    int handle = open(path, O_RDONLY | O_CLOEXEC);
    if (handle < 0)
        return fail_errno(fault, "open", path);
    bool synced = sync_call(handle) == 0 || fail_errno(fault, "sync", path);
    close(handle);
    return synced;
}

bool storage_flush(const char *path, struct fault *fault)
{
    return storage_is_url(path) || sync_path(path, syncfs, fault);
}

static bool refuse_size(const char *path, size_t most_bytes, struct fault *fault)
{
    return fail_input(fault, "%s is larger than the limit of %zu bytes", path, most_bytes);
}

/* A pipe has no size until it has been read. */
static char *read_all(FILE *file, const char *path, size_t most_bytes, size_t *bytes,
                      struct fault *fault)
{
    char *text = NULL;
    *bytes = 0;
    for (size_t room = 4 * KIB;; room *= 4) {
        room = smaller(room, most_bytes + 1);
        char *grown = realloc(text, room + 1);
        if (!grown) {
            fail_memory(fault);
            break;
        }
        text = grown;
        *bytes += fread(text + *bytes, 1, room - *bytes, file);
        text[*bytes] = '\0';
        if (ferror(file)) {
            fail_errno(fault, "read", path);
            break;
        }
        if (*bytes > most_bytes) {
            refuse_size(path, most_bytes, fault);
            break;
        }
        if (*bytes < room)
            return text;
    }
    free(text);
    return NULL;
}

char *storage_read_file(const char *path, size_t most_bytes, size_t *bytes, struct fault *fault)
{
    if (storage_is_url(path))
        return bucket_read(path, most_bytes, bytes, fault);
    FILE *file = fopen(path, "re");
    if (!file) {
        fail_errno(fault, "open", path);
        return NULL;
    }
    struct stat status;
    bool fits = fstat(fileno(file), &status) != 0 || (uint64_t)status.st_size <= most_bytes ||
                refuse_size(path, most_bytes, fault);
    char *text = fits ? read_all(file, path, most_bytes, bytes, fault) : NULL;
    fclose(file);
    return text;
}

bool storage_file_bytes(const char *path, uint64_t *bytes, struct fault *fault)
{
    if (storage_is_url(path))
        return bucket_size(path, bytes, fault);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(fault, "inspect", path);
    *bytes = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) || fail_input(fault, "%s is not a regular file", path);
}

static bool read_file_range(const char *path, uint64_t offset, void *buffer, size_t *length,
                            struct fault *fault)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(fault, "open", path);
    bool placed = fseeko(file, (off_t)offset, SEEK_SET) == 0;
    *length = placed ? fread(buffer, 1, *length, file) : 0;
    bool done = (placed && !ferror(file)) || fail_errno(fault, "read", path);
    fclose(file);
    return done;
}

bool storage_read_range(const char *path, uint64_t offset, void *buffer, size_t length,
                        struct fault *fault)
{
    size_t got = length;
    if (!(storage_is_url(path) ? bucket_read_range : read_file_range)(path, offset, buffer, &got,
                                                                      fault))
        return false;
    return got == length ||
           fail_io(fault, ENODATA,
                   "%s is short: it has nothing at offset %" PRIu64 ", expected %" PRIu64 " bytes",
                   path, offset + got, offset + length);
}

static bool write_durably(const char *path, const char *text, struct fault *fault)
{
    int handle = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (handle < 0)
        return fail_errno(fault, "create", path);
    bool written = (dprintf(handle, "%s\n", text) >= 0 && fsync(handle) == 0) ||
                   fail_errno(fault, "write", path);
    if (close(handle) != 0)
        written = fail_errno(fault, "close", path);
    if (!written)
        unlink(path);
    return written;
}

bool storage_write_file(const char *path, const char *text, struct fault *fault)
{
    if (storage_is_url(path))
        return bucket_write(path, text, fault);
    char other[PATH_MAX];
    if (snprintf(other, sizeof other, "%s.new", path) >= PATH_MAX)
        return fail_input(fault, "the path %s is too long", path);
    if (!write_durably(other, text, fault))
        return false;
    if (rename(other, path) != 0)
        return fail_errno(fault, "rename", other);
    char *slash = strrchr(other, '/');
    if (slash)
        slash[1] = '\0';
    return sync_path(slash ? other : ".", fsync, fault);
}

static int by_name(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

static bool check_entry(const FTSENT *entry, struct fault *fault)
{
    switch (entry->fts_info) {
    case FTS_DC:
        return fail_input(fault, "%s links back to a folder above it", entry->fts_path);
    case FTS_SLNONE:
        return fail_io(fault, ENOENT, "%s is a link to nothing", entry->fts_path);
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        errno = entry->fts_errno;
        return fail_errno(fault, "list", entry->fts_path);
    default:
        return true;
    }
}

bool storage_walk(const char *root,
                  bool (*visit)(void *context, const struct storage_entry *entry, struct fault *),
                  void *context, struct fault *fault)
{
    if (storage_is_url(root))
        return bucket_walk(root, visit, context, fault);
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL, by_name);
    if (!tree)
        return fail_errno(fault, "list", root);
    bool going = true;
    dev_t device = 0;
    for (FTSENT *found; going && (errno = 0, found = fts_read(tree));) {
        going = check_entry(found, fault);
        if (going && found->fts_level == FTS_ROOTLEVEL)
            device = found->fts_statp->st_dev;
        if (!going || found->fts_info != FTS_F)
            continue;
        const char *below = found->fts_path + smaller(strlen(root), found->fts_pathlen);
        struct storage_entry entry = {
            .path = found->fts_path,
            .relative = below + strspn(below, "/"),
            .bytes = (uint64_t)found->fts_statp->st_size,
            .foreign = found->fts_statp->st_dev != device,
        };
        going = visit(context, &entry, fault);
    }
    if (going && errno)
        going = fail_errno(fault, "list", root);
    fts_close(tree);
    return going;
}
