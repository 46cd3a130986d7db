/* In a build without libcurl no client can be made, so nothing else here is ever reached. */
#ifndef HAVE_CURL
#include "client.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct s3_client *s3_client_create(unsigned connections, struct fault *fault)
{
    fail_input(fault, "this build has no S3. Install libcurl 7.88 or later and Expat "
                      "(libcurl4-gnutls-dev and libexpat1-dev, or libcurl-devel and expat-devel), "
                      "then run make clean all");
    return NULL;
}

void s3_client_destroy(struct s3_client *client)
{
}

void s3_client_warm_up(struct s3_client *client, const char *path, unsigned connections)
{
}

bool s3_client_send(struct s3_client *client, const struct s3_request *request)
{
    return false;
}

int s3_client_wait(struct s3_client *client, uint64_t deadline, int doorbell)
{
    return ENOSYS;
}

bool s3_xml_visit(const char *xml, size_t bytes,
                  void (*visit)(void *context, const char *name, const char *text), void *context)
{
    return false;
}

bool s3_xml_find(const char *xml, size_t bytes, const char *name, char *text, size_t size)
{
    return false;
}
#endif
