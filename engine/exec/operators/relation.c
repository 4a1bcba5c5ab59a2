#include "engine/exec/operators/relation.h"

#include "engine/exec/operators/operators.h"
#include "engine/exec/scan/scan.h"

#include <stdlib.h>

int relation_begin(const struct query *query, struct relation *relation, struct error *err)
{
    relation->query = query;
    size_t joins = 0;
    for (const struct step *step = query->steps; step; step = step->next)
        joins += step->side != NULL;
    if (joins && !(relation->sides = calloc(joins, sizeof *relation->sides)))
        return error_no_memory(err);
    return 0;
}

int relation_list(const struct catalog *catalog, const struct query *query,
                  struct cancel_token *cancel_token, struct relation *relation, struct error *err)
{
    if (relation_begin(query, relation, err) < 0)
        return error_status(err);
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->side && relation_list(catalog, step->side, cancel_token,
                                        &relation->sides[relation->side_count++], err) < 0)
            return error_status(err);
    return listing_make(catalog, query, cancel_token, &relation->listing, err);
}

static int bind(struct context *context, struct relation *relation, bool thorough,
                struct error *err)
{
    struct plan *sides[LIMIT_STEPS];
    table_free(&relation->table);
    plan_free(&relation->plan);
    for (uint32_t i = 0; i < relation->side_count; i++) {
        sides[i] = &relation->sides[i].plan;
        if (bind(context, &relation->sides[i], thorough, err) < 0)
            return error_status(err);
    }
    struct table *table = &relation->table;
    table->query = relation->query;
    table->only_counts = relation->only_counts;
    if (table_make(context, &relation->listing, thorough, table, err) < 0)
        return error_status(err);
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        if (file->verdict == FILE_READ)
            context->progress->bytes_total += file->input->identity.size;
    return plan_bind(relation->query, &table->columns, sides, &relation->plan, err);
}

static bool has_unopened_file(const struct relation *relation)
{
    for (uint32_t i = 0; i < relation->table.count; i++)
        if (relation->table.files[i].verdict == FILE_OUT_BY_PATH)
            return true;
    for (uint32_t i = 0; i < relation->side_count; i++)
        if (has_unopened_file(&relation->sides[i]))
            return true;
    return false;
}

int relation_plan(struct context *context, struct relation *relation, struct error *err)
{
    int status = bind(context, relation, false, err);
    if (status != -EINVAL || !has_unopened_file(relation))
        return status;
    /* The column that was not found may be in a file that its path ruled out. */
    *err = (struct error){0};
    context->files.size = 0;
    context->progress->bytes_total = 0;
    return bind(context, relation, true, err);
}

/* The pipeline that is being put together. */
struct chain {
    struct context *context;
    struct relation *relation;
    struct row_source *source;
    struct scanner *scanner;   /* until the first pipeline has run */
    struct oper *source_owner; /* the operator that owns the source, if any */
    struct oper *first, **link;
    uint32_t heads, joins;
};

static void append(struct chain *chain, struct oper *oper)
{
    oper->next = NULL;
    *chain->link = oper;
    chain->link = &oper->next;
}

/* Releases the source's owner and every operator before `kept`. */
static void release_until(struct chain *chain, const struct oper *kept)
{
    if (chain->source_owner)
        chain->source_owner->ops->release(chain->source_owner);
    while (chain->first && chain->first != kept) {
        struct oper *done = chain->first;
        chain->first = done->next;
        done->ops->release(done);
    }
    chain->source_owner = chain->first = NULL;
    chain->link = &chain->first;
}

static int run_pipeline(struct chain *chain, struct oper *last, struct error *err)
{
    struct pipeline pipeline = {.context = chain->context,
                                .source = chain->source,
                                .first = chain->first,
                                .plan = &chain->relation->plan,
                                .skips_bad = chain->relation->query->read.skip_bad};
    int status = chain->scanner ? pipeline_run_scan(&pipeline, chain->scanner, chain->relation, err)
                                : pipeline_run(&pipeline, err);
    chain->scanner = NULL;
    release_until(chain, last);
    return status;
}

struct oper *oper_new(struct context *context, const struct plan *plan, const struct stage *stage,
                      uint32_t *heads)
{
    switch (stage->kind) {
    case STAGE_FILTER:
        return filter_new(stage);
    case STAGE_HEAD:
        return head_new(stage, (*heads)++);
    case STAGE_EXPLODE:
        return explode_new(stage);
    case STAGE_JOIN:
        return join_new(context, plan, stage);
    case STAGE_GROUP:
        return group_new(context, stage);
    case STAGE_SORT:
        return sort_new(context, stage);
    default:
        return pick_new(context, stage);
    }
}

static int add_stage(struct chain *chain, const struct stage *stage, struct error *err)
{
    struct oper *oper = oper_new(chain->context, &chain->relation->plan, stage, &chain->heads);
    if (!oper)
        return error_no_memory(err);
    append(chain, oper);
    if (stage->kind == STAGE_GROUP)
        group_allow_tally(oper);
    if (stage->kind == STAGE_JOIN &&
        (relation_run(chain->context, &chain->relation->sides[chain->joins++], oper, err) < 0 ||
         join_turn(oper, err) < 0))
        return error_status(err);
    if (!oper->ops->drain)
        return 0;
    int status = run_pipeline(chain, oper, err);
    chain->source_owner = oper;
    return status < 0 ? status : oper->ops->drain(oper, &chain->source, err);
}

int relation_run(struct context *context, struct relation *relation, struct oper *consumer,
                 struct error *err)
{
    struct scanner scanner;
    scanner_init(&scanner, context, &relation->table, &relation->plan);
    struct chain chain = {context, relation, &scanner.base, &scanner, .link = &chain.first};
    int status = 0;
    for (const struct stage *stage = relation->plan.first; stage && status == 0;
         stage = stage->next)
        status = add_stage(&chain, stage, err);
    if (status == 0) {
        append(&chain, consumer);
        status = run_pipeline(&chain, consumer, err);
    }
    release_until(&chain, NULL);
    scanner_free(&scanner);
    return status;
}

void relation_free(struct relation *relation)
{
    for (uint32_t i = 0; i < relation->side_count; i++)
        relation_free(&relation->sides[i]);
    free(relation->sides);
    plan_free(&relation->plan);
    table_free(&relation->table);
    listing_free(&relation->listing);
    *relation = (struct relation){0};
}
