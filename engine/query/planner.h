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
    const struct step *step;          /* that a failure is put down to */
    struct expr_list over;            /* in set:, the keys of its windows */
    struct plan_node *window;         /* in set:, the latest of those */
    struct text *labels;              /* of the pivots still to come, as plan_bind() takes them */
};

/* Binds the source and every step. The planner's scope is then that of the result. */
void planner_bind(struct planner *planner, const struct plan_input *input);
int planner_check(struct planner *planner);

/* The error with which binding ends early, for a plan that seeks labels. */
enum { SEEKS_LABELS = EINPROGRESS };

/* Returns a reference to the new slot. */
struct expr *plan_add_slot(struct plan *plan, const char *name, unsigned dialects,
                           struct expr *definition);
struct expr *planner_add_slot(struct planner *planner, const char *name, unsigned dialects,
                              struct expr *definition);
int planner_add_column(struct planner *planner, struct scope *scope, const char *name,
                       struct expr *reference);
/* Replaces the column of that name, or else adds one. */
void planner_set_column(struct planner *planner, const char *name, struct expr *reference);
/* Empties `scope`. */
void planner_replace_scope(struct planner *planner, struct scope *scope);
/* The place of the column that an item names, or a failure. */
int planner_find_column(struct planner *planner, const struct expr *expr);
/* The item as it is meant in this scope. */
struct item planner_settle_item(struct planner *planner, const struct item *item);
struct plan_node *planner_add_node(struct planner *planner, enum plan_kind kind, const char *text);
/* Adds a stable sort by keys that are ready to be ordered. */
struct plan_node *planner_add_sort(struct planner *planner, struct expr_list keys,
                                   const char *text);
/* Groups come sorted by key. The sort is added as late as it can be, so that filters go first. */
void planner_sort_groups(struct planner *planner);
void planner_add_text(struct planner *planner, struct plan_node *node, const char *text);
/* A column keeps its name; avg(cpu) becomes avg_cpu, and quantile(cpu,0.9) quantile_cpu. */
const char *planner_name_of(struct planner *planner, struct scope *scope, const struct item *item);
/* Filters in a row are one conjunction, so that either can spare the other a bad value. */
void planner_add_filter(struct planner *planner, struct expr *condition, const char *text);
/* Under read:bad=skip, has a bad value leave its row out even if nothing shows it. */
void planner_require(struct planner *planner, struct expr *reference, const char *text);
struct expr *planner_define(struct planner *planner, const struct step *step, const char *name,
                            struct expr *expr);
void planner_bind_keys(struct planner *planner, const struct item *items, struct expr_list *keys);
/* The key as it is, unless `dialects`, those of all the text that it may meet, differ. */
struct expr *planner_as_key(struct planner *planner, struct expr *key, unsigned dialects);
void planner_settle_keys(struct planner *planner, struct expr_list *keys);

/* plan_group.c. Either step may be NULL. */
void plan_group(struct planner *planner, const struct step *by, const struct step *agg);
/* A copy of the call with the arguments that its states take. NULL on failure. */
struct expr *planner_bind_aggregate(struct planner *planner, struct binder *binder,
                                    const struct expr *call);

/* plan_window.c. `over` may be NULL. */
void plan_set(struct planner *planner, const struct step *over, const struct step *set);
/*
 * Returns the slot of a bound call over the parts that the keys make, whose rows it takes in their
 * present order or else by `order`.
 */
struct expr *planner_add_window(struct planner *planner, struct expr_list keys, struct expr *call,
                                struct expr *order, bool descending);
struct expr *planner_add_row_numbers(struct planner *planner, struct expr_list keys);

typedef void step_planner(struct planner *planner, const struct step *step);
step_planner plan_join, plan_union;               /* plan_join.c */
step_planner plan_pivot, plan_unpivot, plan_fill; /* plan_reshape.c */
