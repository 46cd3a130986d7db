/* Where the object store is and who we are to it, from the variables that AWS's tools read. */
#pragma once

#include "fault.h"

#include <stddef.h>

struct s3_account {
    char *endpoint; /* NULL for AWS itself */
    char *region;
    char *key_id, *secret, *session_token; /* never in a message */
    char *ca_bundle;
    unsigned most_attempts;
};

/* Release it even after a failure. */
bool s3_account_load(struct s3_account *account, struct fault *fault);
void s3_account_release(struct s3_account *account);

/* What follows the bucket in s3://bucket/key. */
const char *s3_key(const char *path);

/* The address of a path's object, or of its bucket. For the caller to free. */
char *s3_address(const struct s3_account *account, const char *path, bool of_bucket,
                 const char *query);

/*
 * Appends name=value. libcurl before 8.3 signs a query as it stands, so it must be in the
 * signature's canonical form already: add names in sorted order. False if it does not fit.
 */
enum { S3_QUERY_BYTES = 8192 };
bool s3_query_add(char query[S3_QUERY_BYTES], const char *name, const char *value);
