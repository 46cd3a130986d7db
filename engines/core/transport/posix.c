/* Each operation as a blocking system call. */
#include "backends.h"

#include "host.h"
#include "numbers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int posix_open_flags(unsigned flags)
{
    return O_CLOEXEC | (flags & OPEN_WRITE ? O_RDWR | O_NOFOLLOW : O_RDONLY) |
           (flags & OPEN_CREATE ? O_CREAT : 0) | (flags & OPEN_NEW ? O_CREAT | O_EXCL : 0) |
           (flags & OPEN_DIRECT ? O_DIRECT : 0) | (flags & OPEN_FOLDER ? O_DIRECTORY : 0);
}

void posix_after_open(const struct op *op, int file)
{
    if (op->flags & OPEN_RANDOM)
        posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
}

/* To a user who may not write the file, mincore calls every page cached, even far past its end. */
static bool tells_of_cache(int file)
{
    const off_t beyond_any_end = (off_t)1 << 50;
    unsigned char resident;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, beyond_any_end);
    if (page == MAP_FAILED)
        return false;
    bool tells = mincore(page, 1, &resident) == 0 && !(resident & 1);
    munmap(page, 1);
    return tells;
}

/* Estimates the cached bytes of a range from a few windows spread over it. */
static int64_t probe_cache(const struct op *op)
{
    enum { WINDOWS = 16, WINDOW_PAGES = 32 };
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t start = align_down(op->offset, page);
    struct stat status;
    if (fstat(op->file, &status) != 0 || (uint64_t)status.st_size <= op->offset)
        return -ENODATA;
    uint64_t end = smaller(op->offset + op->length, (uint64_t)status.st_size);
    uint64_t pages = divide_up(end - start, page);
    uint8_t *map = mmap(NULL, pages * page, PROT_NONE, MAP_SHARED, op->file, (off_t)start);
    if (map == MAP_FAILED)
        return -ENODATA;

    uint64_t stride = larger(WINDOW_PAGES, divide_up(pages, WINDOWS)), seen = 0, cached = 0;
    unsigned char resident[WINDOW_PAGES];
    for (uint64_t first = 0; first < pages; first += stride) {
        uint64_t count = smaller(WINDOW_PAGES, pages - first);
        if (mincore(map + first * page, count * page, resident) != 0)
            break;
        for (uint64_t index = 0; index < count; index++)
            cached += resident[index] & 1;
        seen += count;
    }
    munmap(map, pages * page);
    bool truthful = seen && (cached < seen || tells_of_cache(op->file));
    return truthful ? (int64_t)(op->length * cached / seen) : -ENODATA;
}

static int64_t or_errno(int64_t returned)
{
    return returned < 0 ? -errno : returned;
}

static int64_t open_file(const struct op *op)
{
    int file = open(op->path, posix_open_flags(op->flags), POSIX_FILE_MODE);
    if (file >= 0)
        posix_after_open(op, file);
    return or_errno(file);
}

static int64_t call(const struct op *op)
{
    off_t offset = (off_t)(op->offset + op->moved), length = (off_t)(op->length - op->moved);
    switch (op->kind) {
    case OP_READ:
        return or_errno(pread(op->file, op->buffer + op->moved, (size_t)length, offset));
    case OP_WRITE:
        return or_errno(pwrite(op->file, op->buffer + op->moved, (size_t)length, offset));
    case OP_OPEN:
        return open_file(op);
    case OP_CLOSE:
        return or_errno(close(op->file));
    case OP_SYNC:
        return or_errno(fsync(op->file));
    case OP_RENAME:
        return or_errno(rename(op->path, op->target));
    case OP_UNLINK:
        return or_errno(unlink(op->path));
    case OP_MKDIR:
        return or_errno(mkdir(op->path, POSIX_FOLDER_MODE));
    case OP_RMDIR:
        return or_errno(rmdir(op->path));
    case OP_ALLOCATE:
        return or_errno(fallocate(op->file, 0, offset, length));
    case OP_TRUNCATE:
        return or_errno(ftruncate(op->file, length));
    case OP_EVICT:
        return -posix_fadvise(op->file, offset, length, POSIX_FADV_DONTNEED);
    case OP_PROBE:
        return probe_cache(op);
    case OP_KINDS:
        break;
    }
    return -EINVAL;
}

void posix_execute(struct op *op)
{
    if (!op->started)
        op->started = host_now();
    op->result = call(op);
    op->finished = host_now();
}

struct timespec time_until(uint64_t deadline)
{
    uint64_t now = host_now(), left = deadline > now ? deadline - now : 0;
    return (struct timespec){(time_t)(left / SECOND), (long)(left % SECOND)};
}
