#include "engine/cache/signature.h"

struct signer {
    const struct context *context;
    const struct plan *plan;
    struct cache_key *slots, *nodes; /* of how each is made; zero until it is needed */
    bool has_failed;
};

static struct cache_key sign_bytes(struct signer *signer, struct buffer *bytes)
{
    signer->has_failed |= bytes->failed;
    return cache_key_extend((struct cache_key){0}, buffer_text(bytes));
}

static bool is_set(const struct cache_key *key)
{
    return memcmp(key, &(struct cache_key){0}, sizeof *key) != 0;
}

static void sign_expr(struct signer *signer, const struct expr *expr, struct buffer *out);

/* By names and not numbers, so that a new column in one file costs nothing of the others. */
static void sign_slot(struct signer *signer, const struct expr *reference, struct buffer *out)
{
    struct cache_key *key = &signer->slots[reference->slot];
    const struct expr *definition = plan_slot(signer->plan, reference->slot)->definition;
    if (definition && !is_set(key)) {
        SCOPED_BUFFER own = {0};
        sign_expr(signer, definition, &own);
        *key = sign_bytes(signer, &own);
    }
    buffer_append(out, key, sizeof *key);
    buffer_append_varint(out, reference->place);
}

static void sign_expr(struct signer *signer, const struct expr *expr, struct buffer *out)
{
    int64_t facts[] = {expr->args.count, expr->table, expr->first_month};
    /* A position has its task's number in it. */
    signer->has_failed |= expr->op == OP_POSITION;
    buffer_append(out, facts, sizeof facts);
    buffer_append_sized(out, expr->source);
    expr_append_settings(expr, out);
    if (expr->op == OP_SLOT)
        sign_slot(signer, expr, out);
    for (uint32_t i = 0; i < expr->args.count; i++)
        sign_expr(signer, expr->args.items[i], out);
}

static void sign_exprs(struct signer *signer, const struct expr_list *exprs, struct buffer *out)
{
    buffer_append_varint(out, exprs->count);
    for (uint32_t i = 0; i < exprs->count; i++)
        sign_expr(signer, exprs->items[i], out);
}

static void sign_tree(struct signer *signer, const struct plan_node *node, struct buffer *out);

/* All that decides what the node does with a row that is pushed to it. */
static void sign_node(struct signer *signer, const struct plan_node *node, struct buffer *out)
{
    uint64_t facts[] = {node->kind,
                        node->limit,
                        node->is_lenient,
                        node->builds_input,
                        node->expects_one_match,
                        node->checks_spelling,
                        node->feeds_pivot,
                        node->keeps_unmatched,
                        node->only_tests};
    const struct expr_list *lists[] = {&node->keys, &node->side_keys, &node->aggregates,
                                       &node->carried, &node->side_carried};
    buffer_append(out, facts, sizeof facts);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        sign_exprs(signer, lists[i], out);
    if (node->descending)
        buffer_append(out, node->descending, node->rank ? 1 : node->keys.count);
    if (node->rank)
        sign_expr(signer, node->rank, out);
    if (node->side || node->join)
        sign_tree(signer, join_input(node->side ? node : node->join, true).node, out);
}

/* The same for the node and all below it, with the files that those read. */
static void sign_tree(struct signer *signer, const struct plan_node *node, struct buffer *out)
{
    struct cache_key *key = &signer->nodes[node->number];
    signer->has_failed |= !signer->context->inputs_settled || signer->context->provisional;
    if (node->kind == PLAN_SCAN) {
        *key = cache_key_of_source(relation_of(node));
    } else if (!is_set(key)) {
        SCOPED_BUFFER own = {0};
        sign_tree(signer, node_stream(node), &own);
        sign_node(signer, node, &own);
        buffer_append_sized(&own, text_of(node->text));
        *key = sign_bytes(signer, &own);
    }
    buffer_append(out, key, sizeof *key);
}

static bool sign_consumer(struct signer *signer, const struct oper *last, struct buffer *out)
{
    const struct expr_list *columns = last->ops->sign ? last->ops->sign(last, out) : NULL;
    if (columns)
        sign_exprs(signer, columns, out);
    buffer_append_varint(out, signer->plan ? zone_digest(signer->plan->zone) : 0);
    return columns != NULL;
}

static bool sign_route(struct signer *signer, struct route route, const struct oper *last,
                       struct buffer *out)
{
    const struct plan_node *target =
        route.end == TO_NODE ? plan_node(signer->plan, route.target) : NULL;
    SCOPED_BUFFER nodes = {0};
    route_list_nodes(signer->plan, route, &nodes);
    if (target)
        buffer_append(&nodes, &target, sizeof(struct plan_node *));
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct plan_node *); i++) {
        const struct plan_node *node = BUFFER_ITEMS(&nodes, struct plan_node *)[i];
        if (!NODE_TRAITS[node->kind].is_by_task)
            return false;
        sign_node(signer, node, out);
    }
    if (nodes.failed || route.end == TO_BUILD)
        return false;
    /* A whole sort, or a join's whole side, would be as large as its input. */
    return target ? target->kind == PLAN_GROUP || target->limit != NO_LIMIT
                  : sign_consumer(signer, last, out);
}

bool signature_of_scan(const struct scanner *scanner, const struct plan *plan, struct route route,
                       const struct oper *last, struct cache_key *out)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER bytes = {0};
    struct signer signer = {.context = scanner->context, .plan = plan};
    if (plan) {
        signer.slots = ARENA_NEW(&arena, struct cache_key, plan_slot_count(plan));
        signer.nodes = ARENA_NEW(&arena, struct cache_key, plan_node_count(plan));
    }
    bool is_signed =
        !arena.failed && !scanner->context->rejects &&
        (plan ? sign_route(&signer, route, last, &bytes) : sign_consumer(&signer, last, &bytes));
    buffer_append_varint(&bytes, scanner->context->precautions & CHECKS_MARKERS);
    buffer_append_varint(&bytes, (uint64_t)scanner->table->columns.first_month);
    *out = cache_key_extend(cache_key_of_reading(scanner->table->query), buffer_text(&bytes));
    *out = cache_key_of_trust(*out, scanner->context->engine);
    return is_signed && !signer.has_failed && !bytes.failed;
}

uint64_t signature_of_file(const struct scanner *scanner, const struct table_file *file)
{
    const struct table *table = scanner->table;
    const struct column_map *column_map = file->column_map;
    const struct plan_node *scan = scanner->scan;
    const char *path = file->input->path;
    bool uses_path = scan && table->path_slot != NO_SLOT && scan_uses(scan, table->path_slot);
    uint64_t hash =
        XXH3_64bits_withSeed(column_map->encoded.data, column_map->encoded.size, file->data_offset);
    hash = XXH3_64bits_withSeed(file->dialects, column_map->width, hash);
    hash = XXH3_64bits_withSeed(path, uses_path ? strlen(path) : (size_t)(path_base(path) - path),
                                hash);
    const char *codec = file->input->compression ? file->input->compression->extension : "";
    const char *encoding = file->input->declared_encoding;
    hash = XXH3_64bits_withSeed(codec, strlen(codec), hash);
    hash = XXH3_64bits_withSeed(encoding, strlen(encoding), hash);
    for (uint32_t column = 0; scan && column < column_map->width; column++) {
        const char *name = names_at(&table->columns.names, column_map->slots[column]);
        if (scan_uses(scan, column_map->slots[column]))
            hash = XXH3_64bits_withSeed(name, strlen(name), hash + column);
    }
    return hash;
}
