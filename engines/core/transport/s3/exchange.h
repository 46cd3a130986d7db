/* One request on one libcurl handle: what is sent, and what its outcome means. */
#pragma once

#include "client.h"

#include <curl/curl.h>

struct exchange {
    CURL *handle;
    const struct s3_account *account;
    struct curl_slist *headers, *headers_if_new;

    struct s3_request request;
    struct s3_reply reply;
    size_t text_room;

    /* Of the current attempt. */
    uint64_t sent;
    unsigned transmissions;
    bool overflowed;
    char breakdown[CURL_ERROR_SIZE];

    /* The client's. */
    unsigned attempts;
    uint64_t first_attempt_at, retry_at;
    struct exchange *next, *next_made;
};

struct exchange *exchange_create(const struct s3_account *account);
void exchange_destroy(struct exchange *exchange);

bool exchange_prepare(struct exchange *exchange, const struct s3_request *request);
void exchange_begin_attempt(struct exchange *exchange);

/* Fills in the reply. Returns why another attempt might do better, or RETRY_CAUSES. */
enum retry_cause exchange_judge(struct exchange *exchange, CURLcode outcome);
