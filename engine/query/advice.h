/* What a user may have meant by a part of a query that means nothing. */
#pragma once

#include "engine/query/query.h"

/* For words of SQL's, such as "is null", anywhere in the text; or NULL. */
const char *advice_on_words(const char *text);
/* To end a message with, for a function that SQL calls so; or "". */
const char *advice_on_function(const char *name);
/* Fails with ENOENT for a name that follows the query so far, and is neither an input nor a step.
 */
int refuse_unknown_name(const struct catalog *catalog, const struct query *query, bool follows_step,
                        struct text name, struct error *err);
