/* What tail:, sample: and next() need to know of a row itself. */
#include "engine/expr/call.h"

const struct vector *evaluate_position(struct eval *state, const struct expr *expr,
                                       struct selection rows)
{
    struct vector *positions = vector_new(VALUE_DECIMAL, rows.count, state->arena);
    for (uint32_t i = 0; positions && i < rows.count; i++)
        positions->units[i] = (int64_t)(state->frame->first_position + rows.rows[i]);
    return positions ? positions : &VECTOR_MISSING;
}

/* The finalizer of SplitMix64, which spreads even consecutive numbers well. */
static uint64_t scramble(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

const struct vector *evaluate_row_hash(struct eval *state, const struct expr *expr,
                                       struct selection rows)
{
    struct batch *batch = state->frame->batch;
    const struct vector *numbers = expr->args.count ? eval(state, expr->args.items[0], rows) : NULL;
    struct vector *hashes = vector_new(VALUE_DECIMAL, rows.count, state->arena);
    for (uint32_t i = 0; hashes && i < rows.count; i++) {
        struct origin origin = numbers ? (struct origin){0, (uint64_t)numbers->units[i]}
                                       : batch->ops->origin(batch, rows.rows[i]);
        /* It keeps as many bits as a double has, by which a sort ranks it. */
        hashes->units[i] = (int64_t)(scramble(scramble(origin.file) + origin.offset) >> 11);
    }
    return hashes ? hashes : &VECTOR_MISSING;
}
