#ifdef HAVE_CURL
#include "exchange.h"

#include "numbers.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_MOST (128 * MIB)
#define SOCKET_BUFFER_BYTES (256 * KIB)

enum { CONNECT_SECONDS = 10, STALL_SECONDS = 60 };

static long status_of(const struct exchange *exchange)
{
    long status = 0;
    curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool append_text(struct exchange *exchange, const char *bytes, size_t length)
{
    struct s3_reply *reply = &exchange->reply;
    size_t needed = reply->bytes + length + 1;
    if (needed > exchange->text_room) {
        char *grown = needed <= TEXT_MOST ? realloc(reply->text, 2 * needed) : NULL;
        if (!grown)
            return false;
        reply->text = grown;
        exchange->text_room = 2 * needed;
    }
    *(char *)mempcpy(reply->text + reply->bytes, bytes, length) = '\0';
    return true;
}

static size_t receive(char *bytes, size_t one, size_t length, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    const struct s3_request *request = &exchange->request;
    long status = status_of(exchange);
    if (!request->into || status >= 300)
        exchange->overflowed = !append_text(exchange, bytes, length);
    else if ((status != 206 && request->offset) || exchange->reply.bytes + length > request->length)
        exchange->overflowed = true;
    else
        memcpy(request->into + exchange->reply.bytes, bytes, length);
    if (exchange->overflowed)
        return 0;
    exchange->reply.bytes += length;
    return length;
}

static size_t supply(char *buffer, size_t one, size_t room, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    const struct s3_span *span = exchange->request.body;
    uint64_t at = exchange->sent;
    if (at >= span->length)
        at -= span++->length;
    size_t length = smaller(room, span->length - at);
    if (length)
        memcpy(buffer, (const char *)span->bytes + at, length);
    exchange->sent += length;
    return length;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
    (void)origin; /* always the start */
    ((struct exchange *)context)->sent = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

/* libcurl itself sends again when a kept connection turns out dead, which is a retry too. */
static int count_transmission(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct exchange *exchange = context;
    exchange->reply.notes.requests++;
    exchange->reply.notes.retries[RETRY_CONNECTION] += exchange->transmissions++ > 0;
    return CURL_PREREQFUNC_OK;
}

/* The body is left out of the signature: hashing it would make the client the limit. */
static struct curl_slist *make_headers(const struct s3_account *account, const char *extra)
{
    char *token = NULL;
    if (account->session_token &&
        asprintf(&token, "x-amz-security-token: %s", account->session_token) < 0)
        return NULL;
    struct curl_slist *headers = curl_slist_append(NULL, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    if (headers && ((token && !curl_slist_append(headers, token)) ||
                    (extra && !curl_slist_append(headers, extra)))) {
        curl_slist_free_all(headers);
        headers = NULL;
    }
    free(token);
    return headers;
}

#define SET(option, value) (curl_easy_setopt(exchange->handle, CURLOPT_##option, value) == CURLE_OK)

/* A folder of certificates repeats the bundle, and each connection would read both. */
static bool configure_trust(struct exchange *exchange)
{
    const char *bundle = exchange->account->ca_bundle;
    if (!bundle)
        curl_easy_getinfo(exchange->handle, CURLINFO_CAINFO, &bundle);
    return !bundle || (SET(CAINFO, bundle) && SET(CAPATH, NULL));
}

static bool configure(struct exchange *exchange)
{
    const struct s3_account *account = exchange->account;
    char scope[256];
    snprintf(scope, sizeof scope, "aws:amz:%s:s3", account->region);
    /* HTTP/2 would put every request on one connection. */
    return SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(AWS_SIGV4, scope) &&
           SET(USERNAME, account->key_id) && SET(PASSWORD, account->secret) &&
           configure_trust(exchange) && SET(USERAGENT, "fio-ai/" FIO_AI_VERSION) &&
           SET(ERRORBUFFER, exchange->breakdown) && SET(NOSIGNAL, 1L) && SET(TCP_KEEPALIVE, 1L) &&
           SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS) && SET(LOW_SPEED_LIMIT, 1L) &&
           SET(LOW_SPEED_TIME, (long)STALL_SECONDS) && SET(BUFFERSIZE, (long)SOCKET_BUFFER_BYTES) &&
           SET(UPLOAD_BUFFERSIZE, (long)SOCKET_BUFFER_BYTES) && SET(PRIVATE, exchange) &&
           SET(WRITEFUNCTION, receive) && SET(WRITEDATA, exchange) && SET(READFUNCTION, supply) &&
           SET(READDATA, exchange) && SET(SEEKFUNCTION, rewind_body) && SET(SEEKDATA, exchange) &&
           SET(PREREQFUNCTION, count_transmission) && SET(PREREQDATA, exchange);
}

struct exchange *exchange_create(const struct s3_account *account)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange)
        return NULL;
    exchange->account = account;
    if ((exchange->handle = curl_easy_init()) &&
        (exchange->headers = make_headers(account, NULL)) &&
        (exchange->headers_if_new = make_headers(account, "If-None-Match: *")) &&
        append_text(exchange, "", 0) && configure(exchange))
        return exchange;
    exchange_destroy(exchange);
    return NULL;
}

void exchange_destroy(struct exchange *exchange)
{
    curl_easy_cleanup(exchange->handle);
    curl_slist_free_all(exchange->headers);
    curl_slist_free_all(exchange->headers_if_new);
    free(exchange->reply.text);
    free(exchange);
}

/* Tidied, such a key would name another object. Recent libcurl refuses to sign it as it is. */
static bool has_dot_segment(const char *path)
{
    return strstr(path, "/./") || strstr(path, "/../") || text_ends_with(path, "/.") ||
           text_ends_with(path, "/..");
}

bool exchange_prepare(struct exchange *exchange, const struct s3_request *request)
{
    static const char *const renamed[] = {[S3_POST] = "POST", [S3_DELETE] = "DELETE"};
    enum s3_method method = request->method;
    exchange->request = *request;
    exchange->reply.notes = (struct op_notes){0};
    char range[48];
    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, request->offset,
             request->offset + request->length - 1);
    char *address =
        s3_address(exchange->account, request->path, request->of_bucket, request->query ?: "");
    curl_off_t body_bytes = (curl_off_t)(request->body[0].length + request->body[1].length);
    bool prepared =
        address && SET(URL, address) && SET(PATH_AS_IS, (long)has_dot_segment(request->path)) &&
        SET(HTTPGET, 1L) && SET(CUSTOMREQUEST, renamed[method]) &&
        SET(RANGE, request->into ? range : NULL) && SET(INFILESIZE_LARGE, body_bytes) &&
        SET(HTTPHEADER, request->only_if_new ? exchange->headers_if_new : exchange->headers) &&
        (method != S3_HEAD || SET(NOBODY, 1L)) &&
        ((method != S3_PUT && method != S3_POST) || SET(UPLOAD, 1L));
    free(address);
    return prepared;
}

void exchange_begin_attempt(struct exchange *exchange)
{
    struct s3_reply *reply = &exchange->reply;
    exchange->sent = reply->bytes = 0;
    exchange->transmissions = 0;
    exchange->overflowed = false;
    reply->error = 0;
    *exchange->breakdown = *reply->text = *reply->reason = *reply->etag = '\0';
}

static enum retry_cause judge_breakdown(struct exchange *exchange, CURLcode outcome)
{
    struct s3_reply *reply = &exchange->reply;
    const char *detail = *exchange->breakdown ? exchange->breakdown : curl_easy_strerror(outcome);
    const char *what = !exchange->overflowed    ? detail
                       : exchange->request.into ? "it sent other bytes than the range asked for"
                                                : "its reply is too large";
    snprintf(reply->reason, sizeof reply->reason, "%s: %s", exchange->account->endpoint ?: "AWS",
             what);
    reply->error = EIO;
    switch (outcome) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        reply->error = ECONNREFUSED;
        return RETRY_CONNECTION;
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        return RETRY_CONNECTION;
    case CURLE_PEER_FAILED_VERIFICATION:
        text_append(reply->reason, sizeof reply->reason,
                    " (AWS_CA_BUNDLE names the certificates to trust)");
        return RETRY_CAUSES;
    default:
        return RETRY_CAUSES;
    }
}

/* Only the error's code is passed on: its other fields can repeat the credentials. */
static enum retry_cause judge_refusal(struct s3_reply *reply, long status, const char *code)
{
    const char *remedy = status == 301 || strcmp(code, "AuthorizationHeaderMalformed") == 0
                             ? " (check AWS_REGION)"
                         : status == 403 ? " (check the credentials and what they permit)"
                                         : "";
    snprintf(reply->reason, sizeof reply->reason, "the store answered %ld%s%s%s", status,
             *code ? " " : "", code, remedy);
    reply->error = status == 404 && strcmp(code, "NoSuchBucket") != 0 ? ENOENT
                   : status == 403                                    ? EACCES
                   : status == 412                                    ? EEXIST
                   : status == 507                                    ? ENOSPC
                                                                      : EIO;
    if (status == 429 || status == 503 || strcmp(code, "SlowDown") == 0)
        return RETRY_THROTTLED;
    if (status == 408 || strcmp(code, "RequestTimeout") == 0)
        return RETRY_CONNECTION;
    bool may_pass = status == 200 || (status >= 500 && status != 501 && status != 507);
    return may_pass ? RETRY_SERVER_ERROR : RETRY_CAUSES;
}

enum retry_cause exchange_judge(struct exchange *exchange, CURLcode outcome)
{
    if (outcome != CURLE_OK)
        return judge_breakdown(exchange, outcome);
    struct s3_reply *reply = &exchange->reply;
    enum s3_method method = exchange->request.method;
    long status = status_of(exchange);
    if (status == 416 && exchange->request.into) {
        reply->bytes = 0;
        return RETRY_CAUSES;
    }
    /* The completion of an upload can fail after its status has been sent. */
    char code[64] = "";
    if (status >= 300 || method == S3_POST)
        s3_xml_find(reply->text, reply->bytes, "Code", code, sizeof code);
    if (status >= 300 || *code)
        return judge_refusal(reply, status, code);

    struct curl_header *etag;
    curl_off_t size;
    reply->notes.uploaded = method == S3_PUT ? exchange->sent : 0;
    if (method == S3_PUT &&
        curl_easy_header(exchange->handle, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        snprintf(reply->etag, sizeof reply->etag, "%s", etag->value);
    if (method == S3_HEAD &&
        curl_easy_getinfo(exchange->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size) == CURLE_OK)
        reply->bytes = (uint64_t)size;
    return RETRY_CAUSES;
}
#endif
