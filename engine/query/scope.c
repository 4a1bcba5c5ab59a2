#include "engine/query/scope.h"
#include "engine/base/limits.h"

int scope_add(struct scope *scope, const char *name, struct scope_column column, struct error *err)
{
    if (!name || !column.expr || !buffer_reserve(&scope->columns, sizeof column))
        return error_no_memory(err);
    int place = names_add(&scope->names, text_of(name), err);
    if (place >= 0)
        buffer_append(&scope->columns, &column, sizeof column);
    return place;
}

int scope_find_whole(struct scope *scope, const struct expr *expr)
{
    int place = names_find(&scope->names, expr->op == OP_NAME ? text_of(expr->name) : expr->source);
    return MAX(place, NAME_ABSENT);
}

static int no_column(struct scope *scope, const char *name, struct error *err)
{
    const char *likely = names_suggest(&scope->names, text_of(name));
    if (likely)
        return error_set(err, EINVAL, "no column \"%s\"; did you mean \"%s\"?", name, likely);
    SCOPED_BUFFER list = {0};
    uint32_t place = 0;
    for (; place < scope_count(scope) && list.size < 300; place++)
        if (!scope_at(scope, place)->hidden)
            buffer_printf(&list, "%s%s", list.size ? ", " : "; there are ",
                          excerpt_of(text_of(names_at(&scope->names, place))).text);
    return error_set(err, EINVAL, "no column \"%s\"%s%s", name,
                     list.size            ? list.data
                     : scope_count(scope) ? ""
                                          : ", nor any other: the input is empty",
                     place < scope_count(scope) ? ", ..." : "");
}

int scope_find(struct scope *scope, const char *name, struct error *err)
{
    int place = names_find(&scope->names, text_of(name));
    if (place == NAME_AMBIGUOUS)
        return error_set(err, EINVAL,
                         "several columns are \"%s\" but for case; write the exact name", name);
    if (scope->names.arena.failed)
        return error_no_memory(err);
    return place == NAME_ABSENT ? no_column(scope, name, err) : place;
}

void scope_free(struct scope *scope)
{
    names_free(&scope->names);
    buffer_free(&scope->columns);
}

static int check_bare_word(struct binder *binder, const char *word)
{
    if (names_find(&binder->scope->names, text_of(word)) == NAME_ABSENT)
        return 0;
    bool is_plain = !strpbrk(word, ".:@+-");
    return error_set(binder->err, EINVAL,
                     "%s is both a value and a column; write $%s%s%s for the column or '%s' for "
                     "the text",
                     word, is_plain ? "" : "{", word, is_plain ? "" : "}", word);
}

/* For a place where a constant is of no use, so that "Body Mass" or 2020 was meant as a column. */
static int check_constant(struct binder *binder, const struct expr *expr)
{
    if (expr->op != OP_LITERAL)
        return 0;
    struct text name = expr->value.type == VALUE_STRING ? value_bytes(expr->value) : expr->source;
    if (names_find(&binder->scope->names, name) == NAME_ABSENT)
        return 0;
    return error_set(binder->err, EINVAL, "%s is a constant here; write ${%s} for the column",
                     excerpt_of(expr->source).text, excerpt_of(name).text);
}

static int check_operands(struct binder *binder, const struct expr *expr)
{
    if (expr->op == OP_SUBTRACT && scope_find_whole(binder->scope, expr) >= 0)
        return error_set(binder->err, EINVAL,
                         "%s is a subtraction here; write ${%s} for the column",
                         excerpt_of(expr->source).text, excerpt_of(expr->source).text);
    if (op_has(expr->op, IS_ORDERING) && check_constant(binder, expr->args.items[0]) < 0)
        return error_status(binder->err);
    for (uint32_t i = 0; i < expr->args.count; i++)
        if (expr->args.items[i]->op != OP_LITERAL)
            return 0;
    for (uint32_t i = 0; i < expr->args.count; i++)
        if (check_constant(binder, expr->args.items[i]) < 0)
            return error_status(binder->err);
    return 0;
}

/* Text that comes through from an argument keeps that argument's spelling. */
static unsigned dialects_of(const struct expr *expr)
{
    if (expr->op == OP_TEXT)
        return DIALECT_PLAIN;
    if (expr->op != OP_IF && expr->op != OP_COALESCE)
        return op_has(expr->op, PASSES_TEXT) ? expr->args.items[0]->dialects : 0;
    unsigned dialects = 0;
    for (uint32_t i = expr->op == OP_IF; i < expr->args.count; i++)
        dialects |= expr->args.items[i]->dialects;
    return dialects;
}

static struct expr *in_zone(struct arena *arena, enum op op, struct expr *arg,
                            const struct zone *zone)
{
    struct expr *wrapped = zone ? expr_wrap(arena, op, arg) : NULL;
    if (!wrapped)
        return arg;
    wrapped->zone = zone;
    wrapped->depth = arg->depth;
    wrapped->as_written = op == OP_AS_LOCAL ? arg : NULL;
    return wrapped;
}

struct expr *bind_as_local(struct binder *binder, struct expr *text)
{
    return in_zone(binder->arena, OP_AS_LOCAL, text, binder->read_zone);
}

static bool takes_text(const struct expr *call)
{
    bool compares = op_has(call->op, IS_COMPARISON) || call->op == OP_IN;
    return op_has(call->op, TAKES_TEXT) || (compares && (expr_is_quoted(call->args.items[0]) ||
                                                         expr_is_quoted(call->args.items[1])));
}

bool call_needs_zone(const struct expr *call)
{
    for (uint32_t i = 0; call->zone && i < call->args.count; i++) {
        const struct expr *arg = call->args.items[i];
        bool is_text = arg->op == OP_NAME || op_has(arg->op, PASSES_TEXT);
        if (expr_is_quoted(arg) ? op_has(call->op, TAKES_TIME) : !is_text && takes_text(call))
            return true;
    }
    return false;
}

/* What takes text gets a time as it was written, or else as it prints. */
static struct expr *settle_zone(struct binder *binder, const struct expr *call, struct expr *arg)
{
    bool reads_text = call->op == OP_MEMBER || (call->op == OP_TIME && value_is_text(call->value));
    if (arg->as_written && (reads_text || takes_text(call)))
        arg = arg->as_written;
    if (arg->op != OP_LITERAL || value_is_time(arg->value))
        return takes_text(call) ? in_zone(binder->arena, OP_AS_PRINTED, arg, call->zone) : arg;
    return op_has(call->op, TAKES_TIME) && !reads_text && expr_is_quoted(arg)
               ? in_zone(binder->arena, OP_AS_LOCAL, arg, call->zone)
               : arg;
}

static struct expr *bind_copy(struct binder *binder, const struct expr *expr)
{
    struct expr *bound = expr_new(binder->arena, expr->op, expr->source);
    if (bound) {
        *bound = *expr;
        bound->args = (struct expr_list){0};
    }
    for (uint32_t i = 0; bound && i < expr->args.count && !binder->err->code; i++)
        expr_list_add(&bound->args, bind_expr(binder, expr->args.items[i]), binder->arena);
    if (binder->arena->failed)
        error_no_memory(binder->err);
    if (!bound || binder->err->code)
        return NULL;
    for (uint32_t i = 0; i < bound->args.count; i++)
        bound->args.items[i] = settle_zone(binder, bound, bound->args.items[i]);
    if (bound->op == OP_TIME && bound->args.items[0]->op == OP_SLOT)
        bound->first_month = bound->args.items[0]->first_month;
    for (uint32_t i = 0; i < bound->args.count; i++) {
        bound->depth = MAX(bound->depth, bound->args.items[i]->depth + 1);
        bound->has_duration |= bound->args.items[i]->has_duration;
        if (!op_has(bound->op, TAKES_WHOLE))
            bound->args.items[i] = expr_as_scalar(binder->arena, bound->args.items[i]);
    }
    bound->dialects = dialects_of(bound);
    if (bound->depth <= LIMIT_DEPTH)
        return op_has(bound->op, PASSES_TEXT) ? bind_as_local(binder, bound) : bound;
    error_record(binder->err, EINVAL, TOO_DEEP_IN_ALL);
    return NULL;
}

struct expr *bind_misplaced(struct binder *binder, const struct expr *call)
{
    error_record(binder->err, EINVAL,
                 op_has(call->op, IS_WINDOW)
                     ? "%s looks at other rows, and so belongs in set:"
                     : "%s is an aggregate, which belongs directly in agg: or in set:",
                 excerpt_of(call->source).text);
    return NULL;
}

struct expr *bind_expr(struct binder *binder, const struct expr *expr)
{
    int place = expr->op == OP_NAME     ? scope_find(binder->scope, expr->name, binder->err)
                : expr->op == OP_MEMBER ? scope_find_whole(binder->scope, expr)
                                        : NAME_ABSENT;
    if (place >= 0)
        return scope_at(binder->scope, (uint32_t)place)->expr;
    if (expr->op == OP_NAME ||
        (expr->op == OP_LITERAL && expr->name && check_bare_word(binder, expr->name) < 0))
        return NULL;
    if (!op_has(expr->op, IS_AGGREGATE | IS_WINDOW))
        return check_operands(binder, expr) < 0 ? NULL : bind_copy(binder, expr);
    return (binder->bind_aggregate ?: bind_misplaced)(binder, expr);
}

struct expr *bind_item(struct binder *binder, const struct expr *expr)
{
    int place = scope_find_whole(binder->scope, expr);
    if (place >= 0)
        return scope_at(binder->scope, (uint32_t)place)->expr;
    return check_constant(binder, expr) < 0 ? NULL : bind_expr(binder, expr);
}
