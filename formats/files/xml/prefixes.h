/*
 * Names in one namespace are one column, so each namespace is spelled with one prefix: the first
 * that a source gives it, or none if some file makes it the default. A list of bindings holds a
 * namespace and then a prefix for each, both sized.
 */
#pragma once

#include "engine/base/buffer.h"

/* These give text with NULL for its data if the list has none. */
struct text bindings_find_prefix(struct text bindings, struct text uri);
/* Of the last binding of the prefix. */
struct text bindings_find_uri(struct text bindings, struct text prefix);

void bindings_add(struct buffer *bindings, struct text uri, struct text prefix);
/* Adds the bindings of namespaces that `into` lacks, and those that make one the default. */
void bindings_unite(struct buffer *into, struct text more);
/* Whether no namespace of `own` has another prefix in `spellings`. */
bool bindings_agree(struct text own, struct text spellings);
/* Whether every binding of `own` has the prefix that `spellings` gives its namespace. */
bool bindings_are_spelled(struct text own, struct text spellings);
