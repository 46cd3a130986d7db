/* Holding a folder against other processes on this host. */
#include "bucket.h"
#include "random.h"
#include "storage.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A bucket has no locks. An abstract socket's name has one holder, and goes when that one does. */
static int try_lock_url(const char *url, struct fault *fault)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const char *endpoint = bucket_endpoint() ?: "";
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fio-ai-%016" PRIx64,
             hash_text(hash_text(0, endpoint), url));
    int handle = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (handle >= 0 && bind(handle, (struct sockaddr *)&name, sizeof name) == 0)
        return handle;
    if (errno != EADDRINUSE)
        fail_errno(fault, "lock", url);
    storage_unlock(handle);
    return -1;
}

int storage_try_lock(const char *folder, struct fault *fault)
{
    if (storage_is_url(folder))
        return try_lock_url(folder, fault);
    int handle = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0) {
        fail_errno(fault, "open", folder);
        return -1;
    }
    /* Some network file systems lock no folders; the work goes on unguarded there. */
    if (flock(handle, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return handle;
    close(handle);
    return -1;
}

void storage_unlock(int lock)
{
    if (lock >= 0)
        close(lock);
}
