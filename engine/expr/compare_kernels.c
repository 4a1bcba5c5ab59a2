#include "engine/expr/arithmetic.h"
#include "engine/expr/compare.h"
#include "engine/expr/decimals.h"

KERNEL void mark_within(const int64_t *restrict words, uint64_t first, uint64_t span, size_t count,
                        uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (uint64_t)words[i] - first <= span;
}

/* Values below `low` are less, and those from `high` on greater. Those that pass form one range,
 * which may wrap around. */
static struct vector *compare_to_range(const struct call *call, const struct vector *words,
                                       int64_t low, int64_t high, unsigned accepted)
{
    struct vector *result = call_result(call, VALUE_BOOL, words, words);
    bool is_outside = accepted == (PASSES_LESS | PASSES_GREATER);
    int64_t first = is_outside               ? high
                    : accepted & PASSES_LESS ? INT64_MIN
                    : accepted & PASSES_SAME ? low
                                             : high;
    int64_t last = is_outside                  ? low - 1
                   : accepted & PASSES_GREATER ? INT64_MAX
                   : accepted & PASSES_SAME    ? high - 1
                                               : low - 1;
    if (result && low == high && accepted == PASSES_SAME)
        memset(result->truths, 0, call->rows);
    else if (result)
        mark_within(words->units, (uint64_t)first, (uint64_t)last - (uint64_t)first, call->rows,
                    result->truths);
    return result;
}

#define DEFINE_COMPARE(name, type)                                                                 \
    KERNEL void name(const type *a, const type *b, unsigned accepted, size_t count,                \
                     uint8_t *restrict out)                                                        \
    {                                                                                              \
        uint8_t less = !!(accepted & PASSES_LESS), same = !!(accepted & PASSES_SAME),              \
                greater = !!(accepted & PASSES_GREATER);                                           \
        for (size_t i = 0; i < count; i++)                                                         \
            out[i] = a[i] < b[i] ? less : a[i] > b[i] ? greater : same;                            \
    }

DEFINE_COMPARE(compare_words, int64_t)
DEFINE_COMPARE(compare_reals, double)

/* Looks at the size and the last eight bytes, where values tend to differ, and rarely at more. */
static void find_text(const struct vector *texts, struct text wanted, size_t count, uint8_t *out)
{
    size_t skipped = MAX(wanted.size, 8) - 8;
    uint64_t mask = load_prefix(&(uint64_t){UINT64_MAX}, wanted.size);
    uint64_t end = load_u64(wanted.data + skipped) & mask, start = load_u64(wanted.data) & mask;
    const char *const *data = vector_spell(texts)->texts;
    const uint32_t *sizes = texts->sizes;
    if (wanted.size > SLACK_BYTES) {
        for (size_t i = 0; i < count; i++)
            out[i] = text_equal(vector_text(texts, i), wanted);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = !(((load_u64(data[i] + skipped) & mask) ^ end) |
                   ((load_u64(data[i]) & mask) ^ start) | (sizes[i] ^ wanted.size));
    for (size_t at = 8; at < skipped; at += 8)
        for (size_t i = 0; i < count; i++)
            out[i] &= load_u64(data[i] + at) == load_u64(wanted.data + at);
}

static struct vector *compare_to_text(const struct call *call, const struct vector *texts,
                                      const struct expr *literal, unsigned accepted)
{
    struct vector *result = vector_is_text(texts) && !literal_takes_truths(literal)
                                ? call_result(call, VALUE_BOOL, texts, texts)
                                : NULL;
    struct text wanted = value_bytes(literal->value);
    if (!result)
        return NULL;
    uint8_t *out = result->truths;
    size_t count = call->rows;
    if (op_has(call->expr->op, IS_ORDERING)) {
        for (size_t i = 0; i < count; i++)
            out[i] = comparison_passes(accepted, text_compare(vector_text(texts, i), wanted));
        return result;
    }
    find_text(texts, wanted, count, out);
    for (size_t i = 0; accepted != PASSES_SAME && i < count; i++)
        out[i] ^= 1;
    return result;
}

static struct vector *compare_times(const struct call *call, const struct vector *a,
                                    const struct vector *b, unsigned accepted)
{
    struct vector *result = call_result(call, VALUE_BOOL, a, b);
    if (result)
        compare_words(a->units, b->units, accepted, call->rows, result->truths);
    for (uint32_t row = 0; result && (a->nanos || b->nanos) && row < call->rows; row++)
        if (UNLIKELY(a->units[row] == b->units[row]))
            result->truths[row] = comparison_passes(
                accepted, COMPARE(a->nanos ? a->nanos[row] : 0, b->nanos ? b->nanos[row] : 0));
    return result;
}

/* Doubles that are equal may stand for decimals that are not, so ties are the rule's. */
static struct vector *compare_as_reals(const struct call *call, const struct vector *a,
                                       const struct vector *b, unsigned accepted)
{
    const double *x = decimals_as_reals(a, call->rows, call->eval->arena);
    const double *y = decimals_as_reals(b, call->rows, call->eval->arena);
    struct vector *result = x && y ? call_result(call, VALUE_BOOL, a, b) : NULL;
    uint8_t ties[BATCH_ROWS];
    if (!result)
        return NULL;
    compare_reals(x, y, accepted, call->rows, result->truths);
    compare_reals(x, y, PASSES_SAME, call->rows, ties);
    if (memchr(ties, 1, call->rows))
        call_leave_rows(result, ties, call->rows);
    return result;
}

/* NULL unless the constant can be had at the others' scale. */
static struct vector *compare_to_constant(const struct call *call, const struct vector *decimals,
                                          const struct vector *constant, unsigned accepted)
{
    int128 units = (int128)constant->units[0] * POWERS_OF_TEN[decimals->scale];
    int64_t divisor = POWERS_OF_TEN[constant->scale], rest = (int64_t)(units % divisor);
    int128 low = units / divisor + (rest > 0);
    return low > INT64_MIN && low < INT64_MAX
               ? compare_to_range(call, decimals, (int64_t)low, (int64_t)low + !rest, accepted)
               : NULL;
}

static struct vector *compare_numbers(const struct call *call, const struct vector *a,
                                      const struct vector *b, unsigned accepted)
{
    if (a->type == VALUE_DOUBLE || b->type == VALUE_DOUBLE)
        return compare_as_reals(call, a, b, accepted);
    struct vector *result =
        a->type == VALUE_DECIMAL && b->type == VALUE_DECIMAL && b->is_constant && !b->flags
            ? compare_to_constant(call, a, b, accepted)
            : NULL;
    struct aligned aligned;
    if (result || !(result = call_result(call, VALUE_BOOL, a, b)))
        return result;
    if (decimals_align(a, b, call->rows, call->eval->arena, &aligned)) {
        compare_words(aligned.a, aligned.b, accepted, call->rows, result->truths);
        return result;
    }
    for (uint32_t row = 0; row < call->rows; row++) {
        struct exact x = vector_exact(a, row), y = vector_exact(b, row);
        if (!exact_align(&x, &y))
            return NULL;
        result->truths[row] = comparison_passes(accepted, COMPARE(x.units, y.units));
    }
    return result;
}

static const struct vector *read_beside(const struct call *call, int side)
{
    const struct vector *own = call->vectors[side], *other = call->vectors[!side];
    if (vector_is_time(other))
        return vector_read_times(own, call->rows, call->eval->arena);
    if (vector_is_number(other) && !call_arg(call, !side)->is_period)
        return vector_read_numbers(own, call->rows, call->eval->arena);
    return vector_read_measures(own, call->rows, call->eval->arena);
}

static void count_times(const struct call *call, int side, const struct vector *times)
{
    if (vector_is_time(times) && (!times->flags || memchr(times->flags, 0, call->rows)))
        comparison_count_times(call, side, value_missing(), 1);
}

struct vector *kernel_compare(const struct call *call)
{
    unsigned accepted = comparison_accepts(call->expr->op);
    int side = call_arg(call, 0)->op == OP_LITERAL;
    const struct expr *literal = call_arg(call, !side);
    if (side)
        accepted = (accepted & PASSES_SAME) | (accepted & PASSES_LESS ? PASSES_GREATER : 0) |
                   (accepted & PASSES_GREATER ? PASSES_LESS : 0);
    if (call_arg(call, (uint32_t)side)->op == OP_LITERAL)
        return NULL;
    if (expr_is_quoted(literal))
        return compare_to_text(call, call->vectors[side], literal, accepted);
    const struct vector *a = read_beside(call, side), *b = read_beside(call, !side);
    count_times(call, side, a);
    if (vector_is_time(a) && literal->is_period) {
        int64_t begin, end;
        period_bounds(literal, a->type == VALUE_DATE, &begin, &end);
        return compare_to_range(call, a, begin, end, accepted);
    }
    if (vector_is_time(a) && vector_is_time(b) && (!call->expr->zone || a->type == b->type))
        return compare_times(call, a, b, accepted);
    return vector_is_number(a) && vector_is_number(b) ? compare_numbers(call, a, b, accepted)
                                                      : NULL;
}
