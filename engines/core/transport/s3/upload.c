/*
 * Writing an object. Writes are gathered into a part, and the write that fills it waits until the
 * store has it, which bounds memory by the depth. One part is a PUT, and more a multipart upload.
 */
#include "objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Parts double after every thousand: S3's 10,000 then hold 8 TiB, and none passes its 5 GiB. */
enum { PARTS_PER_SIZE = 1000, PARTS_MOST = 10000 };

struct part {
    struct part *next;
    unsigned number;
    struct op *write; /* the one that filled it, sent from its own buffer; or NULL */
    size_t gathered, room;
    uint8_t bytes[];
};

struct upload {
    struct objects *objects;
    uint64_t written, promised; /* a truncation may promise bytes to come */
    struct part *gathering, *unsent;
    unsigned parts, in_flight;
    char (*etags)[S3_ETAG_BYTES];
    char *id, *completion;
    bool sealed; /* it takes no more writes */
    bool whole;  /* its one part is the object */
    bool stored, only_if_new;
    int error;
    char reason[S3_REASON_BYTES];
    struct op_queue enders; /* syncs, and at last the close */
    char path[];
};

static void advance(struct upload *upload);

struct upload *upload_create(struct objects *objects, const struct op *open)
{
    size_t path_bytes = strlen(open->path) + 1;
    struct upload *upload = calloc(1, sizeof *upload + path_bytes);
    if (!upload)
        return NULL;
    upload->objects = objects;
    /* Until it is written or truncated, an existing object keeps its content. */
    upload->stored = !(open->flags & (OPEN_CREATE | OPEN_NEW));
    upload->only_if_new = !(open->flags & OPEN_NEW);
    memcpy(upload->path, open->path, path_bytes);
    return upload;
}

bool upload_is_underway(const struct upload *upload)
{
    return upload->written && !upload->stored;
}

static void fail(struct upload *upload, int error, const char *reason)
{
    if (upload->error)
        return;
    upload->error = error;
    snprintf(upload->reason, sizeof upload->reason, "%s", reason ?: strerror(error));
}

static struct part *gathering_part(struct upload *upload)
{
    if (upload->gathering)
        return upload->gathering;
    size_t room = OBJECT_PART_BYTES << upload->parts / PARTS_PER_SIZE;
    struct part *part = upload->objects->spare_parts;
    if (part && room == OBJECT_PART_BYTES)
        upload->objects->spare_parts = part->next;
    else if (!(part = malloc(sizeof *part + room)))
        fail(upload, ENOMEM, NULL);
    if (part)
        *part = (struct part){.room = room};
    return upload->gathering = part;
}

/* Kept for the next one, since fresh memory costs more than copying into it. */
static void release_part(struct objects *objects, struct part *part)
{
    if (!part || part->room != OBJECT_PART_BYTES) {
        free(part);
        return;
    }
    part->next = objects->spare_parts;
    objects->spare_parts = part;
}

void upload_free_spare_parts(struct objects *objects)
{
    for (struct part *part; (part = objects->spare_parts);) {
        objects->spare_parts = part->next;
        free(part);
    }
}

static void finish(struct upload *upload, struct op *op)
{
    int64_t done = op->kind == OP_WRITE ? (int64_t)op->length : 0;
    objects_finish(upload->objects, op, upload->error ? -upload->error : done, upload->reason);
}

static void end_part(struct upload *upload, struct part *part)
{
    if (part->write)
        finish(upload, part->write);
    release_part(upload->objects, part);
}

/* Counts a reply's requests to an operation that waited for it. */
static void take_reply(struct upload *upload, const struct part *part, const struct s3_reply *reply)
{
    upload->in_flight--;
    objects_note_requests(part && part->write ? part->write : upload->enders.first, reply);
}

static bool send(struct upload *upload, struct s3_request request, unsigned part_number)
{
    char query[S3_QUERY_BYTES], number[16];
    *query = '\0';
    snprintf(number, sizeof number, "%u", part_number);
    if (part_number)
        s3_query_add(query, "partNumber", number);
    if (upload->id && request.method != S3_HEAD)
        s3_query_add(query, "uploadId", upload->id);
    else if (request.method == S3_POST)
        s3_query_add(query, "uploads", "");
    request.path = upload->path;
    request.query = query;
    request.owner = upload;
    bool sent = s3_client_send(upload->objects->client, &request);
    upload->in_flight += sent;
    if (!sent)
        fail(upload, ENOMEM, NULL);
    return sent;
}

static void on_created(void *owner, void *part, const struct s3_reply *reply)
{
    struct upload *upload = owner;
    char id[S3_QUERY_BYTES / 4];
    take_reply(upload, part, reply);
    if (reply->error)
        fail(upload, reply->error, reply->reason);
    else if (!s3_xml_find(reply->text, reply->bytes, "UploadId", id, sizeof id))
        fail(upload, EPROTO, "the store began a multipart upload without an id");
    else if (!(upload->id = strdup(id)))
        fail(upload, ENOMEM, NULL);
    advance(upload);
}

static void on_part_sent(void *owner, void *subject, const struct s3_reply *reply)
{
    struct upload *upload = owner;
    struct part *part = subject;
    take_reply(upload, part, reply);
    if (reply->error && !(reply->error == EEXIST && upload->only_if_new))
        fail(upload, reply->error, reply->reason);
    else if (upload->whole)
        upload->stored = true;
    else
        memcpy(upload->etags[part->number - 1], reply->etag, S3_ETAG_BYTES);
    end_part(upload, part);
    advance(upload);
}

static void on_aborted(void *upload, void *subject, const struct s3_reply *reply)
{
    take_reply(upload, subject, reply);
    advance(upload);
}

static void on_size_known(void *owner, void *subject, const struct s3_reply *reply)
{
    struct upload *upload = owner;
    take_reply(upload, subject, reply);
    upload->stored = !reply->error && reply->bytes == upload->written;
    if (!upload->stored)
        fail(upload, EIO, "the store lost the multipart upload");
    advance(upload);
}

static void on_completed(void *owner, void *subject, const struct s3_reply *reply)
{
    struct upload *upload = owner;
    take_reply(upload, subject, reply);
    upload->stored = !reply->error;
    /* The upload is gone also if an attempt whose answer was lost completed it. */
    if (reply->error == ENOENT && reply->notes.requests > 1)
        send(upload, (struct s3_request){S3_HEAD, .done = on_size_known}, 0);
    else if (reply->error)
        fail(upload, reply->error, reply->reason);
    advance(upload);
}

static void complete(struct upload *upload)
{
    size_t bytes;
    FILE *text = open_memstream(&upload->completion, &bytes);
    if (text) {
        fputs("<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">", text);
        for (unsigned part = 0; part < upload->parts; part++)
            fprintf(text, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", part + 1,
                    upload->etags[part]);
        fputs("</CompleteMultipartUpload>", text);
    }
    if (!text || fclose(text) != 0)
        fail(upload, ENOMEM, NULL);
    else
        send(upload,
             (struct s3_request){S3_POST, .body = {{upload->completion, bytes}},
                                 .done = on_completed},
             0);
}

static void send_parts(struct upload *upload)
{
    if (upload->unsent && !upload->whole && !upload->id) {
        struct s3_request create = {S3_POST, .done = on_created, .subject = upload->unsent};
        if (upload->in_flight || (!upload->error && send(upload, create, 0)))
            return;
    }
    for (struct part *part; (part = upload->unsent);) {
        upload->unsent = part->next;
        struct s3_request put = {S3_PUT, .only_if_new = upload->only_if_new,
                                 .body = {{part->bytes, part->gathered}}, .done = on_part_sent,
                                 .subject = part};
        if (part->write)
            put.body[1] = (struct s3_span){part->write->buffer, part->write->length};
        if (upload->error || !send(upload, put, upload->whole ? 0 : part->number))
            end_part(upload, part);
    }
}

static void destroy(struct upload *upload)
{
    release_part(upload->objects, upload->gathering);
    free(upload->etags);
    free(upload->id);
    free(upload->completion);
    free(upload);
}

static void advance(struct upload *upload)
{
    send_parts(upload);
    if (upload->in_flight || !upload->enders.first)
        return;
    if (upload->id && !upload->stored && !upload->error)
        complete(upload);
    if (upload->id && !upload->stored && upload->error) {
        send(upload, (struct s3_request){S3_DELETE, .done = on_aborted}, 0);
        free(upload->id);
        upload->id = NULL;
    }
    if (upload->in_flight)
        return;
    bool closed = upload->enders.last->kind == OP_CLOSE;
    for (struct op *op; (op = queue_pop(&upload->enders));)
        finish(upload, op);
    if (closed)
        destroy(upload);
}

/* Ends the part being gathered, after `write` if there is one. */
static void cut_part(struct upload *upload, struct op *write)
{
    struct part *part = upload->gathering;
    upload->gathering = NULL;
    part->write = write;
    part->number = ++upload->parts;
    part->next = upload->unsent;
    upload->unsent = part;
    upload->whole = upload->sealed && upload->parts == 1;
    void *etags = reallocarray(upload->etags, upload->parts, S3_ETAG_BYTES);
    if (etags)
        upload->etags = etags;
    else
        fail(upload, ENOMEM, NULL);
}

void upload_write(struct upload *upload, struct op *op)
{
    if (upload->sealed)
        fail(upload, ENOTSUP, "an object cannot be appended to once it is synced");
    else if (op->offset != upload->written)
        fail(upload, ENOTSUP, "an object is written once, from front to back, by one writer");
    else if (upload->parts == PARTS_MOST)
        fail(upload, EFBIG, "an object has at most 10,000 parts");
    struct part *part = upload->error ? NULL : gathering_part(upload);
    if (!part) {
        finish(upload, op);
        return;
    }
    upload->stored = upload->only_if_new = false;
    upload->written += op->length;
    upload->sealed = upload->written == op->file_size;
    if (upload->sealed || part->gathered + op->length >= part->room) {
        cut_part(upload, op);
        advance(upload);
        return;
    }
    memcpy(part->bytes + part->gathered, op->buffer, op->length);
    part->gathered += op->length;
    finish(upload, op);
}

void upload_truncate(struct upload *upload, struct op *op)
{
    if (op->length < upload->written || (upload->sealed && op->length != upload->written))
        fail(upload, ENOTSUP, "an object cannot be resized");
    if (!upload->sealed)
        upload->stored = upload->only_if_new = false;
    upload->promised = op->length;
    finish(upload, op);
}

void upload_end(struct upload *upload, struct op *op)
{
    bool pending = !upload->sealed && !upload->stored;
    upload->sealed = true;
    queue_push(&upload->enders, op);
    if (op->flags & CLOSE_ABANDON) {
        op->tolerated = ECANCELED;
        fail(upload, ECANCELED, NULL);
    }
    if (upload->promised > upload->written)
        fail(upload, ENOTSUP, "an object cannot have a hole");
    if (pending && !upload->error && (upload->gathering || !upload->parts) &&
        gathering_part(upload))
        cut_part(upload, NULL);
    advance(upload);
}
