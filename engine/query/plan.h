/*
 * A query bound to its sources' columns: a tree of nodes, with a scan at each leaf. It is read-only
 * once it is prepared, and shared by all of a run's tasks.
 *
 * Every column, wherever it arises, has a numbered slot. A slot either comes from a node, or is an
 * expression over other slots, which is computed only for the rows that need it. So cols:, set: and
 * drop: leave no node behind.
 */
#pragma once

#include "engine/query/query.h"
#include "engine/query/scope.h"

struct slot {
    struct expr *reference;
    struct expr *definition; /* NULL if a node makes it */
    /* For a condition that was moved down the tree: the filter that now computes it. */
    const struct plan_node *filter;
};

enum plan_kind {
    PLAN_SCAN,
    PLAN_FILTER,
    PLAN_KEY_FILTER, /* drops rows that a later join has no match for */
    PLAN_HEAD,
    PLAN_EXPLODE,
    PLAN_UNPIVOT, /* its keys are pairs of a name and a value */
    PLAN_FILL, /* its keys are a part's first time, the time before, the row's, and an interval */
    PLAN_JOIN,
    PLAN_ASOF_JOIN, /* its last key is the time */
    PLAN_UNION,     /* its keys and side keys are what each input gives for its outputs */
    PLAN_WINDOW,    /* its aggregates are calls, and its keys divide the rows into parts */
    PLAN_GROUP,     /* gives the groups in any order */
    PLAN_SORT,
    PLAN_LIMIT_BY, /* the first rows of each key */
};

/* What the rewrites, the executors and the cache know of a kind of node. */
struct node_traits {
    const char *name;
    const char *doing;  /* for a job's status, while its records are read */
    bool ends_pipeline; /* it needs all its rows before it gives any */
    bool carries_rows;  /* it copies or repeats its rows, with their `carried` slots */
    bool sees_order;    /* of its input, whether or not its own order is seen */
    bool lets_filters_pass;
    bool expands;    /* it repeats the rows of a frame, from which their old columns still come */
    bool is_by_task; /* what one task hands it depends on that task's input alone */
};

extern const struct node_traits NODE_TRAITS[];

#define NO_LIMIT UINT64_MAX
#define NO_COLUMN UINT32_MAX
#define PARENT_COLUMN (UINT32_MAX - 1)

struct plan_node {
    enum plan_kind kind;
    const char *text;
    struct plan_node *input;
    /* The slots that were added when it was bound. Those of a join are its other side's. */
    uint32_t first_slot, end_slot;
    bool skips_bad;

    struct expr_list keys;       /* also a filter's conditions, and the array to explode */
    struct expr_list aggregates; /* each with the arguments that it needs */
    struct expr_list outputs;    /* the slots that it makes; for a group its keys' come first */
    bool *descending;
    uint64_t limit;
    bool reads_positions; /* a sort whose input's order shows in its keys or its columns */
    /* A group whose last key names a pivot's columns. The cells of a row then share a partition. */
    bool feeds_pivot;
    const struct plan_input *table; /* a scan's */

    struct plan_node *side;
    struct expr_list side_keys;
    bool keeps_unmatched;
    bool keeps_unmatched_side; /* a full join, which is never indexed */
    bool only_tests;           /* a semi join or, if it keeps unmatched rows, an anti join */

    /* Set by the rewrites. */
    bool is_lenient;        /* a filter that leaves failures to a later one */
    bool builds_input;      /* a join that indexes its input, and looks up its other side's rows */
    bool expects_one_match; /* a join whose other side has unique keys, and so has lost its order */
    bool checks_spelling;   /* a group whose rows have lost their order, and so have no first one */
    bool loses_order;       /* a window or an as-of join that gives its rows in any order */
    /*
     * A limit_by keeps at least each key's best rows by this sort key, and not its first. A window
     * goes through each part in its order.
     */
    struct expr *rank;
    /* Of one that keeps their order: the last of the filters just above, which it applies first. */
    const struct plan_node *filter;
    const struct plan_node *join; /* a key filter's */
    double share;                 /* of the rows that a join or its key filter is guessed to pass */

    /* Set last. */
    uint32_t number;
    struct expr_list carried, side_carried; /* the slots of its inputs that are used above it */
    uint32_t *columns; /* each slot's column in the batches that it makes, if it makes any */
};

/* The columns of a source, united over its files. */
struct source_columns {
    struct names names;
    struct buffer dialects; /* uint16_t: as in struct expr */
    uint32_t shown;         /* the rest are hidden */
    int first_month;        /* under read:year=: of the first time that has no year; else 0 */
};

/* A query's source as the planner sees it. Those of its joins follow from `sides`. */
struct plan_input {
    const struct query *query;
    const struct source_columns *columns;
    double rows;          /* as the files state, or a guess from their sizes */
    bool has_row_origins; /* no two rows have the same origin */
    const struct plan_input *sides, *next;
};

/* Starts zeroed. */
struct plan {
    struct arena arena;
    struct buffer slots;
    struct plan_node *root;
    struct expr_list columns; /* of the result */
    const char **names;
    const struct zone *zone; /* in which they print */
    /* The plan ends at a pivot, and its one column has the names that the pivot is to have. */
    bool seeks_labels;
    /* Once it is prepared: the nodes by number, and how many expressions have a memo. */
    struct buffer nodes;
    uint32_t memo_count;
    bool wants_columns;     /* and not only the number of rows */
    bool has_moved_filters; /* so that an expression may meet other rows than the query says */
};

static inline uint32_t plan_slot_count(const struct plan *plan)
{
    return (uint32_t)BUFFER_COUNT(&plan->slots, struct slot);
}

static inline struct slot *plan_slot(const struct plan *plan, uint32_t slot)
{
    return BUFFER_ITEMS(&plan->slots, struct slot) + slot;
}

static inline uint32_t plan_node_count(const struct plan *plan)
{
    return (uint32_t)BUFFER_COUNT(&plan->nodes, struct plan_node *);
}

static inline const struct plan_node *plan_node(const struct plan *plan, uint32_t number)
{
    return BUFFER_ITEMS(&plan->nodes, struct plan_node *)[number];
}

/* One of a join's inputs, by its role. */
struct join_input {
    const struct plan_node *node;
    const struct expr_list *keys, *carried;
};

static inline struct join_input join_input(const struct plan_node *join, bool is_built)
{
    return is_built == join->builds_input
               ? (struct join_input){join->input, &join->keys, &join->carried}
               : (struct join_input){join->side, &join->side_keys, &join->side_carried};
}

/* The node whose rows are pushed to this one. NULL for a scan. */
static inline const struct plan_node *node_stream(const struct plan_node *node)
{
    return node->builds_input ? node->side : node->input;
}

/* The aggregate that a window's call applies, or NULL. */
static inline const struct expr *window_aggregate(const struct expr *call)
{
    return op_has(call->op, IS_AGGREGATE)                    ? call
           : call->op == OP_RUNNING || call->op == OP_MOVING ? call->args.items[0]
                                                             : NULL;
}

/* Groups differ in their keys, so once they are sorted by those no order before is seen. */
static inline bool sort_leaves_no_ties(const struct plan_node *sort)
{
    return sort->keys.items[sort->keys.count - 1]->op == OP_AS_GROUP;
}

/* `labels` has, for the first pivots in turn, the size of their encoded names and then those. */
int plan_bind(const struct plan_input *input, struct text labels, struct plan *plan,
              struct error *err);

enum plan_goal {
    WANTS_ROWS = 1,  /* the result's columns, in order, and not only its number of rows */
    KEEPS_ORDER = 2, /* no rewrite may reorder the rows that reach a grouping */
    AS_WRITTEN = 4,  /* no filter is moved or added, and no join swaps its sides */
};

/* Rewrites the plan, and settles what each node must keep. */
int plan_prepare(struct plan *plan, unsigned goal, struct error *err);
void plan_free(struct plan *plan);
