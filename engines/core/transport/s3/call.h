/* One request at a time, waited for. */
#pragma once

#include "client.h"

struct s3_call {
    struct s3_client *client; /* made by the first request */
    struct s3_reply reply;    /* the last one; its text is this call's */
    bool answered;
};

/* Fails as "cannot <action> <path>: ...", unless with `tolerated`, which is left in the reply. */
bool s3_call(struct s3_call *call, struct s3_request request, const char *action, int tolerated,
             struct fault *fault);
void s3_call_release(struct s3_call *call);
