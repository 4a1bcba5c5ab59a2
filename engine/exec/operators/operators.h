/* The operator for each kind of stage. Each returns NULL if memory runs out. */
#pragma once

#include "engine/exec/core/pipeline.h"

struct oper *filter_new(const struct stage *stage);
/* `place` tells apart the head: steps of one pipeline. */
struct oper *head_new(const struct stage *stage, uint32_t place);
struct oper *explode_new(const struct stage *stage);
struct oper *group_new(struct context *context, const struct stage *stage);
/* For a grouping that commits its own tasks, which may then leave more than blocks. */
void group_allow_tally(struct oper *group);
struct oper *sort_new(struct context *context, const struct stage *stage);
struct oper *pick_new(struct context *context, const struct stage *stage);

/*
 * A join first ends the other side's last pipeline, taking its rows. After join_turn() it takes
 * this side's: as they come if the other side fits in memory, and otherwise by ending the pipeline.
 */
struct oper *join_new(struct context *context, const struct plan *plan, const struct stage *stage);
int join_turn(struct oper *join, struct error *err);
void join_turn_to_sorting(struct oper *join); /* however small the other side is */

/* Whichever of these the stage needs. `heads` counts the head: steps made so far. */
struct oper *oper_new(struct context *context, const struct plan *plan, const struct stage *stage,
                      uint32_t *heads);

/* The release of an operator that is one allocation. */
void oper_free(struct oper *self);
