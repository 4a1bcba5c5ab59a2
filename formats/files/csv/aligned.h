/* Columns that are aligned with spaces, as df, ps and vmstat print them. */
#pragma once

#include "formats/files/csv/syntax.h"

/*
 * Returns how many fields the line has, and sets that many of `out`, if it is not NULL, to their
 * texts as written. While the syntax has no width, each word is a field.
 */
uint32_t aligned_split(struct text line, const struct syntax *syntax, struct value *out,
                       bool *overflows);

static inline bool aligned_is_quoted(struct text field, const struct syntax *syntax)
{
    return syntax->has_quotes && field.size > 1 && *field.data == '"' &&
           field.data[field.size - 1] == '"';
}

/*
 * Sets the syntax's width and cuts from a header and the `count` lines below it. Returns the names,
 * which lie in the header's text; or NULL if it leaves the syntax as it is.
 */
struct value *aligned_learn(struct text header, const struct text *lines, uint32_t count,
                            struct syntax *syntax, struct arena *arena);
