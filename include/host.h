/* What the client machine offers and spends. Planners never call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

uint64_t host_now(void);
uint64_t host_memory_bytes(void);
unsigned host_cores(void);

/* Different in every call and on every host. */
uint64_t host_nonce(void);

/* Raises the limit on open files as far as allowed, and returns it. */
uint64_t host_raise_descriptor_limit(void);

/* Whether any amount of memory may be pinned, by privilege or for lack of a limit. */
bool host_pins_freely(void);

struct cpu_use {
    uint64_t process; /* all threads, io_uring's workers among them */
    uint64_t thread;  /* the caller: running, or waiting for a core */
};

struct cpu_use host_cpu_use(void);
