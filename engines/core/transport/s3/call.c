/* Waiting for a request, and the calls of bucket.h that take only one. */
#include "call.h"

#include "bucket.h"
#include "host.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

static void keep_reply(void *owner, void *subject, const struct s3_reply *reply)
{
    struct s3_call *call = owner;
    const struct s3_request *request = subject;
    size_t bytes = request->method == S3_HEAD || request->into ? 0 : reply->bytes;
    free(call->reply.text);
    call->reply = *reply;
    call->answered = true;
    if ((call->reply.text = malloc(bytes + 1)))
        *(char *)mempcpy(call->reply.text, reply->text, bytes) = '\0';
}

bool s3_call(struct s3_call *call, struct s3_request request, const char *action, int tolerated,
             struct fault *fault)
{
    if (!call->client && !(bucket_check_url("url", request.path, fault) &&
                           (call->client = s3_client_create(1, fault))))
        return false;
    request.done = keep_reply;
    request.owner = call;
    request.subject = &request;
    call->answered = false;
    if (!s3_client_send(call->client, &request))
        return fail_memory(fault);
    while (!call->answered) {
        if ((errno = s3_client_wait(call->client, host_now() + SECOND, -1)))
            return fail_errno(fault, action, request.path);
    }
    const struct s3_reply *reply = &call->reply;
    if (reply->error && reply->error != tolerated)
        return fail_io(fault, reply->error, "cannot %s %s: %s", action, request.path,
                       reply->reason);
    return reply->text || fail_memory(fault);
}

void s3_call_release(struct s3_call *call)
{
    s3_client_destroy(call->client);
    free(call->reply.text);
}

static bool call_once(struct s3_request request, const char *action, uint64_t *bytes,
                      struct fault *fault)
{
    struct s3_call call = {0};
    bool done = s3_call(&call, request, action, 0, fault);
    if (bytes)
        *bytes = call.reply.bytes;
    s3_call_release(&call);
    return done;
}

bool bucket_write(const char *path, const char *text, struct fault *fault)
{
    return call_once((struct s3_request){S3_PUT, path, .body = {{text, strlen(text)}, {"\n", 1}}},
                     "write", NULL, fault);
}

bool bucket_delete(const char *path, struct fault *fault)
{
    return call_once((struct s3_request){S3_DELETE, .path = path}, "delete", NULL, fault);
}

bool bucket_size(const char *path, uint64_t *bytes, struct fault *fault)
{
    return call_once((struct s3_request){S3_HEAD, .path = path}, "inspect", bytes, fault);
}

bool bucket_read_range(const char *path, uint64_t offset, void *buffer, size_t *length,
                       struct fault *fault)
{
    struct s3_request get = {S3_GET, path, .into = buffer, .offset = offset, .length = *length};
    uint64_t bytes = 0;
    bool done = !*length || call_once(get, "read", &bytes, fault);
    *length = bytes;
    return done;
}

char *bucket_read(const char *path, size_t most_bytes, size_t *bytes, struct fault *fault)
{
    struct s3_call call = {0};
    char *text = NULL;
    if (s3_call(&call, (struct s3_request){S3_GET, .path = path}, "read", 0, fault) &&
        (call.reply.bytes <= most_bytes ||
         fail_input(fault, "%s is larger than the limit of %zu bytes", path, most_bytes))) {
        *bytes = call.reply.bytes;
        text = call.reply.text;
        call.reply.text = NULL;
    }
    s3_call_release(&call);
    return text;
}
