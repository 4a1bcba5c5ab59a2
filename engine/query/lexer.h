/* The words of one step. The step's text ends in a NUL, so looking ahead is always safe. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/query/expr.h"
#include "engine/query/parameters.h"

/* What now() and today() give, anywhere in one query. */
struct query_clock {
    int64_t nanos; /* 0 until it is first read */
    bool gave_now, gave_today;
};

/* A function that returns NULL has set `err`, or else `arena->failed`. */
struct lexer {
    const char *at;
    int depth;
    int year;                            /* from read:year=, or 0 */
    const struct zone *zone, *read_zone; /* from zone: and read:zone= */
    struct query_clock *clock;
    struct text parameters;
    struct arena *arena;
    struct buffer *regexes; /* struct regex *, for the owner of the arena to free */
    struct error *err;
};

void lexer_skip_space(struct lexer *lexer);
bool lexer_at_end(struct lexer *lexer);
/* A token of letters must be a whole word, in any case. */
bool lexer_take(struct lexer *lexer, const char *token);
/* False if no comparison operator comes next. */
bool lexer_take_comparison(struct lexer *lexer, enum op *out);
/* Whether a comparison's right side could end here. */
bool lexer_at_boundary(const struct lexer *lexer);
/* Empty if none comes next. An identifier stops at a dot. */
struct text lexer_take_identifier(struct lexer *lexer);
struct text lexer_take_bare_word(struct lexer *lexer);
/* Takes = or ==. */
bool lexer_take_equals(struct lexer *lexer);
/* An identifier, $name or ${any text}; NULL with no error if none comes next. */
const char *lexer_take_name(struct lexer *lexer);
/* Expects a quote. */
const char *lexer_take_quoted(struct lexer *lexer);
static inline const char *lexer_fill(struct lexer *lexer, struct text text, enum parameter_use use)
{
    return parameters_fill(lexer->parameters, text, use, lexer->arena);
}
/* Fails with "expected WHAT at ...". */
int lexer_expected(struct lexer *lexer, const char *what);
const struct regex *lexer_compile_regex(struct lexer *lexer, struct text pattern);

/* Whether a name has the marks of a step; any other unknown name is simply not found. */
bool name_may_be_step(const char *name);
