/*
 * One record in any state: the way taken by whatever the fast scanner refuses. yajl validates it
 * and says what is wrong with it.
 */
#pragma once

#include "formats/files/json/syntax.h"

struct json_record {
    struct text text;
    struct error fault; /* its code is 0 for a sound record */
    bool is_fatal;      /* it passes a limit, or nothing shows where the next record starts */
    bool is_open_line;  /* it is bad, and is the file's last line, with no line end */
};

/* Finds the record at the window's offset, reading on as needed. Does not advance. */
int json_record_find(struct window *window, const struct json_syntax *syntax,
                     struct json_record *out, struct error *err);

/* Just past the quote that closes the string at `at`; else its line's end, or `end`. */
const char *json_string_end(const char *at, const char *end);
