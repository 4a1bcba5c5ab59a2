#include "engine/cache/columns/reads.h"

#include "engine/expr/compare.h"
#include "engine/values/order.h"

enum { MOST_READS = 256 };

struct walk {
    struct scan_reads *self;
    bool *seen; /* for each computed slot */
    bool is_filtered, is_first;
};

static const struct expr *base_of(const struct expr *expr)
{
    while (expr->op == OP_MEMBER)
        expr = expr->args.items[0];
    return expr;
}

static bool is_scanned(const struct scan_reads *self, const struct expr *expr)
{
    return expr->op == OP_SLOT && self->scan->columns[expr->slot] != NO_COLUMN;
}

static uint32_t find_read(const struct scan_reads *self, const struct expr *expr)
{
    const struct expr *member = expr->op == OP_MEMBER ? expr : NULL;
    uint32_t place = 0;
    while (place < scan_reads_count(self) &&
           (scan_read_at(self, place)->member != member ||
            scan_read_at(self, place)->slot != base_of(expr)->slot))
        place++;
    return place;
}

static void visit(struct walk *walk, const struct expr *expr)
{
    struct scan_reads *self = walk->self;
    if (!expr || (self->has_failed |= scan_reads_count(self) > MOST_READS))
        return;
    if (is_scanned(self, base_of(expr))) {
        struct column_read read = {base_of(expr)->slot, expr->op == OP_MEMBER ? expr : NULL,
                                   walk->is_filtered, walk->is_first};
        if (find_read(self, expr) == scan_reads_count(self))
            buffer_append(&self->reads, &read, sizeof read);
        return;
    }
    if (expr->op == OP_SLOT && !walk->seen[expr->slot]) {
        walk->seen[expr->slot] = true;
        visit(walk, plan_slot(self->plan, expr->slot)->definition);
    }
    for (uint32_t i = 0; i < expr->args.count; i++)
        visit(walk, expr->args.items[i]);
}

static void visit_all(struct walk *walk, const struct expr_list *exprs)
{
    for (uint32_t i = 0; i < exprs->count; i++)
        visit(walk, exprs->items[i]);
}

/* Returns whether later conditions may still be tests. A comparison with text notes nothing. */
static bool add_test(struct scan_reads *self, const struct expr *expr)
{
    if (expr->op == OP_SLOT && plan_slot(self->plan, expr->slot)->filter)
        expr = plan_slot(self->plan, expr->slot)->definition;
    if (!op_has(expr->op, IS_COMPARISON) || !is_scanned(self, base_of(expr->args.items[0])) ||
        expr->args.items[1]->op != OP_LITERAL || literal_is_local(expr->args.items[1]))
        return false;
    const struct expr *literal = expr->args.items[1];
    struct range_test test = {find_read(self, expr->args.items[0]), comparison_accepts(expr->op),
                              literal};
    if (literal->value.type != VALUE_DECIMAL && !value_is_time(literal->value))
        return literal->value.type == VALUE_STRING;
    buffer_append(&self->tests, &test, sizeof test);
    return op_has(expr->op, IS_ORDERING) || literal->value.type == VALUE_DECIMAL;
}

/* Returns whether the node's rows go on in the scan's own batches. */
static bool visit_node(struct walk *walk, const struct plan_node *node, bool is_built)
{
    if (node->side) {
        visit_all(walk, join_input(node, is_built).keys);
        visit_all(walk, join_input(node, is_built).carried);
        return false;
    }
    visit_all(walk, &node->keys);
    visit_all(walk, &node->aggregates);
    visit_all(walk, &node->carried);
    visit(walk, node->rank);
    return node->kind == PLAN_FILTER || node->kind == PLAN_KEY_FILTER || node->kind == PLAN_HEAD;
}

bool scan_reads_find(struct scan_reads *self, const struct plan *plan, struct route route)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER list = {0};
    struct walk walk = {self, ARENA_NEW(&arena, bool, plan_slot_count(plan)), true, true};
    self->plan = plan;
    self->scan = plan_node(plan, route.source);
    route_list_nodes(plan, route, &list);
    if (!walk.seen || list.failed)
        return false;
    const struct plan_node **node = BUFFER_ITEMS(&list, const struct plan_node *),
                           **end = node + BUFFER_COUNT(&list, const struct plan_node *);
    for (bool takes_tests = true; node < end && (*node)->kind == PLAN_FILTER; node++) {
        for (uint32_t i = 0; i < (*node)->keys.count; i++, walk.is_first = false) {
            visit(&walk, (*node)->keys.items[i]);
            takes_tests = takes_tests && add_test(self, (*node)->keys.items[i]);
        }
    }
    walk.is_filtered = walk.is_first = false;
    bool goes_on = true;
    for (; node < end && goes_on; node++)
        goes_on = visit_node(&walk, *node, false);
    if (goes_on && route.end != TO_RESULT)
        visit_node(&walk, plan_node(plan, route.target), route.end == TO_BUILD);
    else if (goes_on && plan->wants_columns)
        visit_all(&walk, &plan->columns);
    return !self->has_failed && !self->reads.failed && !self->tests.failed;
}

void scan_reads_free(struct scan_reads *self)
{
    buffer_free(&self->reads);
    buffer_free(&self->tests);
}

uint32_t scan_read_column(const struct scan_reads *self, uint32_t place,
                          const struct table_file *file)
{
    uint32_t slot = self->scan->columns[scan_read_at(self, place)->slot];
    for (uint32_t column = 0; column < file->column_map->width; column++)
        if (file->column_map->slots[column] == slot)
            return column;
    return NO_COLUMN;
}

bool range_test_suits(const struct range_test *test, struct value value)
{
    return value_is_time(test->literal->value) ? value_is_time(value) : value.type == VALUE_DECIMAL;
}

bool range_test_may_pass(const struct range_test *test, struct value least, struct value greatest)
{
    const struct expr *literal = test->literal;
    struct value wanted = literal->value;
    bool are_less, are_greater;
    if (value_is_time(wanted)) {
        are_less = greatest.seconds < (literal->is_period ? literal->period_begin : wanted.seconds);
        are_greater =
            least.seconds >= (literal->is_period ? literal->period_end : wanted.seconds + 1);
    } else {
        are_less = order_compare(greatest, wanted) < 0;
        are_greater = order_compare(least, wanted) > 0;
    }
    return are_less ? test->passes & PASSES_LESS : !are_greater || test->passes & PASSES_GREATER;
}
