#include "engine/expr/constant.h"

#include "engine/query/parse_expr.h"
#include "engine/query/query.h"
#include "engine/query/scope.h"

void constant_frame_free(struct frame *frame)
{
    if (frame->arena.failed)
        error_no_memory(frame->evaluator->err);
    arena_free(&frame->arena);
    buffer_free(&frame->evaluator->census);
    matcher_free(&frame->evaluator->matcher);
}

static const char *print_value(const struct expr *expr, const struct zone *zone,
                               struct arena *arena, struct error *err)
{
    struct frame frame = {.evaluator = &(struct evaluator){.err = err}};
    struct value value = zone_print(zone, constant_eval(&frame, expr), &frame.arena);
    if (value.type == VALUE_FAILED && !frame.arena.failed)
        error_record(err, EINVAL, "%s", value.data);
    else if (value.type == VALUE_MISSING && !frame.arena.failed)
        error_record(err, EINVAL, "%s has no value", excerpt_of(expr->source).text);
    const char *printed = arena_copy(arena, value_text(value, &(struct value_room){0}));
    constant_frame_free(&frame);
    return printed;
}

const char *constant_compute(const char *expression, struct text parameters,
                             const struct zone *zone, struct arena *arena, struct error *err)
{
    struct query_tree tree = {0};
    struct scope no_columns = {0};
    struct lexer lexer = {.at = arena_copy(&tree.arena, text_of(expression)),
                          .zone = zone,
                          .clock = &tree.clock,
                          .parameters = parameters,
                          .arena = &tree.arena,
                          .regexes = &tree.regexes,
                          .err = err};
    const struct expr *expr = lexer.at ? parse_expr(&lexer) : NULL;
    if (expr && !lexer_at_end(&lexer))
        lexer_expected(&lexer, "the end");
    if (expr && !err->code)
        expr = bind_expr(&(struct binder){.scope = &no_columns, .arena = &tree.arena, .err = err},
                         expr);
    const char *printed = expr && !err->code ? print_value(expr, zone, arena, err) : NULL;
    if (!printed)
        error_no_memory(err);
    scope_free(&no_columns);
    query_tree_free(&tree);
    return err->code ? NULL : printed;
}
