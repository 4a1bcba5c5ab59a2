/* The XML of a workbook's part, an element at a time. libxml2 parses whatever is not plain. */
#pragma once

#include "formats/files/window.h"
#include "formats/files/xml/parser.h"

#define DAMAGED_WORKBOOK "the workbook is damaged: "

/* Set the window and the error; the rest starts zeroed. */
struct markup {
    struct window window;
    struct error *err;
    size_t block_bytes;
    struct parser *parser;
};

void markup_free(struct markup *markup);
/* The bytes at hand, with a NUL after them. They are a block's worth, unless the part ends. */
int markup_fill(struct markup *markup, struct text *out);
/* Moves past the start tag with that local name. Returns 0 if it has no content, or else 1. */
int markup_enter(struct markup *markup, const char *name);
/*
 * Moves to the next tag, past white space and comments. Returns 1 if it starts an element, or 0 if
 * it ends one, in which case the rest of the part is read so that its checksum is.
 */
int markup_find_element(struct markup *markup);
/* Parses the element at the window, and moves past it. The tree lasts until the next call. */
int markup_parse_element(struct markup *markup, const struct tree **out);

/* 0 for no digits, and UINT32_MAX for anything but a whole number below that. */
uint32_t markup_whole_number(struct text text);

/* `at` is followed by slack. */
#define STARTS_WITH(at, literal) (!memcmp(at, literal, sizeof(literal) - 1))
#define TAKE(at, literal) (STARTS_WITH(at, literal) && ((at) += sizeof(literal) - 1))

/* The end of character data that needs no more than references read; or NULL. */
const char *markup_skip_plain_text(const char *at);
/* Takes `<t>text</t>`, and sets `out` to the text as it is written. NULL if it is not so plain. */
const char *markup_take_plain_run(const char *at, struct text *out);
/* Appends the text of an element that holds a string, in one run or in several. */
void markup_append_runs(const struct tree *tree, uint32_t node, struct buffer *out);
/* The UTF-16 unit of an escape such as _x000D_ at `at`, or -1. */
int32_t markup_read_escape(const char *at, const char *end);
/*
 * Text with its escapes such as _x000D_ read, and its references too if it `is_as_written`. It may
 * be `text` itself.
 */
struct text markup_decode(struct text text, bool is_as_written, struct arena *arena);
