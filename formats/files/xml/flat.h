/*
 * The fast path, for records that are one empty element: <row a="1" b="2"/>.
 *
 * Between its values, such a record is a few short strings that repeat all through a dump:
 * `<row a="`, `" b="` and `"/>` up to the next `<`. Each of these gaps runs from one mark to the
 * next. A gap is parsed when first met and looked up from then on, so a value is never walked.
 */
#pragma once

#include "formats/files/window.h"
#include "formats/files/xml/rows.h"

enum { GAP_SHORT_BYTES = 32, GAP_CACHE_BITS = 9, FLAT_MOST_BYTES = 1 << 20 };

/* What a gap says. */
struct gap {
    uint16_t column; /* its id among the rows' names, or a GAP_ code */
    uint16_t slot;
};

/* Set the first two fields; the rest starts zeroed. */
struct flat {
    struct rows *rows;
    char quote;

    struct buffer marks;
    uint32_t mark_count, next_mark;
    uint64_t marked_from, marked_to;

    struct cached_gap {
        uint64_t words[GAP_SHORT_BYTES / 8];
        uint32_t size;
        struct gap gap;
    } cache[1 << GAP_CACHE_BITS];
    struct key_table spellings;
    struct buffer gaps; /* struct gap, for each spelling */
    struct buffer
        seen_in; /* uint64_t, for each column: the latest attempt at a record that had it */
    uint64_t attempts;
    struct buffer name;
};

/*
 * Takes the records at the window's offset that start before `stop`, up to one that is in doubt.
 * Sets `ran_out` if that one only passes the bytes at hand. The rows point into the window.
 */
int flat_take(struct flat *flat, struct window *window, uint64_t stop, bool *ran_out);
void flat_free(struct flat *flat);

/* Call when the window is filled again. */
static inline void flat_forget_block(struct flat *flat)
{
    flat->marked_to = 0;
}
