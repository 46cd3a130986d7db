#include "account.h"

#include "bucket.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

enum { ATTEMPTS_DEFAULT = 10, ATTEMPTS_MOST = 100, BUCKET_MOST = 255, KEY_MOST = 1024 };

struct credentials_file {
    struct s3_account *account;
    const char *profile;
    char *line, *rest;
};

/* NULL for an empty one too. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool keep(char **field, const char *text, struct fault *fault)
{
    return !text || (*field = strdup(text)) || fail_memory(fault);
}

/* inih sees only the start of a line as long as a session token's. */
static char *next_line(char *buffer, int size, void *context)
{
    struct credentials_file *file = context;
    if (!(file->line = strsep(&file->rest, "\n")))
        return NULL;
    snprintf(buffer, (size_t)size - 2, "%s", file->line);
    return buffer;
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct credentials_file *file = context;
    struct s3_account *account = file->account;
    char **field = strcasecmp(name, "aws_access_key_id") == 0       ? &account->key_id
                   : strcasecmp(name, "aws_secret_access_key") == 0 ? &account->secret
                   : strcasecmp(name, "aws_session_token") == 0     ? &account->session_token
                                                                    : NULL;
    if (!field || *field || !*value || strcmp(section, file->profile) != 0)
        return true;
    const char *whole = strstr(file->line + strcspn(file->line, "=:"), value);
    return whole && (*field = strndup(whole, strcspn(whole, " \t\r")));
}

static bool read_credentials_file(struct s3_account *account, struct fault *fault)
{
    char path[PATH_MAX];
    const char *named = variable("AWS_SHARED_CREDENTIALS_FILE"), *home = variable("HOME");
    struct credentials_file file = {account, .profile = variable("AWS_PROFILE") ?: "default"};
    if (named)
        snprintf(path, sizeof path, "%s", named);
    else if (!path_join(path, home ?: "/", ".aws/credentials", fault))
        return false;
    if (!storage_is_url(path) && storage_exists(path)) {
        size_t bytes;
        char *text = file.rest = storage_read_file(path, MIB, &bytes, fault);
        if (!text)
            return false;
        int bad_line = ini_parse_stream(next_line, &file, take_entry, &file);
        free(text);
        if (bad_line)
            return fail_input(fault, "%s, line %d: expected [profile] or name = value", path,
                              bad_line);
    }
    return (account->key_id && account->secret) ||
           fail_input(fault,
                      "S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                      "put both under [%s] in %s",
                      file.profile, path);
}

static bool read_credentials(struct s3_account *account, struct fault *fault)
{
    const char *key_id = variable("AWS_ACCESS_KEY_ID"), *secret = variable("AWS_SECRET_ACCESS_KEY");
    if (!key_id && !secret)
        return read_credentials_file(account, fault);
    if (!key_id || !secret)
        return fail_input(fault,
                          "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
    return keep(&account->key_id, key_id, fault) && keep(&account->secret, secret, fault) &&
           keep(&account->session_token, variable("AWS_SESSION_TOKEN"), fault);
}

static const char *endpoint_variable(void)
{
    return variable("AWS_ENDPOINT_URL_S3") ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL";
}

const char *bucket_endpoint(void)
{
    const char *endpoint = variable(endpoint_variable());
    if (!endpoint)
        return "AWS";
    bool is_web = strncmp(endpoint, "http://", 7) == 0 || strncmp(endpoint, "https://", 8) == 0;
    return is_web && !strpbrk(endpoint, "@?# ") ? endpoint : NULL;
}

static bool read_endpoint(struct s3_account *account, struct fault *fault)
{
    const char *name = endpoint_variable();
    const char *endpoint = variable(name);
    if (!endpoint)
        return true;
    /* It is not shown, since what is wrong with it may be a password. */
    if (!bucket_endpoint())
        return fail_input(fault, "%s: expected http://host[:port] or https://host[:port]", name);
    account->endpoint = strndup(endpoint, strlen(endpoint) - text_ends_with(endpoint, "/"));
    return account->endpoint || fail_memory(fault);
}

bool s3_account_load(struct s3_account *account, struct fault *fault)
{
    *account = (struct s3_account){.most_attempts = ATTEMPTS_DEFAULT};
    const char *region = variable("AWS_REGION") ?: variable("AWS_DEFAULT_REGION") ?: "us-east-1";
    if (region[strspn(region, NAME_LETTERS)])
        return fail_input(fault, "AWS_REGION=%s: expected a name such as us-east-1", region);
    const char *attempts = variable("AWS_MAX_ATTEMPTS");
    if (attempts) {
        char *end;
        long count = strtol(attempts, &end, 10);
        if (*end || count < 1 || count > ATTEMPTS_MOST)
            return fail_input(fault, "AWS_MAX_ATTEMPTS=%s: expected 1 to %d", attempts,
                              ATTEMPTS_MOST);
        account->most_attempts = (unsigned)count;
    }
    if (!keep(&account->region, region, fault) || !read_endpoint(account, fault) ||
        !keep(&account->ca_bundle, variable("AWS_CA_BUNDLE"), fault) ||
        !read_credentials(account, fault))
        return false;
    return !(strpbrk(account->key_id, "\r\n") || strpbrk(account->session_token ?: "", "\r\n")) ||
           fail_input(fault, "the S3 access key or session token has a line break in it");
}

void s3_account_release(struct s3_account *account)
{
    free(account->endpoint);
    free(account->region);
    free(account->key_id);
    free(account->secret);
    free(account->session_token);
    free(account->ca_bundle);
}

const char *s3_key(const char *path)
{
    const char *end = strchrnul(path + strlen(BUCKET_SCHEME), '/');
    return end + (*end == '/');
}

bool bucket_check_url(const char *option, const char *url, struct fault *fault)
{
    const char *bucket = storage_is_url(url) ? url + strlen(BUCKET_SCHEME) : "";
    size_t length = strspn(bucket, NAME_LETTERS);
    if (!length || length > BUCKET_MOST || *bucket == '.' ||
        (bucket[length] && bucket[length] != '/'))
        return fail_input(fault, "%s=%s: expected s3://bucket or s3://bucket/prefix", option, url);
    return strlen(s3_key(url)) <= KEY_MOST ||
           fail_input(fault, "%s=%s: a key may have at most %d bytes", option, url, KEY_MOST);
}

/* Needs room for three times the text. */
static char *put_escaped(char *at, const char *text, const char *unescaped)
{
    while (*text) {
        size_t plain = strspn(text, unescaped);
        at = mempcpy(at, text, plain);
        text += plain;
        if (*text)
            at += sprintf(at, "%%%02X", (unsigned char)*text++);
    }
    *at = '\0';
    return at;
}

char *s3_address(const struct s3_account *account, const char *path, bool of_bucket,
                 const char *query)
{
    const char *bucket = path + strlen(BUCKET_SCHEME), *key = of_bucket ? "" : s3_key(path);
    int length = (int)strcspn(bucket, "/");
    char *address = malloc(strlen(account->endpoint ?: account->region) + 3 * strlen(path) +
                           strlen(query) + 64);
    if (!address)
        return NULL;
    char *at = address;
    if (account->endpoint)
        at += sprintf(at, "%s/%.*s/", account->endpoint, length, bucket);
    else if (memchr(bucket, '.', (size_t)length)) /* AWS's certificate covers one level of names */
        at += sprintf(at, "https://s3.%s.amazonaws.com/%.*s/", account->region, length, bucket);
    else
        at += sprintf(at, "https://%.*s.s3.%s.amazonaws.com/", length, bucket, account->region);
    at = put_escaped(at, key, NAME_LETTERS "~/");
    if (*query)
        sprintf(at, "?%s", query);
    return address;
}

bool s3_query_add(char query[S3_QUERY_BYTES], const char *name, const char *value)
{
    size_t used = strlen(query);
    if (used + strlen(name) + 3 * strlen(value) + 3 > S3_QUERY_BYTES)
        return false;
    char *at = query + used + sprintf(query + used, "%s%s=", used ? "&" : "", name);
    put_escaped(at, value, NAME_LETTERS "~");
    return true;
}
