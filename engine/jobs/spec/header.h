/* The keys before a job file's first stage, and the values of its parameters. */
#pragma once

#include "engine/jobs/spec/timetable.h"
#include "engine/query/parameters.h"

enum { LIMIT_PARAMETERS = 100, LIMIT_PARAMETER_BYTES = 4096 };

enum header_key { KEY_SCHEDULE, KEY_ZONE, KEY_ON_FAILURE, KEY_ON_SUCCESS, HEADER_KEY_COUNT };
extern const char *const HEADER_KEYS[HEADER_KEY_COUNT];

/* Where parameters get values in place of their defaults. Zeroed, it gives none. */
struct bindings {
    struct text given; /* a list, as in parameters.h */
    struct text kept;  /* an earlier header's `to_keep` */
};

struct declaration {
    const char *name, *default_text;
    unsigned line;
};

/* Starts zeroed. */
struct job_header {
    const char *values[HEADER_KEY_COUNT]; /* NULL if not given */
    unsigned lines[HEADER_KEY_COUNT];
    struct declaration declarations[LIMIT_PARAMETERS];
    uint32_t declaration_count;

    const struct zone *zone;
    struct timetable timetable;
    struct text parameters;
    /* Those again, and under "(NAME" each default that gave one, so that an edit to it shows. */
    struct text to_keep;
    bool departs_from_kept; /* a value was given that the kept ones lack */
};

/* Whether the key is one for a header. */
bool header_has_key(struct text name);
int header_add(struct job_header *header, struct text name, struct text value, unsigned line,
               struct arena *arena, struct error *err);
/* Reads the meaning of the values. Sets `line` to that of a fault, or to 0 if it has none. */
int header_interpret(struct job_header *header, struct bindings bindings, struct arena *arena,
                     unsigned *line, struct error *err);

/* Appends a list of the NAME=value words that follow `start`. */
int assignments_read(const char *words, struct buffer *list, struct error *err);
/* Moves past the next value of a header's `to_keep`. False if there is none. */
bool kept_parameters_next(struct text *kept, struct parameter *out);
/* Appends those values as such words. */
void assignments_print(struct text kept, struct buffer *out);
