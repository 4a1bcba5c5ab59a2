/* A query with all that it needs to run: its files, their columns, its plan, and its joins' sides.
 */
#pragma once

#include "engine/exec/core/pipeline.h"
#include "engine/exec/scan/table.h"

/* Starts zeroed. */
struct relation {
    const struct query *query;
    bool only_counts;                  /* the result's columns do not matter */
    const struct precedent *precedent; /* as in struct table */
    struct listing listing;
    struct table table;
    struct plan_input input;
    struct plan plan;       /* of the whole query; only the root has one */
    struct buffer labels;   /* of its pivots so far, as plan_bind() takes them; likewise */
    struct relation *sides; /* one for each join, in order */
    uint32_t side_count;
};

/* Sets the query, and makes room for a side for each of its joins. */
int relation_begin(const struct query *query, struct relation *relation, struct error *err);
/* Does that, and lists the sides. */
int relation_list_sides(const struct catalog *catalog, const struct query *query,
                        struct cancel_token *cancel_token, struct relation *relation,
                        struct error *err);
/* Finds all the files. It opens none, so it is cheap enough to do at every open. */
int relation_list(const struct catalog *catalog, const struct query *query,
                  struct cancel_token *cancel_token, struct relation *relation, struct error *err);
/* What plan_prepare() may do in this run. */
static inline unsigned goal_of(const struct context *context, bool wants_rows)
{
    return (wants_rows ? WANTS_ROWS : 0) |
           (context->precautions & KEEPS_ROW_ORDER ? KEEPS_ORDER : 0) |
           (context->precautions & RUNS_AS_WRITTEN ? AS_WRITTEN : 0);
}

/* Reads the files' heads and binds the plan. */
int relation_plan(struct context *context, struct relation *relation, struct error *err);
/* Binds it again, once there are more labels. */
int relation_replan(struct context *context, struct relation *relation, struct error *err);
void relation_free(struct relation *relation);

static inline const struct relation *relation_of(const struct plan_node *scan)
{
    return CONTAINER_OF(scan->table, const struct relation, input);
}
