/*
 * Every ai_ option is a plain string to fio, the one type that lets an unset ${VARIABLE} through.
 * The core parses the values. fio copies option structs with memcpy, so the texts lie inline.
 */
#include "adapter.h"

enum { TEXT_ROOM = 32 * 1024 };

struct stored_options {
    void *td; /* fio's */
    unsigned used;
    unsigned text_at[SETTINGS_MOST]; /* 0 when unset */
    char texts[TEXT_ROOM];
};

static struct fio_option table[SETTINGS_MOST + 1];

/* fio gives the value to one callback and the option's identity to the next. */
static unsigned pending_text_at;

static int take_value(void *data, const char *text)
{
    struct stored_options *stored = data;
    if (!text)
        text = "1"; /* a bare name, as for fio's own flags */
    size_t bytes = strlen(text) + 1;
    pending_text_at = 0;
    if (bytes == 1)
        return 0;
    if (1 + stored->used + bytes > TEXT_ROOM) {
        log_err("fio-ai: a job's ai_ options may take %d bytes in all\n", TEXT_ROOM);
        return 1;
    }
    pending_text_at = 1 + stored->used;
    memcpy(stored->texts + pending_text_at, text, bytes);
    stored->used += (unsigned)bytes;
    return 0;
}

static int assign_value(const struct fio_option *option, void *data)
{
    struct stored_options *stored = data;
    if (pending_text_at)
        stored->text_at[option - table] = pending_text_at;
    return 0;
}

static struct fio_option *declare(struct fio_option *option, const struct option_spec *specs)
{
    for (; specs->name && option < table + SETTINGS_MOST; specs++)
        *option++ = (struct fio_option){
            .name = specs->name,
            .lname = specs->name,
            .type = FIO_OPT_STR,
            .cb = take_value,
            .verify = assign_value,
            .help = specs->help,
            .category = FIO_OPT_C_ENGINE,
            .group = FIO_OPT_G_INVALID,
        };
    return option;
}

size_t engine_options_bytes(void)
{
    return sizeof(struct stored_options);
}

struct fio_option *engine_options_table(const struct engine *engine)
{
    struct fio_option *next = declare(table, job_option_specs);
    for (const struct option_group *group = engine->options; group->specs; group++)
        next = declare(next, group->specs);
    return table;
}

size_t engine_options_values(const struct thread_data *td,
                             struct option_value values[SETTINGS_MOST])
{
    const struct stored_options *stored = td->eo;
    size_t count = 0;
    for (size_t slot = 0; table[slot].name; slot++) {
        if (stored->text_at[slot])
            values[count++] =
                (struct option_value){table[slot].name, stored->texts + stored->text_at[slot]};
    }
    return count;
}
