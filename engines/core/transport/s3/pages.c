/* Listings of objects and of unfinished uploads, a page at a time. */
#include "bucket.h"
#include "call.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lister {
    struct s3_call call;
    struct fault *fault;
    char folder[PATH_MAX]; /* ends with a slash */
    bool shallow, first_only;
    bucket_visitor *visit;
    bool (*wanted)(void *context, const char *relative);
    void *context;
    uint64_t found;

    /* Of the page being read. */
    bool recognised, encoded, truncated;
    char token[S3_QUERY_BYTES], next_key[S3_QUERY_BYTES];
    char key[S3_QUERY_BYTES], upload_id[S3_QUERY_BYTES];
    uint64_t size;
};

/* Keys come URL-encoded, since XML cannot hold every character that they can. */
static void take_key(const struct lister *lister, char key[S3_QUERY_BYTES], const char *text)
{
    for (; *text; text++, key++) {
        *key = *text;
        if (lister->encoded && *text == '+') {
            *key = ' ';
        } else if (lister->encoded && *text == '%' && text[1] && text[2]) {
            *key = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
    }
    *key = '\0';
}

static void read_heading(void *context, const char *name, const char *text)
{
    struct lister *lister = context;
    if (strcmp(name, "ListBucketResult") == 0 || strcmp(name, "ListMultipartUploadsResult") == 0)
        lister->recognised = true;
    else if (strcmp(name, "EncodingType") == 0)
        lister->encoded = strcmp(text, "url") == 0;
    else if (strcmp(name, "IsTruncated") == 0)
        lister->truncated = strcmp(text, "true") == 0;
    else if (strcmp(name, "NextContinuationToken") == 0 || strcmp(name, "NextUploadIdMarker") == 0)
        snprintf(lister->token, sizeof lister->token, "%s", text);
}

/* The current key as a path, or NULL if it is outside the folder. Returns its part within. */
static const char *path_of_key(const struct lister *lister, char path[PATH_MAX])
{
    const char *prefix = s3_key(lister->folder);
    size_t length = strlen(prefix);
    if (lister->fault->kind || strncmp(lister->key, prefix, length) != 0 ||
        !path_join(path, lister->folder, lister->key + length, lister->fault))
        return NULL;
    return path + strlen(lister->folder);
}

static void visit_key(struct lister *lister, bool is_folder)
{
    char path[PATH_MAX];
    struct storage_entry entry = {path, path_of_key(lister, path), .bytes = lister->size};
    lister->found++;
    /* Consoles make empty objects with such names to stand for folders. */
    if (!entry.relative || !lister->visit || (!is_folder && text_ends_with(path, "/")))
        return;
    path[strlen(path) - is_folder] = '\0';
    lister->visit(lister->context, &entry, lister->fault);
}

static void abort_upload(struct lister *lister)
{
    char path[PATH_MAX], query[S3_QUERY_BYTES] = "";
    const char *relative = path_of_key(lister, path);
    struct s3_call call = {0};
    if (relative && lister->wanted(lister->context, relative) &&
        s3_query_add(query, "uploadId", lister->upload_id))
        s3_call(&call, (struct s3_request){S3_DELETE, path, .query = query}, "abort the upload of",
                ENOENT, lister->fault);
    s3_call_release(&call);
}

static void read_entry(void *context, const char *name, const char *text)
{
    struct lister *lister = context;
    if (strcmp(name, "Key") == 0 || strcmp(name, "Prefix") == 0)
        take_key(lister, lister->key, text);
    else if (strcmp(name, "NextKeyMarker") == 0)
        take_key(lister, lister->next_key, text);
    else if (strcmp(name, "Size") == 0)
        lister->size = strtoull(text, NULL, 10);
    else if (strcmp(name, "UploadId") == 0)
        snprintf(lister->upload_id, sizeof lister->upload_id, "%s", text);
    else if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
        visit_key(lister, strcmp(name, "CommonPrefixes") == 0);
    else if (strcmp(name, "Upload") == 0 && lister->wanted)
        abort_upload(lister);
}

static bool make_query(const struct lister *lister, char query[S3_QUERY_BYTES])
{
    const char *token = lister->token;
    *query = '\0';
    /* MinIO finds no upload by a prefix of its key, so all the bucket's are listed. */
    if (lister->wanted)
        return s3_query_add(query, "encoding-type", "url") &&
               (!*token || (s3_query_add(query, "key-marker", lister->next_key) &&
                            s3_query_add(query, "upload-id-marker", token))) &&
               s3_query_add(query, "uploads", "");
    return (!*token || s3_query_add(query, "continuation-token", token)) &&
           (!lister->shallow || s3_query_add(query, "delimiter", "/")) &&
           s3_query_add(query, "encoding-type", "url") && s3_query_add(query, "list-type", "2") &&
           (!lister->first_only || s3_query_add(query, "max-keys", "1")) &&
           s3_query_add(query, "prefix", s3_key(lister->folder));
}

static bool read_pages(struct lister *lister, const char *folder)
{
    struct fault *fault = lister->fault;
    const struct s3_reply *reply = &lister->call.reply;
    char query[S3_QUERY_BYTES], previous[S3_QUERY_BYTES] = "";
    if (!path_join(lister->folder, folder, "", fault))
        return false;
    do {
        if (!make_query(lister, query) || strcmp(query, previous) == 0)
            return fail_io(fault, EPROTO, "cannot list %s: the store gives no next page", folder);
        memcpy(previous, query, sizeof query);
        /* Credentials may well allow everything except seeing the bucket's uploads. */
        if (!s3_call(&lister->call, (struct s3_request){S3_GET, folder, query, .of_bucket = true},
                     "list", lister->wanted ? EACCES : 0, fault))
            return false;
        if (reply->error)
            return true;
        lister->recognised = lister->encoded = lister->truncated = false;
        if (!s3_xml_visit(reply->text, reply->bytes, read_heading, lister) || !lister->recognised ||
            !s3_xml_visit(reply->text, reply->bytes, read_entry, lister))
            return fail_io(fault, EPROTO, "cannot list %s: the endpoint's answer is not S3's",
                           folder);
    } while (!fault->kind && lister->truncated && !(lister->first_only && lister->found));
    return !fault->kind;
}

static bool list(struct lister *lister, const char *folder)
{
    bool listed = read_pages(lister, folder);
    s3_call_release(&lister->call);
    return listed;
}

/* Whether the path is itself an object, whose size is then in the reply. False on a fault too. */
static bool is_object(struct lister *lister, const char *path)
{
    return *s3_key(path) && !text_ends_with(path, "/") &&
           s3_call(&lister->call, (struct s3_request){S3_HEAD, .path = path}, "look for", ENOENT,
                   lister->fault) &&
           !lister->call.reply.error;
}

bool bucket_probe(const char *path, struct fault *fault)
{
    return list(&(struct lister){.fault = fault, .first_only = true}, path);
}

bool bucket_exists(const char *path)
{
    struct fault fault = {0};
    struct lister lister = {.fault = &fault, .first_only = true};
    bool missing =
        !is_object(&lister, path) && !fault.kind && read_pages(&lister, path) && !lister.found;
    s3_call_release(&lister.call);
    errno = ENOENT;
    return !missing;
}

bool bucket_walk(const char *root, bucket_visitor *visit, void *context, struct fault *fault)
{
    struct lister lister = {.fault = fault, .visit = visit, .context = context};
    if (read_pages(&lister, root) && !lister.found && is_object(&lister, root))
        visit(context, &(struct storage_entry){root, "", .bytes = lister.call.reply.bytes}, fault);
    s3_call_release(&lister.call);
    return !fault->kind;
}

bool bucket_children(const char *folder, bucket_visitor *visit, void *context, struct fault *fault)
{
    return list(
        &(struct lister){.fault = fault, .shallow = true, .visit = visit, .context = context},
        folder);
}

bool bucket_abort_uploads(const char *folder, bool (*wanted)(void *context, const char *relative),
                          void *context, struct fault *fault)
{
    return list(&(struct lister){.fault = fault, .wanted = wanted, .context = context}, folder);
}
