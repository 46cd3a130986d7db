/* The S3 transport: file operations as requests on objects. op.h has the rules. */
#include "objects.h"

#include "../backends.h"
#include "host.h"
#include "numbers.h"
#include "storage.h"

#include <stdio.h>
#include <stdlib.h>

struct handle {
    struct upload *upload; /* NULL if it only reads */
    uint64_t end;          /* NEVER until a read has met it */
    bool is_open;
    int next_free;
};

void objects_finish(struct objects *objects, struct op *op, int64_t result, const char *reason)
{
    op->result = result;
    op->finished = host_now();
    if (result < 0 && !op_tolerates(op, (int)-result) && reason && !*objects->reason) {
        snprintf(objects->reason, sizeof objects->reason, "%s", reason);
        op->reason = objects->reason;
    }
    queue_push(&objects->finished, op);
}

void objects_note_requests(struct op *op, const struct s3_reply *reply)
{
    op->notes.requests += reply->notes.requests;
    op->notes.uploaded += reply->notes.uploaded;
    for (unsigned cause = 0; cause < RETRY_CAUSES; cause++)
        op->notes.retries[cause] += reply->notes.retries[cause];
}

static bool add_handles(struct objects *objects)
{
    int count = 2 * objects->handle_count + 64;
    struct handle *handles = realloc(objects->handles, (size_t)count * sizeof *handles);
    if (!handles)
        return false;
    for (int index = objects->handle_count; index < count; index++) {
        handles[index] = (struct handle){.next_free = objects->free_handle};
        objects->free_handle = index;
    }
    objects->handles = handles;
    objects->handle_count = count;
    return true;
}

static void grant_handle(struct objects *objects, struct op *op)
{
    struct upload *upload = NULL;
    if ((objects->free_handle < 0 && !add_handles(objects)) ||
        ((op->flags & (OPEN_WRITE | OPEN_CREATE | OPEN_NEW)) &&
         !(upload = upload_create(objects, op)))) {
        objects_finish(objects, op, -ENOMEM, NULL);
        return;
    }
    int index = objects->free_handle;
    objects->free_handle = objects->handles[index].next_free;
    objects->handles[index] = (struct handle){upload, NEVER, .is_open = true};
    objects_finish(objects, op, index, NULL);
}

static void on_reply(void *owner, void *subject, const struct s3_reply *reply)
{
    struct objects *objects = owner;
    struct op *op = subject;
    objects_note_requests(op, reply);
    int error = reply->error;
    if (op->kind == OP_OPEN && (op->flags & OPEN_NEW))
        error = error == ENOENT ? 0 : error ?: EEXIST;
    if (op->kind == OP_READ && !error && op->moved + reply->bytes < op->length)
        objects->handles[op->file].end = op->offset + op->moved + reply->bytes;
    if (error)
        objects_finish(objects, op, -error, reply->reason);
    else if (op->kind == OP_OPEN)
        grant_handle(objects, op);
    else
        objects_finish(objects, op, op->kind == OP_READ ? (int64_t)reply->bytes : 0, NULL);
}

static void request(struct objects *objects, struct op *op, enum s3_method method)
{
    struct s3_request request = {method, op->path, .done = on_reply, objects, op};
    if (method == S3_GET) {
        request.into = op->buffer + op->moved;
        request.offset = op->offset + op->moved;
        request.length = op->length - op->moved;
    }
    if (!s3_client_send(objects->client, &request))
        objects_finish(objects, op, -ENOMEM, NULL);
}

/* S3 clients do not look before they read, so an open asks only if its planner wants to know. */
static bool open_must_look(const struct op *op)
{
    if (op->flags & OPEN_NEW)
        return op_tolerates(op, EEXIST);
    return op_tolerates(op, ENOENT) && !(op->flags & (OPEN_CREATE | OPEN_FOLDER));
}

static void submit_by_path(struct objects *objects, struct op *op)
{
    if (!storage_is_url(op->path))
        objects_finish(objects, op, -EXDEV, "one job cannot use both files and objects");
    else if (op->kind == OP_RENAME)
        objects_finish(objects, op, -ENOTSUP, "an object cannot be renamed");
    else if (op->kind == OP_UNLINK)
        request(objects, op, S3_DELETE);
    else if (op->kind != OP_OPEN)
        objects_finish(objects, op, 0, NULL);
    else if (open_must_look(op))
        request(objects, op, S3_HEAD);
    else
        grant_handle(objects, op);
}

static void submit_by_handle(struct objects *objects, struct op *op)
{
    if (op->file < 0 || op->file >= objects->handle_count || !objects->handles[op->file].is_open) {
        objects_finish(objects, op, -EBADF, NULL);
        return;
    }
    struct upload *upload = objects->handles[op->file].upload;
    uint64_t end = upload ? NEVER : objects->handles[op->file].end;
    if (op->kind == OP_CLOSE) {
        objects->handles[op->file] = (struct handle){.next_free = objects->free_handle};
        objects->free_handle = op->file;
    }
    if (op->kind == OP_READ && upload && upload_is_underway(upload))
        objects_finish(objects, op, -ENOTSUP, "an object cannot be read while it is written");
    else if (op->kind == OP_READ && op->length && op->offset + op->moved < end)
        request(objects, op, S3_GET);
    else if (upload && op->kind == OP_WRITE)
        upload_write(upload, op);
    else if (upload && op->kind == OP_TRUNCATE)
        upload_truncate(upload, op);
    else if (upload && (op->kind == OP_SYNC || op->kind == OP_CLOSE))
        upload_end(upload, op);
    else
        objects_finish(objects, op, op->kind == OP_WRITE || op->kind == OP_TRUNCATE ? -EBADF : 0,
                       NULL);
}

static void objects_submit(struct transport *transport, struct op *op)
{
    if (!op->started)
        op->started = host_now();
    bool by_path = op->kind == OP_OPEN || op->kind == OP_RENAME || op->kind == OP_UNLINK ||
                   op->kind == OP_MKDIR || op->kind == OP_RMDIR;
    (by_path ? submit_by_path : submit_by_handle)((struct objects *)transport, op);
}

static int objects_collect(struct transport *transport, uint64_t deadline,
                           struct op_queue *finished)
{
    struct objects *objects = (struct objects *)transport;
    int error =
        s3_client_wait(objects->client, objects->finished.first ? 0 : deadline, objects->doorbell);
    for (struct op *op; (op = queue_pop(&objects->finished));)
        queue_push(finished, op);
    return error;
}

static void objects_destroy(struct transport *transport)
{
    struct objects *objects = (struct objects *)transport;
    s3_client_destroy(objects->client);
    upload_free_spare_parts(objects);
    free(objects->handles);
    free(objects);
}

struct transport *s3_create(const struct transport_config *config, struct fault *fault)
{
    struct objects *objects = malloc(sizeof *objects);
    if (!objects) {
        fail_memory(fault);
        return NULL;
    }
    *objects = (struct objects){
        .transport = {objects_submit, objects_collect, objects_destroy},
        .client = s3_client_create(config->depth, fault),
        .doorbell = config->doorbell,
        .free_handle = -1,
    };
    if (objects->client && config->url)
        s3_client_warm_up(objects->client, config->url, config->depth);
    if (objects->client)
        return &objects->transport;
    free(objects);
    return NULL;
}
