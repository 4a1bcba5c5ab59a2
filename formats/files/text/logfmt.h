/* The pairs of a line such as: level=info msg="got it" dur=12 */
#pragma once

#include "engine/base/arena.h"

struct logfmt_pair {
    struct text key;
    struct text value; /* as it is written, with any quotes; "true" for a key that stands alone */
};

enum logfmt_step { LOGFMT_PAIR, LOGFMT_END, LOGFMT_BAD };

/* Takes from the front of the line, which has slack. Only later pairs may lack a value. */
enum logfmt_step logfmt_take(struct text *line, bool is_first, struct logfmt_pair *out);
/* A value without its quotes and escapes. Its data is NULL if it is missing. */
struct text logfmt_decode(struct text value, struct arena *arena);
