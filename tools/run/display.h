/* fio's messages and the engines' progress, on standard error. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct display {
    const char *label; /* NULL shows nothing */
    bool terminal, progress_shown;
    uint64_t log_progress_at;
    json_t *shown; /* what hosts have said, which others need not repeat */
};

struct display display_open(const char *label);

/* One line from a host's fio, or with "" from this one's. The first few are added to `messages`. */
void display_line(struct display *display, const char *host, const char *line, json_t *messages);

void display_close(struct display *display);
