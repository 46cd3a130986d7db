#include "hearing.h"

#include "../values.h"
#include "fleet.h"
#include "host.h"
#include "job.h"
#include "numbers.h"
#include "standing.h"
#include "units.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_MOST_BYTES (256 * MIB)
#define GREETING_SECONDS 10.0 /* to connect, and to start fio */

/* What does not fit is dropped, and so does not parse. */
static void grow(struct growing_text *text, const char *bytes, size_t count)
{
    size_t needed = text->length + count + 1;
    if (needed > text->room) {
        char *grown = needed <= TEXT_MOST_BYTES ? realloc(text->text, 2 * needed) : NULL;
        if (!grown)
            return;
        text->text = grown;
        text->room = 2 * needed;
    }
    memcpy(text->text + text->length, bytes, count);
    text->text[text->length += count] = '\0';
}

/* A section's later record takes the place of its earlier one. */
static void take_record(struct hearing *hearing, const char *text)
{
    json_t *earlier, *record = json_loads(text, 0, NULL), *records = hearing->launch->records;
    size_t index;
    if (!record)
        return;
    json_array_foreach (records, index, earlier) {
        if (text_is(earlier, "name", text_at(record, "name")))
            break;
    }
    json_array_remove(records, index);
    json_array_append_new(records, record);
    hearing->failed |= member_at(record, "error") && !text_is(record, "error.kind", "interrupted");
}

/* What a server says of every job, whatever the client's output format. */
static bool is_chatter(const char *line)
{
    return starts_with(line, "hostname=") || starts_with(line, "Starting ") ||
           strcmp(line, "...") == 0 || strstr(line, ": (g=") ||
           strstr(line, ": Laying out IO file");
}

static void take_line(struct hearing *hearing, char *line)
{
    /* fio's client puts the server's name first. */
    if (*line == '<' && strstr(line, "> "))
        line = strstr(line, "> ") + 2;
    if (starts_with(line, RECORD_PREFIX)) {
        take_record(hearing, line + strlen(RECORD_PREFIX));
        hearing->timed = false;
    } else if (starts_with(line, PULSE_PREFIX)) {
        hearing->timed = parse_number(line + strlen(PULSE_PREFIX), &hearing->unanswered);
    } else if (starts_with(line, PROGRESS_PREFIX)) {
        if (hearing->shows_progress)
            display_line(hearing->display, "", line, NULL);
        if (hearing->timed)
            return;
    } else {
        if (hearing->statistics.length || strcmp(line, "{") == 0) {
            grow(&hearing->statistics, line, strlen(line));
            grow(&hearing->statistics, "\n", 1);
        } else if (!is_chatter(line)) {
            display_line(hearing->display, hearing->name, line, hearing->launch->messages);
        }
        return;
    }
    hearing->greeted = true;
    hearing->heard_at = host_now();
}

void hearing_take(struct hearing *hearing, const char *bytes, size_t count)
{
    for (const char *end; (end = memchr(bytes, '\n', count));) {
        grow(&hearing->line, bytes, (size_t)(end - bytes));
        if (hearing->line.length)
            take_line(hearing, hearing->line.text);
        hearing->line.length = 0;
        count -= (size_t)(end + 1 - bytes);
        bytes = end + 1;
    }
    grow(&hearing->line, bytes, count);
}

static const char *message_with(const struct launch *launch, const char *words)
{
    size_t index;
    json_t *message;
    json_array_foreach (launch->messages, index, message) {
        if (strstr(text_of(message), words))
            return text_of(message);
    }
    return NULL;
}

/* By a signal, and not by the news that another host had failed. */
static bool was_interrupted(const struct launch *launch)
{
    size_t index;
    json_t *record;
    json_array_foreach (launch->records, index, record) {
        if (starts_with(text_at(record, "error.message"), "interrupted"))
            return true;
    }
    return false;
}

void hearing_end(struct hearing *hearing)
{
    struct launch *launch = hearing->launch;
    hearing_take(hearing, "\n", 1);
    launch->fio = fio_output_parse(hearing->statistics.text);
    free(hearing->line.text);
    free(hearing->statistics.text);
    hearing->line = hearing->statistics = (struct growing_text){0};
    const char *unreached =
        message_with(launch, "fio: connect") ?: message_with(launch, "failed to resolve");
    if (launch->failure)
        return;
    if (unreached && !hearing->greeted)
        launch->failure = json_format("unreachable (%s): start fio --server there", unreached);
    else if (message_with(launch, " disconnected") && !launch->interrupted && hearing->greeted &&
             !hearing->failed)
        launch->failure = json_string("died: its fio server closed the connection");
    else if (was_interrupted(launch) && !launch->interrupted && !hearing->failed)
        launch->failure = json_string("something on that host interrupted its fio");
}

bool hearing_has_stalled(struct hearing *hearing, double timeout)
{
    double silence = in_seconds(host_now() - hearing->heard_at),
           patience = FLEET_PATIENCE * timeout;
    const char *advice = "if it is only slow, raise --host-timeout";
    double allowed = !hearing->greeted ? timeout + GREETING_SECONDS
                     : hearing->timed  ? timeout
                                       : patience + hearing->quiet_seconds;
    if (silence > allowed)
        hearing->launch->failure =
            json_format("%s: nothing came from it for %s; %s",
                        hearing->greeted ? "stalled" : "unreachable or stalled",
                        show_seconds(silence).text, advice);
    else if (hearing->timed && hearing->unanswered > patience)
        hearing->launch->failure = json_format("stalled: its storage has not answered for %s; %s",
                                               show_seconds(hearing->unanswered).text, advice);
    return hearing->launch->failure;
}
