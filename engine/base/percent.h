/* Percent-encoding: a byte as % and two hex digits. */
#pragma once

#include "engine/base/buffer.h"

/* These three leave a NUL just past the end. */
void percent_append_byte(struct buffer *out, char byte);
/* Encodes the bytes that `escaped` holds. */
void percent_encode(struct buffer *out, struct text text, const char *escaped);
/* Encodes all but letters, digits, -._~ and the bytes that `kept` holds. */
void percent_encode_url(struct buffer *out, struct text text, const char *kept);
/*
 * Makes text safe as a file's name or, unless `is_start`, as a later part of one. Also encodes the
 * bytes that `escaped` holds. Different texts give different names.
 */
void percent_encode_file_name(struct buffer *out, struct text text, bool is_start,
                              const char *escaped);

/* The byte whose encoding the text starts with, or -1. */
int percent_decode_byte(struct text text);
