#pragma once

#include "engine/query/lexer.h"
#include "engine/query/query.h"

struct step_parser {
    struct lexer lexer;
    const struct catalog *catalog;
    struct query *query;
    const char *side; /* set by a join: its other side, as written */
};

/* Reads one step. Sets `out`, unless the step only says how to read the source. */
int parse_step(struct step_parser *parser, struct step **out);
/* Reads what follows read:. */
int parse_read_options(struct step_parser *parser);
/* Reads what follows fixed: or match:. */
int parse_fixed(struct step_parser *parser);
int parse_match(struct step_parser *parser);
