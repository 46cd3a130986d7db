#include "display.h"

#include "../values.h"
#include "host.h"
#include "job.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LOGGED_PROGRESS_INTERVAL (10 * SECOND)

enum { MESSAGES_KEPT = 8 };

struct display display_open(const char *label)
{
    const char *terminal = getenv("TERM");
    return (struct display){label,
                            isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")),
                            .shown = json_object()};
}

static void erase_progress(struct display *display)
{
    if (display->progress_shown)
        fputs("\r\033[K", stderr);
    display->progress_shown = false;
}

static void show_progress(struct display *display, const char *text)
{
    char line[512];
    struct winsize window = {0};
    snprintf(line, sizeof line, "%s%s%.400s", display->label, *display->label ? ", " : "", text);
    if (display->terminal) {
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        erase_progress(display);
        print_plain(stderr, "%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
        display->progress_shown = true;
    } else if (host_now() >= display->log_progress_at) {
        print_plain(stderr, "%s\n", line);
        display->log_progress_at = host_now() + LOGGED_PROGRESS_INTERVAL;
    }
}

/* fio follows an engine's message with a line that adds only an errno. */
static bool echoes_an_engine(const char *line)
{
    return starts_with(line, "fio: pid=") && strstr(line, "fio-ai");
}

void display_line(struct display *display, const char *host, const char *line, json_t *messages)
{
    if (starts_with(line, PROGRESS_PREFIX)) {
        if (display->label)
            show_progress(display, line + strlen(PROGRESS_PREFIX));
    } else if (*line && !echoes_an_engine(line)) {
        erase_progress(display);
        if (display->label && !json_object_get(display->shown, line))
            print_plain(stderr, "%s%s%s\n", host, *host ? ": " : "", line);
        if (*host)
            json_object_set_new_nocheck(display->shown, line, json_true());
        if (json_array_size(messages) < MESSAGES_KEPT)
            append_once(messages, json_text(line));
    }
}

void display_close(struct display *display)
{
    erase_progress(display);
    json_decref(display->shown);
}
