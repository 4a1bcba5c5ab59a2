/* A plan in the making. A failure stays in the planner, for planner_check() to return. */
#pragma once

#include "engine/query/plan.h"
#include "engine/query/scope.h"

struct planner {
    struct binder binder; /* first, so that bind_aggregate() finds the rest */
    struct plan *plan;
    struct plan *const *sides;
    bool skips_bad;
    struct scope *ungrouped; /* in agg:, what an aggregate's argument can name */
};

int planner_check(struct planner *planner);
/* Returns a reference to the new slot. */
struct expr *plan_add_slot(struct plan *plan, const char *name, unsigned dialect,
                           struct expr *definition);
int planner_add_column(struct planner *planner, struct scope *scope, const char *name,
                       struct expr *reference);
struct stage *planner_add_stage(struct planner *planner, enum stage_kind kind, const char *text);
void planner_add_text(struct planner *planner, struct stage *stage, const char *text);
/* A column keeps its name; avg(cpu) becomes avg_cpu, and quantile(cpu,0.9) quantile_cpu. */
const char *planner_name_of(struct planner *planner, struct scope *scope, const struct item *item);
/* Filters in a row are one conjunction, so that either can spare the other a bad value. */
void planner_add_filter(struct planner *planner, struct expr *condition, const char *text);
struct expr *planner_define(struct planner *planner, const struct step *step, const char *name,
                            struct expr *expr);
void planner_bind_keys(struct planner *planner, const struct item *items, struct stage *stage);

/* Either step may be NULL. */
void plan_group(struct planner *planner, const struct step *by, const struct step *agg);
void plan_join(struct planner *planner, const struct step *step);
