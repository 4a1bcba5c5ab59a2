#include "engine/expr/call.h"

KERNEL void unite_flags(uint8_t *restrict out, const uint8_t *restrict flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = MAX(out[i], flags[i]);
}

struct vector *call_result(const struct call *call, enum value_type type, const struct vector *a,
                           const struct vector *b)
{
    struct vector *result = vector_new(type, call->rows, call->eval->arena);
    if (!result || ((a->flags || b->flags) && !vector_need_flags(result)))
        return NULL;
    if (a->flags)
        unite_flags(result->flags, a->flags, call->rows);
    if (b->flags && b != a)
        unite_flags(result->flags, b->flags, call->rows);
    return result;
}

void call_leave_rows(struct vector *result, const uint8_t *are_left, uint32_t count)
{
    uint8_t *flags = vector_need_flags(result);
    for (uint32_t row = 0; flags && row < count; row++)
        flags[row] = flags[row] ? flags[row] : are_left[row] ? ROW_ODD : 0;
}

/* `rows` is NULL for all. Returns the results, or NULL if memory runs out. */
static const struct value *apply_rule(struct call call, const uint16_t *rows, uint32_t count)
{
    struct arena *arena = call.eval->arena;
    if (!(call.args = arena_alloc(arena, call.expr->args.count * sizeof *call.args)))
        return NULL;
    for (uint32_t i = 0; i < call.expr->args.count; i++) {
        struct value *cells = call.args[i] = arena_alloc(arena, count * sizeof *cells);
        if (!cells)
            return NULL;
        for (uint32_t place = 0; rows && place < count; place++)
            cells[place] = vector_cell(call.vectors[i], rows[place]);
        if (!rows)
            vector_to_cells(call.vectors[i], count, cells);
    }
    call.rows = count;
    IMPLEMENTATIONS[call.expr->op].rule(&call);
    return arena->failed ? NULL : call.args[0];
}

static const struct vector *apply_to_rows(const struct call *call)
{
    kernel_function *kernel = IMPLEMENTATIONS[call->expr->op].kernel;
    struct vector *result = kernel ? kernel(call) : NULL;
    if (result && !result->flags)
        return result;
    uint16_t *left = result ? arena_alloc(call->eval->arena, call->rows * sizeof *left) : NULL;
    uint32_t count = 0;
    for (uint32_t row = 0; left && row < call->rows; row++) {
        left[count] = (uint16_t)row;
        count += result->flags[row] == ROW_ODD;
        if (result->flags[row] == ROW_MISSING)
            vector_set_irregular(result, row, value_missing());
    }
    if (left && count <= call->rows / 2) {
        const struct value *cells = count ? apply_rule(*call, left, count) : NULL;
        for (uint32_t i = 0; i < count; i++)
            vector_set(result, left[i], cells ? cells[i] : value_missing());
        return result;
    }
    const struct value *cells = apply_rule(*call, NULL, call->rows);
    return cells ? vector_of_cells(cells, call->rows, call->eval->arena) : &VECTOR_MISSING;
}

/* The one argument that is not constant, if that is dictionary-coded. */
static const struct vector *lone_dictionary(const struct call *call)
{
    const struct vector *found = NULL;
    for (uint32_t i = 0; i < call->expr->args.count; i++) {
        if (!call->vectors[i]->is_constant && (found || !call->vectors[i]->dictionary))
            return NULL;
        found = call->vectors[i]->is_constant ? found : call->vectors[i];
    }
    return found;
}

/* An entry may be in no row, and so must leave no trace. NULL if one would have. */
static const struct vector *apply_to_entries(const struct call *call, const struct vector *coded)
{
    struct evaluator *evaluator = call->eval->frame->evaluator;
    uint32_t count = call->expr->args.count;
    const struct vector **entries = arena_alloc(call->eval->arena, count * sizeof *entries);
    if (!entries || evaluator->err->code)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        entries[i] = call->vectors[i] == coded ? coded->dictionary : call->vectors[i];
    struct buffer census = evaluator->census;
    evaluator->census = (struct buffer){0};
    const struct vector *results = call_apply(call->eval, call->expr, entries, coded->entry_count);
    bool has_trace = evaluator->census.size || evaluator->census.failed || evaluator->err->code;
    buffer_free(&evaluator->census);
    evaluator->census = census;
    evaluator->err->code = 0;
    return has_trace ? NULL : results;
}

const struct vector *call_apply(struct eval *eval, const struct expr *expr,
                                const struct vector *const *args, uint32_t rows)
{
    struct call call = {eval, expr, rows, args, NULL};
    const struct vector *coded = lone_dictionary(&call);
    const struct vector *results = coded ? apply_to_entries(&call, coded) : NULL;
    return results
               ? vector_of_dictionary(results, coded->entry_count, coded->codes, rows, eval->arena)
               : apply_to_rows(&call);
}

struct value call_integer(const struct call *call, const struct value *args, uint32_t place)
{
    if (LIKELY(value_is_integer(args[place])))
        return args[place];
    const struct expr *arg = call_arg(call, place);
    struct value number = number_shortest(eval_need_number(call->eval, arg, args[place]));
    if (number.type == VALUE_DOUBLE && __builtin_fabs(number.real) < 1e15 &&
        number.real == (double)(int64_t)number.real)
        return value_integer((int64_t)number.real);
    if (!value_is_usable(number) || (number.type == VALUE_DECIMAL && !number.scale))
        return number;
    return eval_misread(call->eval, arg, args[place], READ_OTHER, "a whole number");
}
