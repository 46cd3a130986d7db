/* The S3 transport's state, shared by its two halves: operations, and uploads. */
#pragma once

#include "client.h"
#include "transport.h"

struct objects {
    struct transport transport;
    struct s3_client *client;
    int doorbell;
    struct op_queue finished;
    struct handle *handles;
    int handle_count, free_handle; /* -1 if none is free */
    struct part *spare_parts;
    char reason[S3_REASON_BYTES]; /* of the first failure, which ends the run */
};

/* Hands an operation back. A failure, as -errno, may have a reason. */
void objects_finish(struct objects *objects, struct op *op, int64_t result, const char *reason);

void objects_note_requests(struct op *op, const struct s3_reply *reply);

/* One object being written. Each call finishes its operation, now or later. */
struct upload;

struct upload *upload_create(struct objects *objects, const struct op *open);
void upload_write(struct upload *upload, struct op *op);
void upload_truncate(struct upload *upload, struct op *op);

/* A sync, or a close, which also frees the upload. */
void upload_end(struct upload *upload, struct op *op);

/* Whether it holds bytes that a reader could not get yet. */
bool upload_is_underway(const struct upload *upload);

void upload_free_spare_parts(struct objects *objects);
