/*
 * Finds where markup and elements end, so that a file can be cut into pieces for libxml2. It judges
 * nothing: every piece that is not white space goes on to be parsed.
 */
#pragma once

#include "engine/base/bytes.h"

enum token_kind {
    TOKEN_UNFINISHED, /* it passes the bytes at hand */
    TOKEN_TEXT,       /* up to the next "<"; or a CDATA section */
    TOKEN_START,
    TOKEN_EMPTY, /* <a/>, or a tag so broken that it runs into the next of its name */
    TOKEN_END,
    TOKEN_ASIDE, /* a comment or a processing instruction */
    TOKEN_DOCTYPE,
};

struct token {
    enum token_kind kind;
    struct text text;
    struct text name;    /* of a tag */
    uint32_t attributes; /* the most that one tag has */
};

struct token token_read(struct text from);
/* Like token_read(), but a start tag comes with all up to the end of its element. */
struct token token_read_element(struct text from);
