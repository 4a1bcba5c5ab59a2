#pragma once

#include "engine/query/lexer.h"

/* Moves a second argument that must be a literal into the call, where it is checked once. */
struct expr *call_settle_setting(struct lexer *lexer, struct expr *call);
/* Whether it is a literal such as 5m, of whole seconds and at least one. */
bool expr_is_interval(const struct expr *expr);
