/* Common subexpressions. Each slot has one reference, so equal slots are already one. */
#include "engine/base/key_table.h"
#include "engine/query/rewrite.h"

struct sharer {
    struct plan *plan;
    struct key_table known;
    struct buffer exprs; /* struct expr *, for each of those */
    struct buffer key;
};

static void count_use(struct plan *plan, struct expr *expr)
{
    if (++expr->uses == 2 && expr->op != OP_LITERAL)
        expr->memo = ++plan->memo_count;
}

static struct expr *share(struct sharer *self, struct expr *expr);

static struct expr *find_equal(struct sharer *self, struct expr *expr)
{
    struct buffer *key = &self->key;
    key->size = 0;
    expr_append_settings(expr, key);
    buffer_append(key, expr->args.items, expr->args.count * sizeof(struct expr *));
    uint32_t id = key->failed ? KEY_ABSENT : key_table_add(&self->known, buffer_text(key));
    if (id < BUFFER_COUNT(&self->exprs, struct expr *))
        return BUFFER_ITEMS(&self->exprs, struct expr *)[id];
    buffer_append(&self->exprs, &expr, sizeof(struct expr *));
    self->plan->arena.failed |= id == KEY_ABSENT || self->exprs.failed;
    for (uint32_t i = 0; i < expr->args.count; i++)
        count_use(self->plan, expr->args.items[i]);
    return expr;
}

static void use(struct sharer *self, struct expr **expr)
{
    count_use(self->plan, *expr = share(self, *expr));
}

static struct expr *share(struct sharer *self, struct expr *expr)
{
    if (expr->shared || self->plan->arena.failed)
        return expr->shared ? expr->shared : expr;
    expr->shared = expr;
    if (expr->op == OP_SLOT) {
        if (plan_slot(self->plan, expr->slot)->definition)
            use(self, &plan_slot(self->plan, expr->slot)->definition);
        return expr;
    }
    for (uint32_t i = 0; i < expr->args.count; i++)
        expr->args.items[i] = share(self, expr->args.items[i]);
    return expr->shared = find_equal(self, expr);
}

static void use_all(struct sharer *self, const struct expr_list *exprs)
{
    for (uint32_t i = 0; i < exprs->count; i++)
        use(self, &exprs->items[i]);
}

void plan_share_exprs(struct plan *plan, bool wants_columns)
{
    struct sharer self = {.plan = plan};
    for (uint32_t number = 0; number < plan_node_count(plan); number++) {
        struct plan_node *node = BUFFER_ITEMS(&plan->nodes, struct plan_node *)[number];
        use_all(&self, &node->keys);
        use_all(&self, &node->side_keys);
        for (uint32_t i = 0; i < node->aggregates.count; i++)
            use_all(&self, &node->aggregates.items[i]->args);
        if (node->rank)
            use(&self, &node->rank);
    }
    if (wants_columns)
        use_all(&self, &plan->columns);
    key_table_free(&self.known);
    buffer_free(&self.exprs);
    buffer_free(&self.key);
}
