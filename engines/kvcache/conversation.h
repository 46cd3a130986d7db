/*
 * What users say, as a function of a key. A conversation opens with one of the shared prefixes, and
 * each turn's prompt is all that came before it and some more. A prompt's KV cache is stored in
 * pieces: chunks of equal length, or an entry for the prefix and for what each turn adds.
 */
#pragma once

#include "options.h"

enum { USER_KINDS_MOST = 8 };

/* Uniform ranges, one for each kind of user or one for all. */
struct ranges {
    const char *text;
    unsigned count;
    struct range {
        uint64_t least, most;
    } of[USER_KINDS_MOST];
};

enum piece_format { PIECES_CHUNKS, PIECES_ENTRIES };

struct talk {
    unsigned format;
    uint64_t chunk_tokens, prefixes, prefix_tokens;
    struct ranges turns, context, follow_up, output, think;
    unsigned kinds;
};

extern const struct option_spec talk_option_specs[];

bool talk_resolve(struct talk *talk, const struct settings *settings, struct fault *fault);

/* Bounds, in tokens. */
uint64_t talk_longest_prompt(const struct talk *talk);
struct range talk_piece_tokens(const struct talk *talk);

struct conversation {
    uint64_t key, prefix_key;
    unsigned kind;
    uint64_t turn, turns;
    uint64_t prompt_tokens, output_tokens, think_time; /* of this turn */
};

struct conversation conversation_open(const struct talk *talk, uint64_t key, unsigned kind);

/* False after the last turn. */
bool conversation_next_turn(const struct talk *talk, struct conversation *conversation);

struct piece {
    uint64_t key; /* equal in two conversations if all is equal up to the piece's end */
    uint64_t tokens;
};

/* Of this turn's prompt. A chunk that is not full is not stored. */
uint64_t conversation_pieces(const struct talk *talk, const struct conversation *conversation);
struct piece conversation_piece(const struct talk *talk, const struct conversation *conversation,
                                uint64_t index);
