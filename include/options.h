/*
 * An option is declared once, in a table. fio's parser, profiles, records and the manual all work
 * from that table. A job's value beats the profile's, which beats the default.
 */
#pragma once

#include "fault.h"

#include <stddef.h>
#include <stdint.h>

enum option_type {
    OPTION_COUNT,  /* uint64_t */
    OPTION_BYTES,  /* uint64_t */
    OPTION_TIME,   /* uint64_t, nanoseconds */
    OPTION_NUMBER, /* double */
    OPTION_FLAG,   /* bool */
    OPTION_CHOICE, /* unsigned: the index into `choices` */
    OPTION_TEXT,   /* const char *, NULL when unset */
};

enum option_role {
    ROLE_TUNING,   /* anyone may change it */
    ROLE_SCENARIO, /* the job file's choice; part of the workload hash */
    ROLE_FACT,     /* the profile's; hashed, and a job that changes it is not comparable */
};

struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;        /* of its field in the table's struct */
    const char *fallback; /* the default as a user would type it; NULL leaves the field zero */
    enum option_role role;
    const char *help;
    double least, most;         /* of numeric types; `most` 0 is no limit */
    const char *const *choices; /* ends with NULL */
};

/* A table, which ends with a NULL name, and where its struct lies within a larger one. */
struct option_group {
    const struct option_spec *specs;
    size_t offset;
};

enum origin { ORIGIN_DEFAULT, ORIGIN_PROFILE, ORIGIN_JOB };

struct setting {
    const struct option_spec *spec;
    void *field;
    char *text; /* NULL when unset */
    enum origin origin;
    bool changed; /* the job's value differs from the profile's or the default */
};

enum { SETTINGS_MOST = 160 };

struct settings {
    struct setting all[SETTINGS_MOST];
    size_t count;
};

/* Adds a table's options, with their defaults stored in `values`. */
bool settings_declare(struct settings *settings, const struct option_spec *specs, void *values,
                      struct fault *fault);
bool setting_assign(struct setting *setting, const char *text, enum origin origin,
                    struct fault *fault);
struct setting *settings_find(struct settings *settings, const char *name);
enum origin settings_origin(const struct settings *settings, const char *name);
void settings_release(struct settings *settings);

/* The same for equal values of the facts and the scenario, however they were spelt. */
uint64_t settings_hash(const struct settings *settings);

/* Refuses any of `names` (ending with NULL) that the job set, as having no effect `when`. */
bool settings_refuse(const struct settings *settings, const char *const *names, const char *when,
                     struct fault *fault);

/* The same for a whole table, but for the names in `spared`, which may be NULL. */
bool settings_refuse_table(const struct settings *settings, const struct option_spec *specs,
                           const char *const *spared, const char *when, struct fault *fault);

/* Applies a shipped profile or a profile file, for an accelerator type or (NULL) its default. */
bool profile_apply(struct settings *settings, const char *profile, const char *accel_type,
                   struct fault *fault);
