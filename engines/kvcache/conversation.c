#include "conversation.h"

#include "numbers.h"
#include "random.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FIELD(name) offsetof(struct talk, name)

enum { TOKENS_MOST = 1 << 24, TURNS_MOST = 1000, CHUNKS_MOST = 1 << 16 };
enum { DRAW_TURNS, DRAW_PREFIX, DRAW_INPUT, DRAW_OUTPUT, DRAW_THINK, DRAW_PIECE };

static const char *const format_names[] = {"chunks", "entries", NULL};

const struct option_spec talk_option_specs[] = {
    {"ai_format", OPTION_CHOICE, FIELD(format), "chunks", ROLE_FACT, .choices = format_names,
     .help = "LMCache's file per chunk, or a synced npy file for what each turn adds"},
    {"ai_chunk_tokens", OPTION_COUNT, FIELD(chunk_tokens), "256", ROLE_FACT, .least = 1,
     .most = TOKENS_MOST, .help = "Tokens in a chunk"},
    {"ai_prefixes", OPTION_COUNT, FIELD(prefixes), "1", ROLE_FACT, .least = 1, .most = 1e9,
     .help = "Shared prefixes, such as system prompts. Each conversation opens with one"},
    {"ai_prefix_tokens", OPTION_COUNT, FIELD(prefix_tokens), "0", ROLE_FACT, .most = TOKENS_MOST,
     .help = "Tokens in a shared prefix; 0 is none"},
    {"ai_turns", OPTION_TEXT, FIELD(turns.text), "4", ROLE_FACT,
     .help =
         "Turns in a conversation: a number, a range such as 2-8, or one of those for each kind "
         "of user, as in 1-2/4-8"},
    {"ai_context_tokens", OPTION_TEXT, FIELD(context.text), "512-4096", ROLE_FACT,
     .help = "Tokens that a conversation's first turn adds to the prefix. Ranges as in ai_turns"},
    {"ai_follow_up_tokens", OPTION_TEXT, FIELD(follow_up.text), "32-512", ROLE_FACT,
     .help = "Tokens that the user adds in each later turn. Ranges as in ai_turns"},
    {"ai_output_tokens", OPTION_TEXT, FIELD(output.text), "50-200", ROLE_FACT,
     .help = "Tokens generated in each turn. Ranges as in ai_turns"},
    {"ai_think_time", OPTION_TEXT, FIELD(think.text), "0", ROLE_FACT,
     .help = "A user's pause after each answer, such as 100ms-500ms. Ranges as in ai_turns"},
    {0},
};

struct range_syntax {
    bool (*parse)(const char *text, uint64_t *value);
    struct range allowed;
    const char *expected;
};

static bool parse_end(const char *text, size_t length, const struct range_syntax *syntax,
                      uint64_t *value)
{
    char word[32];
    for (; length && *text == ' '; length--)
        text++;
    snprintf(word, sizeof word, "%.*s", (int)smaller(length, sizeof word), text);
    for (size_t end = strlen(word); end && word[end - 1] == ' '; end--)
        word[end - 1] = '\0';
    return length < sizeof word && syntax->parse(word, value) && *value >= syntax->allowed.least &&
           *value <= syntax->allowed.most;
}

/* Slashes divide the list, so that 16,384 is refused and not taken for two numbers. */
static bool parse_ranges(struct ranges *ranges, const struct range_syntax *syntax)
{
    for (const char *text = ranges->text; ranges->count < USER_KINDS_MOST; text++) {
        struct range *range = &ranges->of[ranges->count++];
        size_t length = strcspn(text, "/"), low = strcspn(text, "/-");
        size_t high_at = low < length ? low + 1 : 0;
        if (!parse_end(text, low, syntax, &range->least) ||
            !parse_end(text + high_at, length - high_at, syntax, &range->most) ||
            range->least > range->most)
            return false;
        text += length;
        if (!*text)
            return true;
    }
    return false;
}

static struct range range_of(const struct ranges *ranges, unsigned kind)
{
    return ranges->of[kind % ranges->count];
}

static bool read_ranges(struct talk *talk, struct fault *fault)
{
    static const struct range_syntax
        turns = {parse_count, {1, TURNS_MOST}, "1 to 1000 turns, such as 4 or 2-8"},
        tokens = {parse_count, {1, TOKENS_MOST}, "1 to 16777216 tokens, such as 512 or 512-4096"},
        times = {parse_time, {0, 86400 * SECOND}, "at most a day, such as 1s or 100ms-500ms"};
    const struct {
        const char *name;
        struct ranges *ranges;
        const struct range_syntax *syntax;
    } options[] = {
        {"ai_turns", &talk->turns, &turns},
        {"ai_context_tokens", &talk->context, &tokens},
        {"ai_follow_up_tokens", &talk->follow_up, &tokens},
        {"ai_output_tokens", &talk->output, &tokens},
        {"ai_think_time", &talk->think, &times},
    };
    const char *first_list = NULL;
    talk->kinds = 1;
    for (size_t at = 0; at < COUNT_OF(options); at++) {
        struct ranges *ranges = options[at].ranges;
        if (!parse_ranges(ranges, options[at].syntax))
            return fail_input(fault, "%s=%s: expected %s, or up to %d of those with / between them",
                              options[at].name, ranges->text, options[at].syntax->expected,
                              USER_KINDS_MOST);
        if (ranges->count == 1)
            continue;
        if (first_list && ranges->count != talk->kinds)
            return fail_input(fault, "%s lists %u kinds of user, and %s lists %u", first_list,
                              talk->kinds, options[at].name, ranges->count);
        first_list = options[at].name;
        talk->kinds = ranges->count;
    }
    return true;
}

static struct range later_turn_tokens(const struct talk *talk, unsigned kind)
{
    struct range output = range_of(&talk->output, kind), added = range_of(&talk->follow_up, kind);
    return (struct range){output.least + added.least, output.most + added.most};
}

static uint64_t longest_prompt_of(const struct talk *talk, unsigned kind)
{
    return talk->prefix_tokens + range_of(&talk->context, kind).most +
           (range_of(&talk->turns, kind).most - 1) * later_turn_tokens(talk, kind).most;
}

uint64_t talk_longest_prompt(const struct talk *talk)
{
    uint64_t longest = 0;
    for (unsigned kind = 0; kind < talk->kinds; kind++)
        longest = larger(longest, longest_prompt_of(talk, kind));
    return longest;
}

/* Users who never touch storage would take any number of turns in no time. */
static bool check_chunks(const struct talk *talk, struct fault *fault)
{
    for (unsigned kind = 0; kind < talk->kinds; kind++) {
        uint64_t longest = longest_prompt_of(talk, kind);
        if (longest < talk->chunk_tokens || longest > CHUNKS_MOST * talk->chunk_tokens)
            return fail_input(fault,
                              "ai_chunk_tokens=%" PRIu64 ": a user's longest prompt, of %" PRIu64
                              " tokens, must fill 1 to %d chunks",
                              talk->chunk_tokens, longest, CHUNKS_MOST);
    }
    return true;
}

bool talk_resolve(struct talk *talk, const struct settings *settings, struct fault *fault)
{
    static const char *const chunking[] = {"ai_chunk_tokens", NULL};
    static const char *const sharing[] = {"ai_prefixes", NULL};
    if (!read_ranges(talk, fault) ||
        (!talk->prefix_tokens &&
         !settings_refuse(settings, sharing, "with ai_prefix_tokens=0", fault)))
        return false;
    uint64_t longest = talk_longest_prompt(talk);
    if (longest > TOKENS_MOST)
        return fail_input(fault, "a conversation could reach %" PRIu64 " tokens; the limit is %d",
                          longest, TOKENS_MOST);
    return talk->format == PIECES_CHUNKS
               ? check_chunks(talk, fault)
               : settings_refuse(settings, chunking, "with ai_format=entries", fault);
}

static void widen(struct range *range, struct range other)
{
    *range = (struct range){smaller(range->least, other.least), larger(range->most, other.most)};
}

struct range talk_piece_tokens(const struct talk *talk)
{
    if (talk->format == PIECES_CHUNKS)
        return (struct range){talk->chunk_tokens, talk->chunk_tokens};
    struct range all = {talk->prefix_tokens ? talk->prefix_tokens : NEVER, talk->prefix_tokens};
    for (unsigned kind = 0; kind < talk->kinds; kind++) {
        widen(&all, range_of(&talk->context, kind));
        if (range_of(&talk->turns, kind).most > 1)
            widen(&all, later_turn_tokens(talk, kind));
    }
    return all;
}

static uint64_t draw(const struct ranges *ranges, const struct conversation *conversation,
                     unsigned what, uint64_t turn)
{
    struct range range = range_of(ranges, conversation->kind);
    return range.least +
           random_at(random_at(conversation->key, what), turn) % (range.most - range.least + 1);
}

/* The answer to one turn joins the prompt, and so the store, with the next. */
static uint64_t tokens_added(const struct talk *talk, const struct conversation *conversation,
                             uint64_t turn)
{
    return turn ? draw(&talk->output, conversation, DRAW_OUTPUT, turn - 1) +
                      draw(&talk->follow_up, conversation, DRAW_INPUT, turn)
                : draw(&talk->context, conversation, DRAW_INPUT, 0);
}

static void draw_turn(const struct talk *talk, struct conversation *conversation)
{
    uint64_t turn = conversation->turn;
    conversation->prompt_tokens += tokens_added(talk, conversation, turn);
    conversation->output_tokens = draw(&talk->output, conversation, DRAW_OUTPUT, turn);
    conversation->think_time = draw(&talk->think, conversation, DRAW_THINK, turn);
}

struct conversation conversation_open(const struct talk *talk, uint64_t key, unsigned kind)
{
    struct conversation conversation = {
        .key = key,
        .prefix_key = random_at(key, DRAW_PREFIX) % talk->prefixes,
        .kind = kind,
        .prompt_tokens = talk->prefix_tokens,
    };
    conversation.turns = draw(&talk->turns, &conversation, DRAW_TURNS, 0);
    draw_turn(talk, &conversation);
    return conversation;
}

bool conversation_next_turn(const struct talk *talk, struct conversation *conversation)
{
    if (++conversation->turn == conversation->turns)
        return false;
    draw_turn(talk, conversation);
    return true;
}

uint64_t conversation_pieces(const struct talk *talk, const struct conversation *conversation)
{
    return talk->format == PIECES_CHUNKS ? conversation->prompt_tokens / talk->chunk_tokens
                                         : (talk->prefix_tokens > 0) + conversation->turn + 1;
}

struct piece conversation_piece(const struct talk *talk, const struct conversation *conversation,
                                uint64_t index)
{
    bool chunks = talk->format == PIECES_CHUNKS;
    uint64_t shared = chunks ? talk->prefix_tokens / talk->chunk_tokens : talk->prefix_tokens > 0;
    uint64_t owner = index < shared ? conversation->prefix_key : conversation->key;
    return (struct piece){
        .key = random_at(random_at(owner, DRAW_PIECE), index),
        .tokens = chunks           ? talk->chunk_tokens
                  : index < shared ? talk->prefix_tokens
                                   : tokens_added(talk, conversation, index - shared),
    };
}
