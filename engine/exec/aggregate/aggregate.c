/* The table itself, and the counts. */
#include "engine/exec/aggregate/aggregate.h"

const struct aggregate *aggregate_of(const struct expr *call)
{
    static const struct aggregate *const table[OP_KINDS] = {
        [OP_COUNT] = &COUNT_VALUES,
        [OP_COUNT_DISTINCT] = &COUNT_DISTINCT,
        [OP_SUM] = &SUM,
        [OP_AVG] = &AVG,
        [OP_STDDEV] = &STDDEV,
        [OP_VAR] = &STDDEV,
        [OP_ARG_MIN] = &ARG_MIN,
        [OP_ARG_MAX] = &ARG_MAX,
        [OP_LIST] = &LIST,
        [OP_CELLS] = &CELLS,
        [OP_CORR] = &CORR,
        [OP_MIN] = &MINIMUM,
        [OP_MAX] = &MAXIMUM,
        [OP_FIRST] = &FIRST,
        [OP_LAST] = &LAST,
        [OP_MEDIAN] = &QUANTILE,
        [OP_QUANTILE] = &QUANTILE,
    };
    return call->args.count ? table[call->op] : &COUNT_ROWS;
}

struct value aggregate_finish(const struct expr *call, void *state, struct state_memory *memory,
                              struct eval *eval)
{
    struct value result;
    return aggregate_of(call)->finish(call, state, memory, eval->arena, &result)
               ? result
               : eval_fail(eval, TOO_MANY_DIGITS " in %s", excerpt_of(call->source).text);
}

void *state_memory_take(struct state_memory *memory, unsigned bits)
{
    memory->kept.failed |= bits >= COUNT_OF(memory->unused);
    if (memory->kept.failed)
        return NULL;
    void *block = memory->unused[bits];
    if (block)
        memory->unused[bits] = *(void **)block;
    return block ?: arena_alloc(&memory->kept, (size_t)1 << bits);
}

void state_memory_give(struct state_memory *memory, void *block, unsigned bits)
{
    *(void **)block = memory->unused[bits];
    memory->unused[bits] = block;
}

static void count_rows(struct states states, const struct vector *const *args)
{
    if (states.tally) {
        const uint64_t *counts = tally_counts(states.tally);
        for (uint32_t place = 0; place < states.tally->size; place++)
            if (counts[place])
                *(uint64_t *)(void *)(states.tally->entries[place] + states.offset) +=
                    counts[place];
        return;
    }
#pragma GCC unroll 4
    for (size_t row = 0; row < states.count; row++)
        ++*(uint64_t *)state_of(&states, row);
}

static void count_values(struct states states, const struct vector *const *args)
{
    for (size_t row = 0; row < states.count; row++)
        *(uint64_t *)state_of(&states, row) += vector_flag(args[0], row) != ROW_MISSING;
}

static void add(void *state, const struct value *args, int sign, struct arena *arena)
{
    *(int64_t *)state += sign;
}

static void encode(const void *state, struct buffer *out)
{
    buffer_append_varint(out, *(const uint64_t *)state);
}

static void merge(void *state, const char **from, struct state_memory *memory)
{
    *(uint64_t *)state += varint_take(from);
}

static bool finish(const struct expr *call, void *state, struct state_memory *memory,
                   struct arena *arena, struct value *out)
{
    *out = value_integer(*(const int64_t *)state);
    return true;
}

const struct aggregate COUNT_ROWS = {sizeof(uint64_t), count_rows, encode, merge,
                                     finish,           .add = add};
const struct aggregate COUNT_VALUES = {sizeof(uint64_t), count_values,          encode,    merge,
                                       finish,           .drops_markers = true, .add = add};
/* Its values are told apart in a table of their own, from which the grouping adds to the count. */
const struct aggregate COUNT_DISTINCT = {sizeof(uint64_t),     NULL, encode, merge, finish,
                                         .drops_markers = true};
