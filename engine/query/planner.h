/* A plan in the making. A failure stays in the planner, for planner_check() to return. */
#pragma once

#include "engine/query/plan.h"

/* Binds one query; each joined query has a planner of its own. */
struct planner {
    struct binder binder; /* first, so that bind_aggregate() finds the rest */
    struct plan *plan;
    const struct plan_input *next_side;
    uint32_t table, *table_count, made_count;
    bool skips_bad;
    struct plan_node *last;
    const struct plan_node *unsorted; /* a group whose sort is yet to be added */
    struct scope *ungrouped;          /* in agg:, what an aggregate's argument can name */
};

/* Binds the source and every step. The planner's scope is then that of the result. */
void planner_bind(struct planner *planner, const struct plan_input *input);
int planner_check(struct planner *planner);

/* Returns a reference to the new slot. */
struct expr *plan_add_slot(struct plan *plan, const char *name, unsigned dialects,
                           struct expr *definition);
struct expr *planner_add_slot(struct planner *planner, const char *name, unsigned dialects,
                              struct expr *definition);
int planner_add_column(struct planner *planner, struct scope *scope, const char *name,
                       struct expr *reference);
struct plan_node *planner_add_node(struct planner *planner, enum plan_kind kind, const char *text);
/* Groups come sorted by key. The sort is added as late as it can be, so that filters go first. */
void planner_sort_groups(struct planner *planner);
void planner_add_text(struct planner *planner, struct plan_node *node, const char *text);
/* A column keeps its name; avg(cpu) becomes avg_cpu, and quantile(cpu,0.9) quantile_cpu. */
const char *planner_name_of(struct planner *planner, struct scope *scope, const struct item *item);
/* Filters in a row are one conjunction, so that either can spare the other a bad value. */
void planner_add_filter(struct planner *planner, struct expr *condition, const char *text);
struct expr *planner_define(struct planner *planner, const struct step *step, const char *name,
                            struct expr *expr);
void planner_bind_keys(struct planner *planner, const struct item *items, struct plan_node *node);
/* The key as it is, unless `dialects`, those of all the text that it may meet, differ. */
struct expr *planner_as_key(struct planner *planner, struct expr *key, unsigned dialects);
void planner_settle_keys(struct planner *planner, struct expr_list *keys);

/* Either step may be NULL. */
void plan_group(struct planner *planner, const struct step *by, const struct step *agg);
void plan_join(struct planner *planner, const struct step *step);
