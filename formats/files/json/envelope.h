/*
 * All that lies between records: white space, an array's commas and brackets, and the objects
 * around the array. It is validated as it streams past, so it may be of any size.
 *
 * A function here leaves the window at the start of a record, or at the end of the input. It
 * returns 0, ENVELOPE_FAULT with `fault` set and the window at that place, or a negative errno with
 * `err`.
 */
#pragma once

#include "formats/files/json/syntax.h"

enum { ENVELOPE_FAULT = 1 };

/* The arrays of objects that lie least deep in one object, reached through keys alone. */
struct candidates {
    uint32_t count, depth;
    struct buffer first; /* the keys that lead to it */
};

/* Set the first five; the rest starts zeroed. */
struct envelope {
    struct window *window;
    size_t block_bytes;
    struct error *err;
    struct json_syntax syntax; /* its depth follows the array last entered */
    struct text wanted;        /* the array's keys, with a dot or a NUL between them */

    struct buffer path; /* the keys that lead to the window's place, each ending in a NUL */
    struct candidates candidates;
    uint64_t survey_start;
    bool is_survey, met_null, met_empty_array;
    struct arena scratch;
    struct error fault;
};

#define SCOPED_ENVELOPE __attribute__((cleanup(envelope_free))) struct envelope

/* From the start of a file. */
int envelope_find_first(struct envelope *envelope);
/* From just past a record. In an array, `path` must hold the array's keys. */
int envelope_find_next(struct envelope *envelope);
/*
 * From the start of a file's first object, to no place in particular. Returns 1 if the file is to
 * be read as the array in `candidates`, or 0. It trusts the head of a large file: the scan finds
 * out.
 */
int envelope_survey(struct envelope *envelope);
/* The keys as a user writes them. */
struct excerpt envelope_path_name(struct text path);
void envelope_free(struct envelope *envelope);
