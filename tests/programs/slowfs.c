/*
 * slowfs BACKING MOUNT CONTROL LOG [cached]: a FUSE mirror of a folder that delays, fails and logs
 * operations. CONTROL is a file shared with tests/support/slowfs.py, which can change it any time.
 */
#define FUSE_USE_VERSION 312
#include "host.h"
#include "numbers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum kind { OPEN, READ, WRITE, CLOSE, SYNC, RENAME, UNLINK, MKDIR, RMDIR, TRUNCATE, KINDS };
static const char *const kind_names[] = {"open",   "read",   "write", "close", "sync",
                                         "rename", "unlink", "mkdir", "rmdir", "truncate"};

static struct control {
    _Atomic uint64_t count, fail_at, fail_with; /* fail_with 0 halves a transfer */
    _Atomic uint64_t bytes_per_second, free_at, hides_size;
    _Atomic uint64_t delays[KINDS];
} * control;
static int backing, log_file;
static bool cached;

struct call {
    enum kind kind;
    const char *path;
    off_t offset;
    size_t length;
    uint64_t started;
    int error;
};

static const char *inside(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static struct call begin(enum kind kind, const char *path, off_t offset, size_t length)
{
    struct call call = {kind, path, offset, length, host_now(), 0};
    if (++control->count == control->fail_at) {
        call.error = (int)control->fail_with;
        call.length = call.error ? length : (length + 1) / 2;
    }
    return call;
}

static uint64_t when_transferred(uint64_t now, int64_t bytes)
{
    uint64_t rate = control->bytes_per_second, free_at = control->free_at, end;
    if (!rate || bytes <= 0)
        return now;
    do
        end = larger(free_at, now) + (uint64_t)bytes * SECOND / rate;
    while (!atomic_compare_exchange_weak(&control->free_at, &free_at, end));
    return end;
}

static int end(const struct call *call, int64_t result)
{
    result = call->error ? -call->error : result < 0 ? -errno : result;
    uint64_t due =
        when_transferred(call->started, call->length ? result : 0) + control->delays[call->kind];
    if (due > call->started)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){(time_t)(due / SECOND), (long)(due % SECOND)}, NULL);
    dprintf(log_file, "%s %" PRIu64 " %" PRIu64 " %jd %" PRId64 " %s\n", kind_names[call->kind],
            call->started, host_now(), (intmax_t)call->offset, result, call->path);
    return (int)result;
}

#define MIRROR(kind, path, offset, length, action)                                                 \
    struct call call = begin(kind, path, offset, length);                                          \
    return end(&call, call.error ? -1 : (action))

static int open_backing(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int handle = openat(backing, inside(path), file->flags & ~O_DIRECT, mode);
    file->fh = (uint64_t)handle;
    file->direct_io = !cached;
    file->keep_cache = cached;
    return handle < 0 ? -1 : 0;
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    MIRROR(OPEN, path, 0, 0, open_backing(path, mode, file));
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_read(const char *path, char *bytes, size_t length, off_t offset,
                   struct fuse_file_info *file)
{
    MIRROR(READ, path, offset, length, pread((int)file->fh, bytes, call.length, offset));
}

static int on_write(const char *path, const char *bytes, size_t length, off_t offset,
                    struct fuse_file_info *file)
{
    MIRROR(WRITE, path, offset, length, pwrite((int)file->fh, bytes, call.length, offset));
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    (void)file;
    MIRROR(CLOSE, path, 0, 0, 0);
}

static int on_sync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)data_only;
    (void)file;
    MIRROR(SYNC, path, 0, 0, 0);
}

static int on_rename(const char *path, const char *target, unsigned flags)
{
    MIRROR(RENAME, path, 0, 0, renameat2(backing, inside(path), backing, inside(target), flags));
}

static int on_unlink(const char *path)
{
    MIRROR(UNLINK, path, 0, 0, unlinkat(backing, inside(path), 0));
}

static int on_mkdir(const char *path, mode_t mode)
{
    MIRROR(MKDIR, path, 0, 0, mkdirat(backing, inside(path), mode));
}

static int on_rmdir(const char *path)
{
    MIRROR(RMDIR, path, 0, 0, unlinkat(backing, inside(path), AT_REMOVEDIR));
}

static int on_truncate(const char *path, off_t length, struct fuse_file_info *file)
{
    if (!file)
        return -EOPNOTSUPP;
    MIRROR(TRUNCATE, path, length, 0, ftruncate((int)file->fh, length));
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return close((int)file->fh);
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    return fstatat(backing, inside(path), status, 0) ? -errno : 0;
}

static int on_statfs(const char *path, struct statvfs *status)
{
    (void)path;
    int result = fstatvfs(backing, status) ? -errno : 0;
    if (control->hides_size)
        status->f_blocks = 0;
    return result;
}

static int on_readdir(const char *path, void *list, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset;
    (void)file;
    (void)flags;
    DIR *folder = fdopendir(openat(backing, inside(path), O_RDONLY | O_DIRECTORY));
    if (!folder)
        return -errno;
    for (struct dirent *entry; (entry = readdir(folder));)
        add(list, entry->d_name, NULL, 0, 0);
    return closedir(folder);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    connection->max_background = connection->congestion_threshold = 1024;
    config->entry_timeout = config->attr_timeout = 60;
    config->use_ino = 1;
    /* Releases arrive late, and until then FUSE would turn an unlink into a rename. */
    config->hard_remove = 1;
    return NULL;
}

int main(int count, char **arguments)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .readdir = on_readdir,
        .statfs = on_statfs,
        .create = on_create,
        .open = on_open,
        .read = on_read,
        .write = on_write,
        .flush = on_flush,
        .release = on_release,
        .fsync = on_sync,
        .fsyncdir = on_sync,
        .rename = on_rename,
        .unlink = on_unlink,
        .mkdir = on_mkdir,
        .rmdir = on_rmdir,
        .truncate = on_truncate,
    };
    if (count < 5)
        return 2;
    cached = count > 5;
    backing = open(arguments[1], O_RDONLY | O_DIRECTORY);
    log_file = open(arguments[4], O_WRONLY | O_CREAT | O_APPEND, 0666);
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED,
                   open(arguments[3], O_RDWR), 0);
    if (backing < 0 || log_file < 0 || control == MAP_FAILED)
        return 1;
    prctl(PR_SET_TIMERSLACK, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    char *options[] = {arguments[0], "-f", "-o", "max_threads=256", arguments[2]};
    return fuse_main(COUNT_OF(options), options, &operations, NULL);
}
