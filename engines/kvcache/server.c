#include "server.h"

#include "numbers.h"
#include "random.h"

enum user_state { USER_THINKING, USER_LOADING, USER_PREFILLING, USER_STORING, USER_GENERATING };

struct user {
    struct conversation conversation;
    uint64_t conversations; /* that it has finished */
    enum user_state state;
    uint64_t due; /* when its turn arrived, or its thinking, prefill or generating ends */
    uint64_t piece, hit_tokens;
    uint64_t stores_in_flight;
    bool has_stored;
    struct user *next;
};

struct user_queue {
    struct user *first, *last;
};

struct server {
    const struct job *job;
    const struct kvcache *cache;
    struct store store;
    struct arrivals arrivals;
    bool begun, abandoned;
    uint64_t key, users_left, conversations;  /* that are finished */
    struct user_queue idle, loading, storing; /* for an arrival; for a worker */
    struct user **timers;                     /* a heap, by `due` */
    uint64_t timer_count;
    struct user users[];
};

/* A worker that evicts has a place for the new piece before those of its victims are free. */
static uint64_t index_places(const struct kvcache *cache)
{
    return cache->most_files + cache->workers + 1;
}

size_t server_bytes(const struct kvcache *cache)
{
    return sizeof(struct server) +
           cache->all_users * (sizeof(struct user) + sizeof(struct user *)) +
           store_index_bytes(index_places(cache));
}

void server_init(const struct job *job)
{
    const struct kvcache *cache = job->workload;
    struct server *server = job->shared;
    *server = (struct server){
        .job = job,
        .cache = cache,
        .arrivals = arrivals_of(&cache->arrivals, job, 0),
        .key = random_at(hash_text(job->fio.seed, "users"), job->options.first_rank),
        .users_left = cache->all_users,
        .timers = (struct user **)(server->users + cache->all_users),
    };
    server->arrivals.mean_gap /= job->clones; /* one stream serves them all */
    store_init(&server->store, cache->capacity, index_places(cache),
               server->timers + cache->all_users);
}

struct store *server_store(struct server *server)
{
    return &server->store;
}

static void push_front(struct user_queue *queue, struct user *user)
{
    if (!queue->first)
        queue->last = user;
    user->next = queue->first;
    queue->first = user;
}

static void set_timer(struct server *server, struct user *user, enum user_state state, uint64_t due)
{
    user->state = state;
    user->due = due;
    uint64_t at = server->timer_count++;
    for (; at && server->timers[(at - 1) / 2]->due > due; at = (at - 1) / 2)
        server->timers[at] = server->timers[(at - 1) / 2];
    server->timers[at] = user;
}

static struct user *pop_timer(struct server *server)
{
    struct user **timers = server->timers;
    struct user *first = timers[0], *moved = timers[--server->timer_count];
    uint64_t at = 0;
    for (uint64_t child; (child = 2 * at + 1) < server->timer_count; at = child) {
        child += child + 1 < server->timer_count && timers[child + 1]->due < timers[child]->due;
        if (timers[child]->due >= moved->due)
            break;
        timers[at] = timers[child];
    }
    timers[at] = moved;
    return first;
}

static void open_conversation(const struct server *server, struct user *user)
{
    const struct talk *talk = &server->cache->talk;
    uint64_t number = (uint64_t)(user - server->users);
    user->conversation =
        conversation_open(talk, random_at(random_at(server->key, number), user->conversations),
                          (unsigned)(number % talk->kinds));
}

static void await_turn(struct server *server, struct user *user, uint64_t now, uint64_t think_time)
{
    user->state = USER_THINKING;
    if (server->cache->arrivals.rate > 0)
        queue_push(&server->idle, user);
    else
        set_timer(server, user, USER_THINKING, now + think_time);
}

/* The entry of the user's next piece, if that is one of its prompt and has one. */
static uint32_t find_piece(const struct server *server, const struct user *user)
{
    const struct talk *talk = &server->cache->talk;
    return user->piece < conversation_pieces(talk, &user->conversation)
               ? store_find(&server->store,
                            conversation_piece(talk, &user->conversation, user->piece).key)
               : 0;
}

static bool hits(const struct server *server, const struct user *user)
{
    return server->store.entries[find_piece(server, user)].written;
}

static void end_loading(struct server *server, struct user *user, uint64_t now, struct tally *tally)
{
    /* A turn with nothing to load would flatter the percentiles, unless it had to wait. */
    if (user->hit_tokens || now > user->due)
        histogram_add(&tally->latencies[LATENCY_TURN_LOAD], now - smaller(now, user->due));
    uint64_t missed = user->conversation.prompt_tokens - user->hit_tokens;
    set_timer(server, user, USER_PREFILLING, now + missed * server->cache->prefill_time);
}

static void begin_turn(struct server *server, struct user *user, uint64_t now, struct tally *tally)
{
    user->state = USER_LOADING;
    user->piece = user->hit_tokens = 0;
    user->has_stored = false;
    if (hits(server, user))
        queue_push(&server->loading, user);
    else
        end_loading(server, user, now, tally);
}

/* Last piece first, so that eviction shortens a prompt and does not cut off its beginning. */
static void mark_used(struct server *server, struct user *user)
{
    user->piece = conversation_pieces(&server->cache->talk, &user->conversation);
    while (user->piece-- > 0) {
        uint32_t entry = find_piece(server, user);
        if (entry) {
            store_hold(&server->store, entry);
            store_let_go(&server->store, entry);
        }
    }
}

static void end_storing(struct server *server, struct user *user, uint64_t now, struct tally *tally)
{
    if (user->has_stored)
        histogram_add(&tally->latencies[LATENCY_TURN_STORE], now - smaller(now, user->due));
    mark_used(server, user);
    uint64_t generated = user->due + user->conversation.output_tokens * server->cache->decode_time;
    set_timer(server, user, USER_GENERATING, larger(now, generated));
}

/*
 * With arrivals, all users leave together: if they left one by one, the last would have more
 * arrivals than they could take, and the wait would pass for storage's.
 */
static bool leaves(struct server *server, const struct user *user)
{
    const struct kvcache *cache = server->cache;
    if (cache->arrivals.rate == 0)
        return user->conversations == cache->user_conversations;
    if (server->conversations / cache->all_users < cache->user_conversations)
        return false;
    for (; server->idle.first; queue_pop(&server->idle))
        server->users_left--;
    return true;
}

static void end_turn(struct server *server, struct user *user, struct tally *tally)
{
    struct conversation *conversation = &user->conversation;
    uint64_t think_time = conversation->think_time;
    tally->counters[COUNT_TURNS]++;
    tally->counters[COUNT_PROMPT_TOKENS] += conversation->prompt_tokens;
    tally->counters[COUNT_HIT_TOKENS] += user->hit_tokens;
    tally->counters[COUNT_GENERATED_TOKENS] += conversation->output_tokens;
    if (!conversation_next_turn(&server->cache->talk, conversation)) {
        tally->counters[COUNT_CONVERSATIONS]++;
        user->conversations++;
        server->conversations++;
        open_conversation(server, user);
    }
    if (leaves(server, user))
        server->users_left--;
    else
        await_turn(server, user, user->due, think_time);
}

/* Passes over pieces that are in the store or on their way there. False if none is left. */
static bool skip_stored(const struct server *server, struct user *user)
{
    while (find_piece(server, user))
        user->piece++;
    return user->piece < conversation_pieces(&server->cache->talk, &user->conversation);
}

static void ring_timer(struct server *server, struct user *user, struct tally *tally)
{
    if (user->state == USER_THINKING) {
        begin_turn(server, user, user->due, tally);
    } else if (user->state == USER_GENERATING) {
        end_turn(server, user, tally);
    } else if (skip_stored(server, user)) {
        queue_push(&server->storing, user);
    } else {
        end_storing(server, user, user->due, tally);
    }
}

static void begin(struct server *server)
{
    server->begun = true;
    for (struct user *user = server->users; user < server->users + server->cache->all_users;
         user++) {
        open_conversation(server, user);
        /* As if each had just had an answer, so that they do not all speak at once. */
        double left = random_fraction(user->conversation.key);
        await_turn(server, user, crew_started_at(server->job->crew),
                   (uint64_t)(left * (double)user->conversation.think_time));
    }
    if (server->idle.first)
        arrivals_due(&server->arrivals, server->job);
}

uint64_t server_wake_at(const struct server *server)
{
    return smaller(server->timer_count ? server->timers[0]->due : NEVER,
                   server->idle.first ? server->arrivals.due : NEVER);
}

/* Bounded, because turns that touch no storage and take no time could go on for ever. */
static void catch_up(struct server *server, uint64_t now, struct tally *tally)
{
    enum { EVENTS_AT_ONCE = 256 };
    for (unsigned event = 0; event < EVENTS_AT_ONCE && server_wake_at(server) <= now; event++) {
        if (server->timer_count && server->timers[0]->due == server_wake_at(server)) {
            ring_timer(server, pop_timer(server), tally);
            continue;
        }
        struct user *user = queue_pop(&server->idle);
        uint64_t free_since = user->due;
        user->due = arrivals_take(&server->arrivals, server->job);
        begin_turn(server, user, larger(free_since, user->due), tally);
    }
}

static struct task task_of(const struct server *server, struct user *user, struct store_lease lease)
{
    return (struct task){
        .stores = user->state != USER_LOADING,
        .user = (uint32_t)(user - server->users),
        .tokens =
            conversation_piece(&server->cache->talk, &user->conversation, user->piece++).tokens,
        .lease = lease,
        .serial = server->store.entries[lease.entry].serial,
    };
}

static bool take_load(struct server *server, uint64_t now, struct tally *tally, struct task *task)
{
    while (server->loading.first) {
        struct user *user = queue_pop(&server->loading);
        if (hits(server, user)) {
            *task = task_of(server, user, (struct store_lease){.entry = find_piece(server, user)});
            store_hold(&server->store, task->lease.entry);
            return true;
        }
        end_loading(server, user, now, tally);
    }
    return false;
}

static bool take_store(struct server *server, uint64_t now, struct tally *tally, struct task *task)
{
    const struct kvcache *cache = server->cache;
    for (struct user *user; (user = server->storing.first);) {
        if (skip_stored(server, user)) {
            struct piece piece = conversation_piece(&cache->talk, &user->conversation, user->piece);
            struct store_lease lease;
            if (!store_reserve(&server->store, piece.key, kvcache_file_bytes(cache, piece.tokens),
                               &lease))
                return false;
            *task = task_of(server, user, lease);
            user->stores_in_flight++;
            user->has_stored = true;
            if (!skip_stored(server, user)) {
                queue_pop(&server->storing);
                user->state = USER_STORING;
            }
            return true;
        }
        queue_pop(&server->storing);
        user->state = USER_STORING;
        if (!user->stores_in_flight)
            end_storing(server, user, now, tally);
    }
    return false;
}

bool server_take(struct server *server, uint64_t now, struct tally *tally, struct task *task)
{
    if (!server->begun)
        begin(server);
    catch_up(server, now, tally);
    return take_load(server, now, tally, task) || take_store(server, now, tally, task);
}

void server_finish(struct server *server, const struct task *task, uint64_t now,
                   struct tally *tally)
{
    struct user *user = &server->users[task->user];
    server->store.entries[task->lease.entry].written = true;
    store_let_go(&server->store, task->lease.entry);
    tally->counters[task->stores ? COUNT_STORES : COUNT_LOADS]++;
    if (task->stores) {
        if (!--user->stores_in_flight && user->state == USER_STORING)
            end_storing(server, user, now, tally);
        return;
    }
    user->hit_tokens += task->tokens;
    if (hits(server, user))
        push_front(&server->loading, user);
    else
        end_loading(server, user, now, tally);
}

bool server_is_over(const struct server *server)
{
    return !server->users_left;
}

void server_abandon(struct server *server, uint64_t now, struct tally *tally)
{
    uint64_t target = server->cache->arrivals.latency_target;
    if (server->abandoned || server_is_over(server) || !target)
        return;
    server->abandoned = true;
    /* A user who is free takes an arrival at once. */
    if (!server->idle.first)
        tally->counters[COUNT_OVERDUE] +=
            arrivals_abandon(&server->arrivals, server->job, now, target);
    for (const struct user *user = server->users; user < server->users + server->cache->all_users;
         user++)
        tally->counters[COUNT_OVERDUE] += user->state == USER_LOADING && user->due + target < now;
    for (const struct user *user = server->storing.first; user; user = user->next)
        tally->counters[COUNT_BACKLOG]++;
}
