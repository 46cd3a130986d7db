/* Messages between the tasks of an MPI job. A plugin provides them, so that nothing else links MPI.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MPI_LINK_LIBRARY "fio-ai/mpi.so" /* under the folder of the engines */
#define MPI_LINK_SYMBOL "fio_ai_mpi_link"

struct task_message {
    int from, tag;
    size_t bytes;
    char *data; /* followed by a NUL; the receiver frees it */
};

/* An error in any of these ends all tasks. */
struct mpi_link {
    const char *version; /* the suite's */
    void (*join)(int *task, int *tasks);
    /* Neither waits for the other task. */
    void (*send)(int to, int tag, const void *data, size_t bytes);
    bool (*receive)(struct task_message *message);
    void (*leave)(void);
    void (*abort)(int status);
};
