/* The operators and functions that evaluate an argument only for the rows that need it. */
#include "engine/expr/call.h"
#include "engine/query/literal_set.h"

static struct value need_truth(struct eval *eval, const struct expr *expr, struct value value)
{
    bool truth;
    value = eval_drop_marker(eval, value);
    if (value.type == VALUE_BOOL || !value_is_usable(value))
        return value;
    if (value_is_text(value) && text_read_truth(value_bytes(value), &truth))
        return value_bool(truth);
    return eval_misread(eval, expr, value, READ_OTHER, "true or false");
}

static const struct vector *as_truths(struct eval *state, const struct expr *expr,
                                      const struct vector *given, uint32_t count)
{
    if ((given->type == VALUE_BOOL && !given->cells) || given == &VECTOR_MISSING)
        return given;
    struct vector *truths = vector_new(VALUE_BOOL, count, state->arena);
    for (uint32_t row = 0; truths && row < count; row++)
        vector_set(truths, row, need_truth(state, expr, vector_cell(given, row)));
    return truths ? truths : &VECTOR_MISSING;
}

const struct vector *eval_condition(struct eval *state, const struct expr *expr,
                                    struct selection rows)
{
    return as_truths(state, expr, eval(state, expr, rows), rows.count);
}

/* Some of a call's rows: where each is among those, and in the batch. */
struct subset {
    uint16_t *places, *rows;
    uint32_t count;
};

static bool subset_init(struct subset *subset, struct selection rows, struct arena *arena)
{
    uint16_t *both = arena_alloc(arena, 2 * sizeof *both * rows.count);
    if (both) {
        *subset = (struct subset){both, both + rows.count, rows.count};
        memcpy(subset->places, selection_of_all(rows.count).rows, rows.count * sizeof *both);
        memcpy(subset->rows, rows.rows, rows.count * sizeof *both);
    }
    return both;
}

static struct selection subset_rows(const struct subset *subset)
{
    return (struct selection){subset->rows, subset->count};
}

/* A chain of && or ||, part of the way through. */
struct chain {
    uint8_t deciding; /* the truth that settles a row */
    struct subset open;
    struct vector *result;
};

static bool chain_init(struct chain *chain, bool is_or, struct selection rows, struct arena *arena)
{
    chain->deciding = is_or;
    chain->result = vector_new(VALUE_BOOL, rows.count, arena);
    if (chain->result)
        memset(chain->result->truths, !is_or, rows.count);
    return chain->result && subset_init(&chain->open, rows, arena);
}

KERNEL void mark_unlike(const uint8_t *restrict truths, uint8_t truth, size_t count,
                        uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = truths[i] != truth;
}

static void chain_add_regular(struct chain *chain, const uint8_t *truths)
{
    struct subset *open = &chain->open;
    uint8_t are_open[BATCH_ROWS], *results = chain->result->truths;
    uint16_t *places = open->places;
    uint32_t count = open->count;
    if (count == chain->result->room)
        memcpy(results, truths, count);
    for (uint32_t i = 0; count < chain->result->room && i < count; i++)
        results[places[i]] = truths[i];
    mark_unlike(truths, chain->deciding, count, are_open);
    rows_keep((struct selection){places, count}, are_open, places);
    open->count = rows_keep(subset_rows(open), are_open, open->rows);
}

/* A deciding truth beats a failure, and the first failure beats a missing value. */
static void chain_add(struct chain *chain, const struct vector *next)
{
    struct vector *result = chain->result;
    uint16_t *places = chain->open.places, *rows = chain->open.rows;
    const uint8_t *truths = next->truths, deciding = chain->deciding;
    uint32_t kept = 0, count = chain->open.count;
    if (!next->flags && !result->flags) {
        chain_add_regular(chain, truths);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint16_t place = places[i];
        bool is_decided = truths[i] == deciding && !vector_flag(next, i);
        if (is_decided || vector_flag(next, i) > vector_flag(result, place))
            vector_set(result, place, vector_cell(next, i));
        places[kept] = place;
        rows[kept] = rows[i];
        kept += !is_decided;
    }
    chain->open.count = kept;
}

const struct vector *evaluate_and_or(struct eval *state, const struct expr *expr,
                                     struct selection rows)
{
    struct chain chain;
    if (!chain_init(&chain, expr->op == OP_OR, rows, state->arena))
        return &VECTOR_MISSING;
    for (uint32_t i = 0; i < expr->args.count && chain.open.count; i++)
        chain_add(&chain, eval_condition(state, expr->args.items[i], subset_rows(&chain.open)));
    return chain.result;
}

const struct vector *evaluate_not(struct eval *state, const struct expr *expr,
                                  struct selection rows)
{
    const struct vector *given = eval_condition(state, expr->args.items[0], rows);
    struct vector *result = vector_alias(given, rows.count, state->arena);
    uint8_t *truths = arena_alloc(state->arena, rows.count);
    if (!result || !truths)
        return &VECTOR_MISSING;
    for (uint32_t row = 0; row < rows.count; row++)
        truths[row] = !(given->truths[row] | vector_flag(given, row));
    result->type = VALUE_BOOL;
    result->truths = truths;
    return result;
}

const struct vector *evaluate_missing(struct eval *state, const struct expr *expr,
                                      struct selection rows)
{
    const struct vector *given =
        eval_drop_markers(state, eval(state, expr->args.items[0], rows), rows.count);
    struct vector *result = vector_new(VALUE_BOOL, rows.count, state->arena);
    if (!result)
        return &VECTOR_MISSING;
    for (uint32_t row = 0; row < rows.count; row++)
        result->truths[row] = vector_flag(given, row) == ROW_MISSING;
    FOR_ODD_ROWS (row, given, rows.count)
        if (given->cells[row].type == VALUE_FAILED)
            vector_set_irregular(result, row, given->cells[row]);
    return result;
}

/* Puts the vector's rows in their places among the cells. */
static void scatter(const struct vector *vector, const struct subset *subset, struct value *cells,
                    struct arena *arena)
{
    struct value *own = arena_alloc(arena, subset->count * sizeof *own);
    if (own)
        vector_to_cells(vector, subset->count, own);
    for (uint32_t i = 0; i < subset->count; i++)
        cells[subset->places[i]] = own ? own[i] : value_missing();
}

const struct vector *evaluate_if(struct eval *state, const struct expr *expr, struct selection rows)
{
    const struct vector *truths = eval_condition(state, expr->args.items[0], rows);
    struct value *cells = arena_alloc(state->arena, rows.count * sizeof *cells);
    struct subset branch;
    if (!cells || !subset_init(&branch, rows, state->arena))
        return &VECTOR_MISSING;
    for (uint8_t wanted = 0; wanted < 2; wanted++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < rows.count; i++) {
            branch.places[count] = (uint16_t)i;
            branch.rows[count] = rows.rows[i];
            count += truths->truths[i] == wanted;
        }
        branch.count = count;
        const struct vector *own = eval(state, expr->args.items[2 - wanted], subset_rows(&branch));
        if (count == rows.count && !truths->cells)
            return own;
        scatter(own, &branch, cells, state->arena);
    }
    FOR_ODD_ROWS (row, truths, rows.count)
        cells[row] = truths->cells[row];
    return vector_of_cells(cells, rows.count, state->arena);
}

const struct vector *evaluate_coalesce(struct eval *state, const struct expr *expr,
                                       struct selection rows)
{
    struct value *cells = arena_alloc(state->arena, rows.count * sizeof *cells);
    struct subset open;
    if (!cells || !subset_init(&open, rows, state->arena))
        return &VECTOR_MISSING;
    for (uint32_t arg = 0; arg < expr->args.count && open.count; arg++) {
        const struct vector *own = eval_drop_markers(
            state, eval(state, expr->args.items[arg], subset_rows(&open)), open.count);
        if (!arg && !own->flags)
            return own;
        scatter(own, &open, cells, state->arena);
        uint32_t kept = 0;
        for (uint32_t i = 0; own->flags && i < open.count; i++) {
            open.places[kept] = open.places[i];
            open.rows[kept] = open.rows[i];
            kept += own->flags[i] == ROW_MISSING;
        }
        open.count = kept;
    }
    return vector_of_cells(cells, rows.count, state->arena);
}

/* NULL unless every row that is not missing can be looked up. */
static const struct vector *look_up(struct eval *state, const struct literal_set *set,
                                    const struct vector *given, uint32_t count)
{
    const struct vector *known =
        given->dictionary ? look_up(state, set, given->dictionary, given->entry_count) : NULL;
    if (known)
        return vector_gather(known, given->codes, count, state->arena);
    const struct vector *keys =
        set->holds_text ? given : vector_read_numbers(given, count, state->arena);
    if (keys->cells ||
        (set->holds_text ? !vector_is_text(keys) : keys->type != VALUE_DECIMAL || keys->scale))
        return NULL;
    struct vector *result =
        call_result(&(struct call){.eval = state, .rows = count}, VALUE_BOOL, keys, keys);
    for (uint32_t row = 0; result && set->holds_text && row < count; row++)
        result->truths[row] =
            literal_set_has(set, vector_text(keys, row)) & !vector_flag(keys, row);
    for (uint32_t row = 0; result && !set->holds_text && row < count; row++)
        result->truths[row] =
            literal_set_has(set, (struct text){(const char *)&keys->units[row], sizeof(int64_t)}) &
            !vector_flag(keys, row);
    return result;
}

/* in(x,a,b) is x=a || x=b, with x evaluated once. */
const struct vector *evaluate_in(struct eval *state, const struct expr *expr, struct selection rows)
{
    const struct vector *given = eval(state, expr->args.items[0], rows);
    const struct vector *found =
        expr->choices ? look_up(state, expr->choices, given, rows.count) : NULL;
    struct chain chain;
    if (found || !chain_init(&chain, true, rows, state->arena))
        return found ? found : &VECTOR_MISSING;
    for (uint32_t i = 1; i < expr->args.count && chain.open.count; i++) {
        struct expr *pair[] = {expr->args.items[0], expr->args.items[i]};
        const struct expr equal = {
            .op = OP_EQUAL, .args = {pair, 2}, .source = expr->source, .zone = expr->zone};
        const struct vector *sides[] = {
            chain.open.count == rows.count
                ? given
                : vector_gather(given, chain.open.places, chain.open.count, state->arena),
            eval(state, pair[1], subset_rows(&chain.open))};
        const struct vector *truths = call_apply(state, &equal, sides, chain.open.count);
        chain_add(&chain, as_truths(state, &equal, truths, chain.open.count));
    }
    return chain.result;
}
