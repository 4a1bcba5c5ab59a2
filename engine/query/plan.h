/*
 * A query bound to its source's columns. Read-only once made, and shared by all of a run's tasks.
 *
 * Every column, wherever it arises, has a numbered slot. A slot either comes with the batch (from
 * the source, or from the stage that made the batch) or is an expression over earlier slots, which
 * is computed only for the rows that need it. So cols:, set: and drop: leave no stage behind.
 */
#pragma once

#include "engine/query/query.h"

struct slot {
    struct expr *expr; /* NULL if it comes with the batch */
    uint32_t uses;     /* 0 if nothing needs it */
};

enum stage_kind {
    STAGE_FILTER,
    STAGE_HEAD,
    STAGE_EXPLODE,
    STAGE_JOIN,
    /* The rest need all their rows before they yield any. */
    STAGE_GROUP,
    STAGE_SORT,
    STAGE_PICK, /* the first rows of each key */
};

#define NO_LIMIT UINT64_MAX

struct stage {
    struct stage *next, *previous;
    enum stage_kind kind;
    const char *text;
    /* The slots that it makes: the element; the other side's columns; keys, then aggregates. */
    uint32_t first_slot, end_slot;
    struct expr_list keys;       /* also a filter's conditions, and the array to explode */
    struct expr_list aggregates; /* each with the argument that it needs, if any */
    struct expr_list carried;    /* the earlier slots that later stages use */
    bool *descending;
    uint64_t limit;

    struct plan *side;
    struct expr_list side_keys;
    struct expr_list side_columns; /* one for each slot made */
    bool keeps_unmatched;
};

struct plan {
    struct arena arena;
    struct buffer slots;
    uint32_t source_width; /* the source's columns are the first slots */
    struct stage *first, *last;
    struct expr_list columns; /* of the result */
    const char **names;
    struct scope *scope; /* what a join to this plan can name */
};

static inline uint32_t plan_slot_count(const struct plan *plan)
{
    return (uint32_t)BUFFER_COUNT(&plan->slots, struct slot);
}

static inline struct slot *plan_slot(const struct plan *plan, uint32_t slot)
{
    return BUFFER_ITEMS(&plan->slots, struct slot) + slot;
}

/* The columns of a source, united over its files. */
struct source_columns {
    struct names names;
    struct buffer dialects; /* a byte for each: the dialects of its files, or'ed together */
    uint32_t shown;         /* the rest are hidden */
};

/* `plan` starts zeroed. `sides` has the plan of each join's other side, in order. */
int plan_bind(const struct query *query, const struct source_columns *columns,
              struct plan *const *sides, struct plan *plan, struct error *err);
/* Settles what each stage, and each joined plan, must keep so that `wanted` can be had at the end.
 */
int plan_trim(struct plan *plan, const struct expr_list *wanted, struct error *err);
void plan_free(struct plan *plan);
