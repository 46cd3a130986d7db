/* Signed S3 requests over connections that are kept alive, with retries. One thread uses it. */
#pragma once

#include "account.h"
#include "op.h"

enum s3_method { S3_GET, S3_HEAD, S3_PUT, S3_POST, S3_DELETE };

struct s3_span {
    const void *bytes;
    size_t length;
};

enum { S3_REASON_BYTES = 512, S3_ETAG_BYTES = 128 };

/* Lasts until `done` returns. */
struct s3_reply {
    int error; /* an errno, or 0 */
    char reason[S3_REASON_BYTES];
    struct op_notes notes;
    uint64_t bytes; /* received, or for HEAD the object's size */
    char *text;     /* the body, with a NUL after it, unless it went `into` a buffer */
    char etag[S3_ETAG_BYTES];
};

struct s3_request {
    enum s3_method method;
    const char *path, *query;
    bool of_bucket, only_if_new;
    struct s3_span body[2]; /* sent one after the other; must last until `done` */
    /* A ranged GET, which gets no bytes past the object's end. */
    uint8_t *into;
    uint64_t offset, length;
    /* Called from s3_client_wait, once. It may send further requests. */
    void (*done)(void *owner, void *subject, const struct s3_reply *reply);
    void *owner, *subject;
};

struct s3_client;

struct s3_client *s3_client_create(unsigned connections, struct fault *fault);
void s3_client_destroy(struct s3_client *client);

/*
 * Opens connections to a path's bucket now, if they take TLS. With GnuTLS each costs many
 * milliseconds of CPU, which would otherwise pass for the latency of the first requests.
 */
void s3_client_warm_up(struct s3_client *client, const char *path, unsigned connections);

/* False, with no call of `done`, if out of memory. */
bool s3_client_send(struct s3_client *client, const struct s3_request *request);

/*
 * Moves the requests on, waiting until one of them does, or until the deadline or the doorbell as
 * in transport.h. Returns 0 or an errno.
 */
int s3_client_wait(struct s3_client *client, uint64_t deadline, int doorbell);

/* Visits each element of a reply as it ends, with its text. False if it is not XML. */
bool s3_xml_visit(const char *xml, size_t bytes,
                  void (*visit)(void *context, const char *name, const char *text), void *context);

/* Copies the text of the last such element. False if there is none, or it does not fit. */
bool s3_xml_find(const char *xml, size_t bytes, const char *name, char *text, size_t size);
