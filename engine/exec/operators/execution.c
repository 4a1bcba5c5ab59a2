#include "engine/exec/operators/execution.h"

#include "engine/exec/scan/scan.h"

#include <stdlib.h>

struct oper *node_oper_new(const struct oper_ops *ops, const struct plan_node *node)
{
    struct node_oper *self = malloc(sizeof *self);
    if (self)
        *self = (struct node_oper){{.ops = ops}, node};
    return (struct oper *)self;
}

static struct oper *make(const struct operators *self, const struct plan_node *node, uint32_t heads)
{
    switch (node->kind) {
    case PLAN_FILTER:
        return filter_new(node);
    case PLAN_KEY_FILTER:
        return key_filter_new(node, self->by_number[node->join->number]);
    case PLAN_HEAD:
        return head_new(node, heads);
    case PLAN_EXPLODE:
        return explode_new(node);
    case PLAN_UNPIVOT:
        return unpivot_new(node);
    case PLAN_FILL:
        return fill_new(node);
    case PLAN_WINDOW:
        return window_new(self->context, self->plan, node);
    case PLAN_UNION:
        return union_new(self->context, node);
    case PLAN_ASOF_JOIN:
        return asof_join_new(self->context, self->plan, node);
    case PLAN_JOIN:
        return join_new(self->context, self->plan, node);
    case PLAN_GROUP:
        return group_new(self->context, node);
    case PLAN_SORT:
        return sort_new(self->context, node);
    default:
        return limit_by_new(self->context, node);
    }
}

static struct oper *get(struct operators *self, uint32_t number, uint32_t heads, struct error *err)
{
    if (!self->by_number)
        self->by_number = calloc(plan_node_count(self->plan), sizeof *self->by_number);
    if (self->by_number && !self->by_number[number])
        self->by_number[number] = make(self, plan_node(self->plan, number), heads);
    if (self->by_number && self->by_number[number])
        return self->by_number[number];
    error_no_memory(err);
    return NULL;
}

struct oper *operators_get(struct operators *self, uint32_t number, struct error *err)
{
    return get(self, number, 0, err);
}

int operators_link(struct operators *self, struct route route, struct oper *consumer,
                   struct pipeline *pipeline, struct error *err)
{
    SCOPED_BUFFER nodes = {0};
    struct oper **link = &pipeline->first;
    uint32_t heads = 0;
    *pipeline = (struct pipeline){.context = self->context,
                                  .plan = self->plan,
                                  .route = route,
                                  .skips_bad = plan_node(self->plan, route.source)->skips_bad};
    route_list_nodes(self->plan, route, &nodes);
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct plan_node *); i++) {
        const struct plan_node *node = BUFFER_ITEMS(&nodes, struct plan_node *)[i];
        if (!(*link = get(self, node->number, heads, err)))
            return error_status(err);
        heads += node->kind == PLAN_HEAD;
        link = &(*link)->next;
    }
    if (!(*link = route.end == TO_RESULT ? consumer : operators_get(self, route.target, err)))
        return error_status(err);
    (*link)->next = NULL;
    return buffer_check(&nodes, err);
}

static void release(struct operators *self, uint32_t number)
{
    if (self->by_number && self->by_number[number]) {
        self->by_number[number]->ops->release(self->by_number[number]);
        self->by_number[number] = NULL;
    }
}

void operators_free(struct operators *self)
{
    for (uint32_t number = 0; self->by_number && number < plan_node_count(self->plan); number++)
        release(self, number);
    free(self->by_number);
}

struct local_executor {
    struct executor base;
    struct operators operators;
    struct oper *consumer;
};

static int run_scan(struct pipeline *pipeline, const struct plan_node *scan, struct error *err)
{
    struct scanner scanner;
    scanner_init(&scanner, pipeline->context, &relation_of(scan)->table, scan);
    scanner.keeps_long_ranges = pipeline_last(pipeline)->ops->combines;
    pipeline->source = &scanner.base;
    int status = pipeline_run_scan(pipeline, &scanner, err);
    scanner_free(&scanner);
    return status;
}

static int run(struct executor *executor, struct route route, struct error *err)
{
    struct local_executor *self = (struct local_executor *)executor;
    const struct plan *plan = self->operators.plan;
    const struct plan_node *source = plan_node(plan, route.source);
    struct exchange *exchange = source->kind == PLAN_SCAN
                                    ? NULL
                                    : (struct exchange *)self->operators.by_number[route.source];
    if (route.end == TO_ROUND)
        return exchange_run_round(exchange, plan, err);
    struct pipeline pipeline;
    if (operators_link(&self->operators, route, self->consumer, &pipeline, err) < 0 ||
        (exchange && exchange_open(exchange, false, err) < 0))
        return error_status(err);
    pipeline.source = exchange ? &exchange->source.base : NULL;
    int status = exchange ? pipeline_run(&pipeline, err) : run_scan(&pipeline, source, err);
    for (const struct plan_node *node = plan_node(plan, route.last); node != source;
         node = node_stream(node))
        release(&self->operators, node->number);
    release(&self->operators, route.source);
    return status;
}

static int index_join(struct executor *executor, const struct plan_node *join, struct error *err)
{
    return join_index(((struct local_executor *)executor)->operators.by_number[join->number], err);
}

int relation_run(struct context *context, struct relation *root, struct oper *consumer,
                 struct error *err)
{
    struct local_executor self = {{run, index_join}, {context, &root->plan, NULL}, consumer};
    int status = pipelines_run(&root->plan, &self.base, err);
    operators_free(&self.operators);
    return status;
}
