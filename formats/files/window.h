/* A moving view of an input, for the formats that are text. */
#pragma once

#include "engine/io/input.h"

#define NOT_UTF8 "the text is not UTF-8; name its encoding, as in read:encoding=latin1"

/* Set `input` and `offset`; the rest starts zeroed. */
struct window {
    struct input *input;
    uint64_t offset; /* of the next byte to use */
    struct buffer bytes;
    size_t used;
    bool at_end; /* the bytes reach the end of the input */
    char last_read;
};

#define SCOPED_WINDOW __attribute__((cleanup(window_free))) struct window

/* The bytes at hand, from `offset` on. They last until the next fill. */
static inline struct text window_text(const struct window *window)
{
    return (struct text){window->bytes.data + window->used, window->bytes.size - window->used};
}

static inline void window_advance(struct window *window, size_t size)
{
    window->used += size;
    window->offset += size;
}

/* To any offset, keeping the bytes at hand if they hold it. */
void window_seek(struct window *window, uint64_t offset);

/* For a window that is past a line: whether more input could not make that line longer. */
static inline bool window_follows_whole_line(const struct window *window)
{
    return window_text(window).size || window->last_read == '\n';
}

/* Reads until `size` bytes are at hand, or all that there are. */
int window_fill(struct window *window, size_t size, struct error *err);
/* Doubles what is at hand, up to just past the limit for a record. */
int window_grow(struct window *window, struct error *err);
/* At the start of a file: passes a UTF-8 byte order mark, and refuses what is no UTF-8 text. */
int window_begin_text(struct window *window, struct error *err);
/* Passes one line, whichever way it ends. */
int window_skip_line(struct window *window, struct error *err);
/* The same, but it gives up at `end`, so that the splits of a long line do not each read the rest.
 */
int window_skip_line_before(struct window *window, uint64_t end, struct error *err);
void window_free(struct window *window);
