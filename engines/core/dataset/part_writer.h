/* The planner that writes a family's files. Several share one family, each on its own thread. */
#pragma once

#include "layout.h"
#include "planner.h"

#include <stdatomic.h>

enum { WRITES_PER_PART = 4 };

/* A part is a file, or a range of a large one. Parts are numbered through the family. */
struct part_supply {
    const struct file_family *family;
    const struct dataset *dataset;
    uint64_t parts_per_file, end;
    size_t request_bytes;
    bool direct;
    uint64_t alignment;
    _Atomic uint64_t next, bytes_written;
};

struct planner *part_writer_create(struct part_supply *supply, unsigned lanes, struct fault *fault);

/* For any thread: no part that this writer took and has not made durable lies below this. */
uint64_t part_writer_oldest(const struct planner *planner);
