#ifdef HAVE_CURL
#include "../backends.h"
#include "exchange.h"
#include "host.h"
#include "numbers.h"
#include "text.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_BACKOFF (25 * MILLISECOND)
#define RETRYING_MOST (120 * SECOND)

/* A store that has never answered is more likely misnamed than busy. */
enum { ATTEMPTS_AT_A_STRANGER = 3 };

enum { DOUBLINGS_MOST = 7, EVENTS_AT_ONCE = 64, WARM_CONNECTIONS_MOST = 128 };

struct s3_client {
    struct s3_account account;
    CURLM *multi;
    int sockets; /* an epoll set */
    uint64_t timer_at;
    bool ever_connected;
    unsigned warming;
    struct exchange *made, *spare, *backing_off;
};

static int watch_socket(CURL *handle, curl_socket_t socket, int what, void *context, void *watched)
{
    (void)handle;
    struct s3_client *client = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) |
                                    (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(client->sockets, EPOLL_CTL_DEL, socket, NULL);
        return 0;
    }
    if (!watched)
        curl_multi_assign(client->multi, socket, client);
    return epoll_ctl(client->sockets, watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct s3_client *client = context;
    client->timer_at = milliseconds < 0 ? NEVER : host_now() + (uint64_t)milliseconds * MILLISECOND;
    return 0;
}

static bool start_client(struct s3_client *client, unsigned connections, struct fault *fault)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(client->multi = curl_multi_init()))
        return fail_io(fault, EIO, "cannot start libcurl");
    if ((client->sockets = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return fail_errno(fault, "watch", "connections");
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)connections + 1);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return true;
}

struct s3_client *s3_client_create(unsigned connections, struct fault *fault)
{
    struct s3_client *client = malloc(sizeof *client);
    if (!client) {
        fail_memory(fault);
        return NULL;
    }
    *client = (struct s3_client){.sockets = -1, .timer_at = NEVER};
    if (s3_account_load(&client->account, fault) && start_client(client, connections, fault))
        return client;
    s3_client_destroy(client);
    return NULL;
}

void s3_client_destroy(struct s3_client *client)
{
    if (!client)
        return;
    for (struct exchange *exchange; (exchange = client->made);) {
        client->made = exchange->next_made;
        exchange_destroy(exchange);
    }
    curl_multi_cleanup(client->multi);
    if (client->sockets >= 0)
        close(client->sockets);
    s3_account_release(&client->account);
    free(client);
}

static void push(struct exchange **stack, struct exchange *exchange)
{
    exchange->next = *stack;
    *stack = exchange;
}

static bool attempt(struct s3_client *client, struct exchange *exchange)
{
    exchange->attempts++;
    exchange_begin_attempt(exchange);
    return curl_multi_add_handle(client->multi, exchange->handle) == CURLM_OK;
}

bool s3_client_send(struct s3_client *client, const struct s3_request *request)
{
    struct exchange *exchange = client->spare;
    if (exchange) {
        client->spare = exchange->next;
    } else if ((exchange = exchange_create(&client->account))) {
        exchange->next_made = client->made;
        client->made = exchange;
    } else {
        return false;
    }
    exchange->attempts = 0;
    exchange->first_attempt_at = host_now();
    if (exchange_prepare(exchange, request) && attempt(client, exchange))
        return true;
    push(&client->spare, exchange);
    return false;
}

static void conclude(struct s3_client *client, struct exchange *exchange, CURLcode outcome)
{
    struct s3_reply *reply = &exchange->reply;
    enum retry_cause cause = exchange_judge(exchange, outcome);
    client->ever_connected |= exchange->transmissions > 0;
    uint64_t attempts = client->account.most_attempts;
    if (!client->ever_connected)
        attempts = smaller(attempts, ATTEMPTS_AT_A_STRANGER);
    if (cause != RETRY_CAUSES && exchange->attempts < attempts &&
        host_now() - exchange->first_attempt_at < RETRYING_MOST) {
        uint64_t half = (FIRST_BACKOFF << smaller(exchange->attempts - 1, DOUBLINGS_MOST)) / 2;
        reply->notes.retries[cause]++;
        exchange->retry_at = host_now() + half + host_nonce() % half;
        push(&client->backing_off, exchange);
        return;
    }
    if (reply->error && exchange->attempts > 1)
        text_append(reply->reason, sizeof reply->reason, ", after %u attempts", exchange->attempts);
    exchange->request.done(exchange->request.owner, exchange->request.subject, reply);
    push(&client->spare, exchange);
}

/* Each request is concluded before the next socket is read, so that it is stamped on time. */
static bool act(struct s3_client *client, curl_socket_t socket, int events)
{
    int count;
    if (curl_multi_socket_action(client->multi, socket, events, &count) != CURLM_OK)
        return false;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        CURLcode outcome = message->data.result;
        void *exchange;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
        curl_multi_remove_handle(client->multi, message->easy_handle);
        conclude(client, exchange, outcome);
    }
    return true;
}

/* Starts the retries that are due, and brings the deadline forward to the next one. */
static bool resume_retries(struct s3_client *client, uint64_t *deadline)
{
    uint64_t now = host_now();
    for (struct exchange **link = &client->backing_off, *exchange; (exchange = *link);) {
        if (exchange->retry_at > now) {
            *deadline = smaller(*deadline, exchange->retry_at);
            link = &exchange->next;
            continue;
        }
        *link = exchange->next;
        if (!attempt(client, exchange))
            return false;
    }
    return true;
}

static int sleep_until(const struct s3_client *client, uint64_t deadline, int doorbell)
{
    struct pollfd bells[] = {{client->sockets, POLLIN, 0}, {doorbell, POLLIN, 0}};
    struct timespec timeout = time_until(deadline);
    if (ppoll(bells, COUNT_OF(bells), &timeout, NULL) < 0)
        return errno == EINTR ? 0 : errno;
    eventfd_t rings;
    if (bells[1].revents)
        eventfd_read(doorbell, &rings);
    return 0;
}

int s3_client_wait(struct s3_client *client, uint64_t deadline, int doorbell)
{
    if (!resume_retries(client, &deadline))
        return ENOMEM;
    deadline = smaller(deadline, client->timer_at);
    int error = deadline > host_now() ? sleep_until(client, deadline, doorbell) : 0;
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(client->sockets, events, EVENTS_AT_ONCE, 0);
    for (int index = 0; index < count; index++) {
        uint32_t ready = events[index].events;
        if (!act(client, events[index].data.fd,
                 (ready & (EPOLLIN | EPOLLERR | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                     (ready & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0)))
            return EIO;
    }
    if (client->timer_at <= host_now()) {
        /* libcurl does not announce a timer again if it fires a moment early. */
        long milliseconds;
        if (!act(client, CURL_SOCKET_TIMEOUT, 0) ||
            curl_multi_timeout(client->multi, &milliseconds) != CURLM_OK)
            return EIO;
        set_timer(client->multi, milliseconds, client);
    }
    return error;
}

static void count_down(void *waiting, void *subject, const struct s3_reply *reply)
{
    (void)subject, (void)reply;
    --*(unsigned *)waiting;
}

void s3_client_warm_up(struct s3_client *client, const char *path, unsigned connections)
{
    const char *endpoint = client->account.endpoint;
    if (endpoint && strncmp(endpoint, "http://", 7) == 0)
        return;
    struct s3_request request = {S3_HEAD, path, .of_bucket = true, .done = count_down,
                                 .owner = &client->warming};
    while (client->warming < smaller(connections, WARM_CONNECTIONS_MOST) &&
           s3_client_send(client, &request))
        client->warming++;
    while (client->warming && s3_client_wait(client, host_now() + SECOND, -1) == 0)
        continue;
}
#endif
