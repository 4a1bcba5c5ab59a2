#include "engine/query/pipelines.h"

bool node_has_round(const struct plan_node *node)
{
    if (node->kind == PLAN_WINDOW || node->kind == PLAN_ASOF_JOIN)
        return !node->loses_order;
    for (uint32_t i = 0; i < node->aggregates.count; i++)
        if (node->aggregates.items[i]->op == OP_COUNT_DISTINCT)
            return true;
    return node->kind == PLAN_JOIN || node->kind == PLAN_LIMIT_BY;
}

/* Later joins are built first, so that their key filters can serve all that comes before them. */
static int run_up_to(const struct plan_node *last, enum route_end end, uint32_t target,
                     struct executor *executor, struct error *err)
{
    const struct plan_node *source = last;
    for (; source->kind != PLAN_SCAN && !NODE_TRAITS[source->kind].ends_pipeline;
         source = node_stream(source)) {
        if (!source->side)
            continue;
        if (run_up_to(join_input(source, true).node, TO_BUILD, source->number, executor, err) < 0)
            return error_status(err);
        int is_indexed = executor->index ? executor->index(executor, source, err) : 1;
        if (is_indexed < 0)
            return is_indexed;
        if (!is_indexed)
            break;
    }
    uint32_t number = source->number;
    if (source->side && NODE_TRAITS[source->kind].ends_pipeline &&
        run_up_to(source->side, TO_BUILD, number, executor, err) < 0)
        return error_status(err);
    if (source->kind != PLAN_SCAN &&
        (run_up_to(node_stream(source), TO_NODE, number, executor, err) < 0 ||
         (node_has_round(source) &&
          executor->run(executor, (struct route){number, number, TO_ROUND, number}, err) < 0)))
        return error_status(err);
    return executor->run(executor, (struct route){number, last->number, end, target}, err);
}

int pipelines_run(const struct plan *plan, struct executor *executor, struct error *err)
{
    return run_up_to(plan->root, TO_RESULT, 0, executor, err);
}

static void list_nodes(const struct plan_node *node, uint32_t source, struct buffer *out)
{
    if (node->number == source)
        return;
    list_nodes(node_stream(node), source, out);
    buffer_append(out, &node, sizeof(struct plan_node *));
}

void route_list_nodes(const struct plan *plan, struct route route, struct buffer *out)
{
    list_nodes(plan_node(plan, route.last), route.source, out);
}

struct route route_of_first_scan(const struct plan *plan)
{
    const struct plan_node *node = plan->root;
    struct route route = {.last = node->number, .end = TO_RESULT};
    for (; node->input; node = node->input)
        if (NODE_TRAITS[node->kind].ends_pipeline || node->builds_input)
            route = (struct route){0, node->input->number, node->builds_input ? TO_BUILD : TO_NODE,
                                   node->number};
    route.source = node->number;
    return route;
}
