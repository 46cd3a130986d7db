/* Untimed, blocking access to S3, by paths such as s3://bucket/key. Engines use storage.h. */
#pragma once

#include "storage.h"

#define BUCKET_SCHEME "s3://"

/* Refuses a malformed URL, given as `option`. Makes no request. */
bool bucket_check_url(const char *option, const char *url, struct fault *fault);

/* The store that the variables name, to describe a run by. NULL if it is malformed. */
const char *bucket_endpoint(void);

/* Fails unless the store answers, takes the credentials and has the bucket. */
bool bucket_probe(const char *path, struct fault *fault);

/* An object, or a folder with one. Also true if the store cannot say: the next access says why. */
bool bucket_exists(const char *path);

char *bucket_read(const char *path, size_t most_bytes, size_t *bytes, struct fault *fault);
bool bucket_size(const char *path, uint64_t *bytes, struct fault *fault);

/* Lowers `length` to what the object had. */
bool bucket_read_range(const char *path, uint64_t offset, void *buffer, size_t *length,
                       struct fault *fault);
bool bucket_write(const char *path, const char *text, struct fault *fault);
bool bucket_delete(const char *path, struct fault *fault);

typedef bool bucket_visitor(void *context, const struct storage_entry *entry, struct fault *fault);

/* The objects under a folder in order of key, or else the one object at that path. */
bool bucket_walk(const char *root, bucket_visitor *visit, void *context, struct fault *fault);

/* The objects and folders directly in a folder. */
bool bucket_children(const char *folder, bucket_visitor *visit, void *context, struct fault *fault);

/* Aborts the unfinished uploads under a folder for which `wanted` is true. */
bool bucket_abort_uploads(const char *folder, bool (*wanted)(void *context, const char *relative),
                          void *context, struct fault *fault);
