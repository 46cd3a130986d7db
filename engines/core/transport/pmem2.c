/* The `pmem2` transport: transfers copy through a mapping, which on DAX is libpmem2's. */
#include "backends.h"

#ifdef HAVE_PMEM2
#include "host.h"
#include "numbers.h"

#include <fcntl.h>
#include <libpmem2.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* A whole file, at the size it had when it was mapped. */
struct view {
    uint8_t *start;
    size_t bytes;
    struct pmem2_map *map; /* NULL off DAX */
    unsigned users;        /* transfers, and the file while this is its latest view */
};

/* Guards the views too. libpmem2 changes the working directory, and back, whenever it maps DAX. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* A mapping reports errors by SIGBUS, and a signal's handler belongs to the whole process. */
static struct sigaction earlier_handling;
static _Thread_local sigjmp_buf *volatile landing __attribute__((tls_model("initial-exec")));

static void on_bus_error(int number, siginfo_t *details, void *context)
{
    if (landing)
        siglongjmp(*landing, 1);
    if (earlier_handling.sa_flags & SA_SIGINFO) {
        earlier_handling.sa_sigaction(number, details, context);
    } else {
        sigaction(SIGBUS, &earlier_handling, NULL);
        raise(SIGBUS);
    }
}

static void catch_bus_errors(void)
{
    struct sigaction handling = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, &handling, &earlier_handling);
}

/* One long memcpy may run from back to front, and its faults would then get no readahead. */
static void copy_in_order(uint8_t *to, const uint8_t *from, size_t length)
{
    for (size_t at = 0; at < length; at += 4 * KIB)
        memcpy(to + at, from + at, smaller(4 * KIB, length - at));
}

static bool copy_guarded(pmem2_memcpy_fn store, void *to, const void *from, size_t length)
{
    sigset_t bus_error;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus_error, NULL);
    sigjmp_buf here;
    if (sigsetjmp(here, false)) {
        landing = NULL;
        return false;
    }
    landing = &here;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (store)
        store(to, from, length, 0);
    else
        copy_in_order(to, from, length);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    landing = NULL;
    return true;
}

static int64_t size_of(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : -errno;
}

static int64_t explain_bus_error(struct op *op, uint64_t end)
{
    struct statvfs system;
    if (size_of(op->file) < (int64_t)end) {
        op->reason = "it was truncated while it was mapped";
        return -ENODATA;
    }
    bool full = op->kind == OP_WRITE && fstatvfs(op->file, &system) == 0 &&
                system.f_bavail * system.f_frsize < op->length;
    return full ? -ENOSPC : -EIO;
}

/* libpmem2's switch lets tests take any file for DAX. */
static bool is_dax(int file)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED_VALIDATE | MAP_SYNC, file, 0);
    return page == MAP_FAILED ? getenv("PMEM2_FORCE_GRANULARITY") != NULL : munmap(page, 1) == 0;
}

/* Each of these returns 0, -errno, or one of libpmem2's own errors, which lie further below 0. */
static int map_dax(struct view *view, int file, bool writable)
{
    struct pmem2_source *source = NULL;
    struct pmem2_config *config = NULL;
    unsigned protection = PMEM2_PROT_READ | (writable ? PMEM2_PROT_WRITE : 0);
    int error = pmem2_source_from_fd(&source, file) ?: pmem2_config_new(&config)
 ?: pmem2_config_set_required_store_granularity(config, PMEM2_GRANULARITY_PAGE)
 ?: pmem2_config_set_protection(config, protection)
 ?: pmem2_map_new(&view->map, config, source);
    pmem2_config_delete(&config);
    pmem2_source_delete(&source);
    if (error)
        return error;
    view->start = pmem2_map_get_address(view->map);
    view->bytes = pmem2_map_get_size(view->map);
    return 0;
}

/*
 * Off DAX, pmem2_map_new makes two fixed mappings, of which the first fails and frees the range.
 * The second then replaces whatever another thread has mapped there in between.
 */
static int map_pages(struct view *view, int file, bool writable)
{
    int64_t bytes = size_of(file);
    if (bytes <= 0)
        return bytes ? (int)bytes : PMEM2_E_SOURCE_EMPTY;
    view->bytes = (size_t)bytes;
    view->start =
        mmap(NULL, view->bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file, 0);
    return view->start == MAP_FAILED ? -errno : 0;
}

static int map_file(struct view *view, int file)
{
    bool writable = (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR;
    return (is_dax(file) ? map_dax : map_pages)(view, file, writable);
}

/* Under the lock. */
static void leave_view(struct view *view)
{
    if (!view || --view->users)
        return;
    if (view->map)
        pmem2_map_delete(&view->map);
    else
        munmap(view->start, view->bytes);
    free(view);
}

/* Under the lock. Gives the file a view up to `end` if it is that long; errors as map_file's. */
static int widen_view(struct view **current, int file, uint64_t end)
{
    if (*current && (*current)->bytes >= end)
        return 0;
    struct view *view = calloc(1, sizeof *view);
    int error = view ? map_file(view, file) : -ENOMEM;
    if (error) {
        free(view);
        return error;
    }
    leave_view(*current);
    view->users = 1;
    *current = view;
    return view->bytes >= end ? 0 : PMEM2_E_MAP_RANGE;
}

static bool copy_through(const struct view *view, struct op *op, uint64_t offset, uint64_t end)
{
    static const uint8_t routes[] = {[PMEM2_GRANULARITY_BYTE] = ROUTE_PMEM_BYTE,
                                     [PMEM2_GRANULARITY_CACHE_LINE] = ROUTE_PMEM_CACHE_LINE,
                                     [PMEM2_GRANULARITY_PAGE] = ROUTE_PMEM_PAGE};
    op->notes.route =
        view->map ? routes[pmem2_map_get_store_granularity(view->map)] : ROUTE_PMEM_PAGE;
    bool paged = op->notes.route == ROUTE_PMEM_PAGE, copied;
    uint64_t start = align_down(offset, (uint64_t)sysconf(_SC_PAGESIZE));
    uint8_t *mapping = view->start, *buffer = op->buffer + op->moved;
    if (op->kind == OP_READ) {
        copied = copy_guarded(NULL, buffer, mapping + offset, end - offset);
    } else {
        madvise(mapping + start, end - start, MADV_POPULATE_WRITE);
        /* Pages are left to the sync, since libpmem2 aborts the process if its msync fails. */
        copied = copy_guarded(paged ? NULL : pmem2_get_memcpy_fn(view->map), mapping + offset,
                              buffer, end - offset);
    }
    /* Mapped pages would count as resident, and no other reader could evict them. */
    if (paged)
        madvise(mapping + start, end - start, MADV_DONTNEED);
    return copied;
}

static int64_t copy_range(struct view **current, struct op *op, uint64_t offset, uint64_t end)
{
    pthread_mutex_lock(&library_lock);
    int error = widen_view(current, op->file, end);
    struct view *view = *current;
    if (!error)
        view->users++;
    pthread_mutex_unlock(&library_lock);
    if (error == PMEM2_E_MAP_RANGE || error == PMEM2_E_SOURCE_EMPTY)
        return explain_bus_error(op, end);
    if (error == -ENODEV)
        op->reason = "its file system cannot map files, which ai_io=pmem2 needs";
    if (error)
        return error > PMEM2_E_UNKNOWN ? error : -EINVAL;

    bool copied = copy_through(view, op, offset, end);
    pthread_mutex_lock(&library_lock);
    leave_view(view);
    pthread_mutex_unlock(&library_lock);
    return copied ? (int64_t)(end - offset) : explain_bus_error(op, end);
}

/* Neither way can shrink a file that another writer has just extended further. */
static bool extend(int file, uint64_t offset, uint64_t end)
{
    return fallocate(file, 0, (off_t)offset, (off_t)(end - offset)) == 0 ||
           (errno == EOPNOTSUPP && pwrite(file, "", 1, (off_t)end - 1) == 1);
}

static int64_t transfer(struct view **views, struct op *op)
{
    if (op->file >= DESCRIPTORS_MOST)
        return -EMFILE;
    uint64_t offset = op->offset + op->moved, end = op->offset + op->length;
    int64_t size = size_of(op->file);
    if (size < 0)
        return size;
    if (op->kind == OP_READ)
        end = smaller(end, (uint64_t)size);
    if (offset >= end)
        return 0;
    if (end > (uint64_t)size && !extend(op->file, offset, end))
        return -errno;
    return copy_range(&views[op->file], op, offset, end);
}

static void execute(void *context, struct op *op, unsigned worker)
{
    (void)worker;
    struct view **views = context; /* by descriptor */
    if (!op->started)
        op->started = host_now();
    if (op_is_transfer(op)) {
        op->result = transfer(views, op);
        op->finished = host_now();
        return;
    }
    if ((op->kind == OP_CLOSE || op->kind == OP_EVICT) && (unsigned)op->file < DESCRIPTORS_MOST) {
        pthread_mutex_lock(&library_lock);
        leave_view(views[op->file]);
        views[op->file] = NULL;
        pthread_mutex_unlock(&library_lock);
    }
    posix_execute(op);
    /* As PyTorch does before it maps a file. It doubles the readahead. */
    if (op->kind == OP_OPEN && op->result >= 0 && !(op->flags & (OPEN_WRITE | OPEN_RANDOM)))
        posix_fadvise((int)op->result, 0, 0, POSIX_FADV_SEQUENTIAL);
}

bool mapped_available(struct fault *fault)
{
    (void)fault;
    return true;
}

struct transport *mapped_create(const struct transport_config *config, struct fault *fault)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_bus_errors);
    struct view **views = calloc(DESCRIPTORS_MOST, sizeof *views);
    if (views)
        return threads_create_with(config, (struct executor){execute, free, views}, fault);
    fail_memory(fault);
    return NULL;
}
#else
bool mapped_available(struct fault *fault)
{
    return fail_input(fault, "ai_io=pmem2: this build has no libpmem2. Install libpmem2-dev or "
                             "libpmem2-devel, then run make clean all");
}

struct transport *mapped_create(const struct transport_config *config, struct fault *fault)
{
    (void)config;
    mapped_available(fault);
    return NULL;
}
#endif
