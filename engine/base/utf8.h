/* Text as characters. All but the first three expect valid UTF-8. */
#pragma once

#include "engine/base/arena.h"

/* The size of the longest valid start of the text. */
size_t utf8_valid_prefix(struct text text);
/* The size of some valid start, which vector code finds fast, and other code not at all. */
size_t utf8_fast_scan(struct text text);
/* The size of the byte order mark that starts the text, or 0. */
static inline size_t utf8_mark_size(struct text text)
{
    return text.size >= 3 && !memcmp(text.data, "\xef\xbb\xbf", 3) ? 3 : 0;
}

bool utf8_is_ascii(struct text text);
size_t utf8_length(struct text text);
/* What is left after `characters` characters. */
struct text utf8_skip(struct text text, uint64_t characters);
/* Without white space, no-break spaces included, at either end. */
struct text utf8_trim(struct text text);

enum letter_case { CASE_LOWER, CASE_UPPER, CASE_FOLDED };
/* Empty, with arena->failed set, when memory runs out. */
struct text utf8_change_case(struct text text, enum letter_case to, struct arena *arena);
