/* The transports, and the blocking calls that they share. */
#pragma once

#include "transport.h"

#include <time.h>

/* 0 if io_uring can do every operation here, else an errno. */
int uring_unavailable(void);
struct transport *uring_create(const struct transport_config *config, struct fault *fault);
struct transport *threads_create(const struct transport_config *config, struct fault *fault);
struct transport *s3_create(const struct transport_config *config, struct fault *fault);

bool mapped_available(struct fault *fault);
struct transport *mapped_create(const struct transport_config *config, struct fault *fault);

bool cufile_available(struct fault *fault);
struct transport *cufile_create(const struct transport_config *config, struct fault *fault);

/* What the threads of a blocking transport do. Workers are numbered from 0 to below the depth. */
struct executor {
    void (*execute)(void *context, struct op *op, unsigned worker); /* and stamps it */
    void (*destroy)(void *context); /* optional; called even if the transport cannot be made */
    void *context;
};

struct transport *threads_create_with(const struct transport_config *config,
                                      struct executor executor, struct fault *fault);

/* The length of a table by descriptor. Only its pages in use take memory. */
enum { DESCRIPTORS_MOST = 1 << 22 };

#define POSIX_FILE_MODE 0666
#define POSIX_FOLDER_MODE 0777

int posix_open_flags(unsigned flags);

/* Applies the flags that open(2) has no place for. */
void posix_after_open(const struct op *op, int file);

/* Carries out an operation on the calling thread, and stamps it. */
void posix_execute(struct op *op);

/* The time left until a deadline, which is zero if it has passed. */
struct timespec time_until(uint64_t deadline);
