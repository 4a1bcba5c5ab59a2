/* What the rule and the kernels of the comparisons share. */
#pragma once

#include "engine/expr/call.h"
#include "engine/io/condition.h"

/* The outcomes that make a comparison true. */
static inline unsigned comparison_accepts(enum op op)
{
    static const unsigned accepted[] = {
        [OP_EQUAL] = PASSES_SAME,      [OP_NOT_EQUAL] = PASSES_LESS | PASSES_GREATER,
        [OP_LESS] = PASSES_LESS,       [OP_LESS_EQUAL] = PASSES_LESS | PASSES_SAME,
        [OP_GREATER] = PASSES_GREATER, [OP_GREATER_EQUAL] = PASSES_GREATER | PASSES_SAME,
    };
    return accepted[op];
}

static inline bool expr_is_literal(const struct expr *expr, enum value_type type)
{
    return expr->op == OP_LITERAL && expr->value.type == type;
}

/* `paid=true` matches in any letter case, where `paid='true'` compares text. */
static inline bool literal_takes_truths(const struct expr *literal)
{
    return literal->name && text_read_truth(value_bytes(literal->value), &(bool){0});
}

/* Notes that one side held so many times or, with none, this other value. */
void comparison_count_times(const struct call *call, int side, struct value value, uint32_t times);
