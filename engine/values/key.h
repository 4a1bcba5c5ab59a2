/* When two values are one key, as docs/queries.md has it. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

/*
 * The one value that stands for all the spellings of a key: a number, a time, a clock reading or
 * text. Untyped 3.10 keeps its zero, and so stays apart from 3.1. Text needs slack.
 */
struct value key_of(struct value value, struct arena *arena);
/* A key that is a number, with no zeros at the end of its fraction. */
struct value key_shortest(struct value key, struct arena *arena);

/* Appends bytes that sort as groups do. No key's are the start of another's. */
void key_append(struct buffer *out, struct value value, struct arena *scratch);
/* The same for a whole number or a time, with room for order_key_bound(). Returns the end. */
char *key_put_simple(char *to, struct value value);
