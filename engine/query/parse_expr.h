#pragma once

#include "engine/query/lexer.h"

/* Reads one expression, and stops before whatever cannot continue it. */
struct expr *parse_expr(struct lexer *lexer);
