#include "kvcache/conversation.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

static void check_conversation(const struct talk *talk, unsigned kind)
{
    struct range allowed = talk_piece_tokens(talk);
    struct conversation conversation = conversation_open(talk, kind, kind);
    do {
        uint64_t last = conversation_pieces(talk, &conversation) - 1;
        uint64_t tokens = conversation_piece(talk, &conversation, last).tokens;
        if (conversation.prompt_tokens > talk_longest_prompt(talk) || tokens < allowed.least ||
            tokens > allowed.most)
            abort();
    } while (conversation_next_turn(talk, &conversation));
}

/* The input is the lists of ranges, one to a line. The last line stands for those missing. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct settings settings;
    struct talk talk = {PIECES_ENTRIES, .prefixes = 2, .prefix_tokens = length % 3};
    struct ranges *lists[] = {&talk.turns, &talk.context, &talk.follow_up, &talk.output};
    char *text = strndup((const char *)bytes, length), *rest = text, *line = NULL;
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        lists[index]->text = line = rest ? strsep(&rest, "\n") : line;
    talk.think.text = rest ? rest : "0";
    struct fault fault = {0};
    if (talk_resolve(&talk, &settings, &fault)) {
        for (unsigned kind = 0; kind < talk.kinds; kind++)
            check_conversation(&talk, kind);
    }
    free(text);
    return 0;
}
