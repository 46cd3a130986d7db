#include "mpi_link.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_NO_MEMORY = 3 };

struct sending {
    MPI_Request request;
    struct sending *next;
    char data[];
};

/* A process has one MPI, and so one list of the messages that it has not finished with. */
static struct sending *sendings;

static void abort_all(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void join(int *task, int *tasks)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, task);
    MPI_Comm_size(MPI_COMM_WORLD, tasks);
}

static void forget_sent(void)
{
    for (struct sending **place = &sendings, *sending; (sending = *place);) {
        int sent;
        MPI_Test(&sending->request, &sent, MPI_STATUS_IGNORE);
        if (sent) {
            *place = sending->next;
            free(sending);
        } else {
            place = &sending->next;
        }
    }
}

static void send_message(int to, int tag, const void *data, size_t bytes)
{
    struct sending *sending = malloc(sizeof *sending + bytes);
    if (!sending) {
        abort_all(EXIT_NO_MEMORY);
        return;
    }
    memcpy(sending->data, data, bytes);
    sending->next = sendings;
    sendings = sending;
    MPI_Isend(sending->data, (int)bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD, &sending->request);
}

static bool receive_message(struct task_message *message)
{
    MPI_Status status;
    int waiting = 0, bytes;
    forget_sent();
    /* A probe that finds nothing may itself bring a message in. */
    for (int attempt = 0; attempt < 2 && !waiting; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, &status);
    if (!waiting)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    *message = (struct task_message){status.MPI_SOURCE, status.MPI_TAG, (size_t)bytes,
                                     calloc(1, (size_t)bytes + 1)};
    if (!message->data)
        abort_all(EXIT_NO_MEMORY);
    MPI_Recv(message->data, bytes, MPI_BYTE, message->from, message->tag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return true;
}

static void leave(void)
{
    while (sendings)
        forget_sent();
    MPI_Finalize();
}

__attribute__((visibility("default"))) const struct mpi_link fio_ai_mpi_link = {
    FIO_AI_VERSION, join, send_message, receive_message, leave, abort_all,
};
