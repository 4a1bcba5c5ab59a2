/* Plans over tables that need no files. Each has the columns k, x and y. */
#pragma once

#include "engine/query/plan.h"
#include "formats/registry.h"
#include "tests/unit/unit.h"

struct bound {
    struct query_tree tree;
    struct source_columns columns;
    struct plan plan;
};

static inline int stat_table(struct store *store, const char *path, struct store_entry *out,
                             struct error *err)
{
    *out = (struct store_entry){.kind = ENTRY_FILE};
    bool exists = !strcmp(path, "tiny") || !strcmp(path, "small") || !strcmp(path, "large");
    return exists ? 0 : error_set(err, ENOENT, "no such table");
}

static inline struct plan_input *input_for(struct bound *bound, const struct query *query)
{
    struct plan_input *input = ARENA_NEW(&bound->tree.arena, struct plan_input, 1);
    double rows = *query->source == 't' ? 3 : *query->source == 's' ? 3e4 : 3e7;
    *input = (struct plan_input){.query = query, .columns = &bound->columns, .rows = rows};
    const struct plan_input **link = &input->sides;
    for (const struct step *step = query->steps; step; step = step->next) {
        if (!step->side)
            continue;
        struct plan_input *side = input_for(bound, step->side);
        *link = side;
        link = &side->next;
    }
    return input;
}

static inline void bound_open(struct bound *bound, const char *path)
{
    struct store store = {.stat = stat_table};
    struct catalog catalog = registry_catalog(&store);
    struct error err = {0};
    *bound = (struct bound){.columns.shown = 3};
    for (const char *name = "kxy"; *name; name++) {
        char padded[SLACK_BYTES] = {*name};
        assert_true(names_add(&bound->columns.names, text_of(padded), &err) >= 0);
        buffer_append(&bound->columns.dialects, &(uint16_t){DIALECT_POINT}, sizeof(uint16_t));
    }
    if (query_parse(&catalog, path, &bound->tree, &err) < 0 ||
        plan_bind(input_for(bound, bound->tree.root), (struct text){0}, &bound->plan, &err) < 0)
        fail_msg("%s: %s", path, err.message);
}

static inline void bound_close(struct bound *bound)
{
    plan_free(&bound->plan);
    names_free(&bound->columns.names);
    buffer_free(&bound->columns.dialects);
    query_tree_free(&bound->tree);
}
