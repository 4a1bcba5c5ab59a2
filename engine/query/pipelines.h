/*
 * The one physical planner: it cuts a prepared plan into pipelines, and has an executor run them in
 * turn, on this machine or on a cluster.
 *
 * A node that ends a pipeline collects records, which the next pipeline reads. A join collects
 * those of its build side. If they can be indexed, rows pass through it; if not, it ends the other
 * side's pipeline too. Some nodes first turn their records into others, in a round of their own.
 */
#pragma once

#include "engine/query/plan.h"

enum route_end {
    TO_RESULT,
    TO_NODE,  /* the target collects the rows */
    TO_BUILD, /* the target collects them as its build side, or a union as its other side */
    TO_ROUND, /* no rows are made: the source's records are replaced by others */
};

/* One pipeline, by the numbers of its nodes. It has no pointers, so it can be sent. */
struct route {
    uint32_t source; /* a scan, or a node whose records are read */
    uint32_t last;   /* rows pass through the nodes above the source, up to this one */
    enum route_end end;
    uint32_t target;
};

struct executor {
    int (*run)(struct executor *executor, struct route route, struct error *err);
    /* Returns 1 if the join's build side is now indexed, and 0 if it is too large. Without it, all
     * are taken to be. */
    int (*index)(struct executor *executor, const struct plan_node *join, struct error *err);
};

int pipelines_run(const struct plan *plan, struct executor *executor, struct error *err);
/* Appends the nodes that rows pass through, in that order, as const struct plan_node *. */
void route_list_nodes(const struct plan *plan, struct route route, struct buffer *out);
/* The pipeline that reads the first table of the query, if every join can be indexed. */
struct route route_of_first_scan(const struct plan *plan);
bool node_has_round(const struct plan_node *node);
