/* Rules out a file for which the query's first filters cannot be true. */
#include "engine/exec/scan/table.h"
#include "engine/expr/constant.h"

#include <strings.h>

/* What an expression may come to. */
enum { MAY_TRUE = 1, MAY_FALSE = 2, MAY_MISSING = 4, MAY_ANY = 7 };

struct pruner {
    const struct table_file *file;
    const struct read_options *options;
    struct names *names; /* of its columns; NULL if it is unopened */
    struct evaluator evaluator;
    struct frame frame;
};

static bool has_column(const struct pruner *pruner, struct text name)
{
    return !pruner->names || pruner->file->column_map->open_ended ||
           names_has(pruner->names, name) || pruner->names->arena.failed;
}

/* False if the column's value differs from row to row, or may. */
static bool find_constant(struct pruner *pruner, const char *name, struct value *out)
{
    struct arena *arena = &pruner->frame.arena;
    const char *path = pruner->file->input->path;
    bool found = false, is_ascii = true;
    for (struct path_column partition; partition_take(&path, arena, &partition);) {
        if (partition.key.size == strlen(name) &&
            !strncasecmp(partition.key.data, name, strlen(name))) {
            *out = partition_value(&partition, pruner->options);
            found = true;
        }
        for (size_t at = 0; at < partition.key.size; at++)
            is_ascii &= !(partition.key.data[at] & 0x80);
    }
    if (found)
        return !pruner->options->zone || !value_is_text(*out) ||
               !time_read_local(value_bytes(*out), out->dialect, &(struct value){0});
    if (!strcasecmp(name, "_file")) {
        *out = path_value(pruner->file->input->path, arena);
        return pruner->names && !names_has(pruner->names, text_of(name));
    }
    *out = value_missing();
    return is_ascii && !has_column(pruner, text_of(name));
}

/* A copy with constants for columns, or NULL if the expression depends on the row. */
static struct expr *substitute(struct pruner *pruner, const struct expr *expr)
{
    struct arena *arena = &pruner->frame.arena;
    struct expr *copy = expr_new(arena, expr->op, expr->source);
    if (!copy || op_has(expr->op, IS_AGGREGATE | IS_WINDOW) ||
        (expr->op == OP_MEMBER && has_column(pruner, expr->source)))
        return NULL;
    /* The binder has yet to put such text and times in their zones. */
    if (call_needs_zone(expr) ||
        (pruner->options->zone && expr->op != OP_NAME && op_has(expr->op, PASSES_TEXT)))
        return NULL;
    *copy = *expr;
    copy->args = (struct expr_list){0};
    if (expr->op == OP_NAME) {
        copy->op = OP_CONSTANT;
        return find_constant(pruner, expr->name, &copy->value) ? copy : NULL;
    }
    for (uint32_t i = 0; i < expr->args.count; i++)
        expr_list_add(&copy->args, substitute(pruner, expr->args.items[i]), arena);
    return copy->args.count == expr->args.count ? copy : NULL;
}

static unsigned outcomes(struct pruner *pruner, const struct expr *expr);

static unsigned logic_outcomes(struct pruner *pruner, const struct expr *expr)
{
    unsigned any = 0, all = MAY_ANY;
    for (uint32_t i = 0; i < expr->args.count; i++) {
        unsigned own = outcomes(pruner, expr->args.items[i]);
        any |= own;
        all &= own;
    }
    if (expr->op == OP_NOT)
        return (any & MAY_MISSING) | (any & MAY_TRUE ? MAY_FALSE : 0) |
               (any & MAY_FALSE ? MAY_TRUE : 0);
    unsigned needs_all = expr->op == OP_AND ? MAY_TRUE : MAY_FALSE;
    return (all & needs_all) | (any & ~needs_all);
}

static unsigned outcomes(struct pruner *pruner, const struct expr *expr)
{
    if (expr->op == OP_AND || expr->op == OP_OR || expr->op == OP_NOT)
        return logic_outcomes(pruner, expr);
    const struct expr *constant = substitute(pruner, expr);
    if (constant) {
        struct value value = constant_eval(&pruner->frame, constant);
        if (value.type == VALUE_BOOL)
            return value.units ? MAY_TRUE : MAY_FALSE;
        return value.type == VALUE_MISSING ? MAY_MISSING : MAY_ANY;
    }
    if (expr->op == OP_IN && outcomes(pruner, expr->args.items[0]) == MAY_MISSING)
        return MAY_MISSING;
    if (op_has(expr->op, TAKES_MISSING | IS_AGGREGATE | IS_WINDOW))
        return MAY_ANY;
    /* Everything else is missing if an argument is. */
    for (uint32_t i = 0; i < expr->args.count; i++)
        if (outcomes(pruner, expr->args.items[i]) == MAY_MISSING)
            return MAY_MISSING;
    return MAY_ANY;
}

int table_may_match(const struct query *query, const struct table_file *file, struct error *err)
{
    const struct step *step = query->steps;
    if (!step || step->kind != STEP_WHERE)
        return true;
    SCOPED_SCHEMA_VIEW view = {0};
    if (file->column_map && table_file_view(file, &view, err) < 0)
        return error_status(err);
    struct pruner pruner = {.file = file,
                            .options = &query->read,
                            .names = view.names,
                            .evaluator.err = err,
                            .frame.evaluator = &pruner.evaluator};
    bool may_match = true;
    for (; may_match && step && step->kind == STEP_WHERE; step = step->next)
        may_match = outcomes(&pruner, step->items->expr) & MAY_TRUE;
    constant_frame_free(&pruner.frame);
    return err->code ? error_status(err) : may_match;
}
