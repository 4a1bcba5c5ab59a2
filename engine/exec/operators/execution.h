/* The operators of one run of a plan, and the executor that runs its pipelines on this machine. */
#pragma once

#include "engine/exec/operators/operators.h"
#include "engine/exec/scan/relation.h"

/* Starts zeroed, but for the first two. */
struct operators {
    struct context *context;
    const struct plan *plan;
    struct oper **by_number;
};

/* The node's operator, which is made when first asked for. NULL, with the error set, on failure. */
struct oper *operators_get(struct operators *self, uint32_t number, struct error *err);
/* Sets the pipeline's operators for the route. `consumer` takes the rows of one that ends the plan.
 */
int operators_link(struct operators *self, struct route route, struct oper *consumer,
                   struct pipeline *pipeline, struct error *err);
void operators_free(struct operators *self);

/* Pushes the rows to `consumer`. The plan must have been prepared for what that takes. */
int relation_run(struct context *context, struct relation *root, struct oper *consumer,
                 struct error *err);
