/* Literals that are times or periods. Each function passes NULL on, and gives it on failure. */
#pragma once

#include "engine/query/lexer.h"

/* Puts a literal in the lexer's zone, and notes a period such as 2026-01. Others pass. */
struct expr *time_literal_settle(struct lexer *lexer, struct expr *literal, struct text written);
/* Turns now() or today() into a literal. */
struct expr *time_literal_of_clock(struct lexer *lexer, struct expr *call);
/* Makes one literal of now()-1h, by which files and row groups can then be passed over. */
struct expr *time_literal_fold(struct expr *sum);
