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

/* 1 if those outcomes include this one, which is below, at or above 0. */
static inline uint8_t comparison_passes(unsigned accepted, int order)
{
    return accepted >> ((order > 0) - (order < 0) + 1) & 1;
}

/* `paid=true` matches in any letter case, where `paid='true'` compares text. */
static inline bool literal_takes_truths(const struct expr *literal)
{
    return literal->name && text_read_truth(value_bytes(literal->value), &(bool){0});
}

/* Notes that one side held so many times or, with none, this other value. */
void comparison_count_times(const struct call *call, int side, struct value value, uint32_t times);
