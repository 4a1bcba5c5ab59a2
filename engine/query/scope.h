/* The columns that a step can name, and the binding of an expression's names to them. */
#pragma once

#include "engine/query/expr.h"
#include "engine/values/names.h"

struct scope_column {
    struct expr *expr; /* always a slot */
    bool hidden;       /* shown only when named */
};

/* Starts zeroed. */
struct scope {
    struct names names;
    struct buffer columns; /* struct scope_column */
};

#define SCOPED_SCOPE __attribute__((cleanup(scope_free))) struct scope

static inline uint32_t scope_count(const struct scope *scope)
{
    return names_count(&scope->names);
}

static inline struct scope_column *scope_at(const struct scope *scope, uint32_t place)
{
    return BUFFER_ITEMS(&scope->columns, struct scope_column) + place;
}

/* Renames a name that is taken. A NULL name or expression stands for a failed allocation. */
int scope_add(struct scope *scope, const char *name, struct scope_column column, struct error *err);
/* The column that the whole of `expr` names, as in cols:user-id or a.b, or NAME_ABSENT. */
int scope_find_whole(struct scope *scope, const struct expr *expr);
/* Fails, with a suggestion, if there is no such column. */
int scope_find(struct scope *scope, const char *name, struct error *err);
void scope_free(struct scope *scope);

struct binder {
    struct scope *scope;
    struct arena *arena;
    struct error *err;
    /* Set in agg: and set:, where it returns the slot that stands for an aggregate or a window. */
    struct expr *(*bind_aggregate)(struct binder *binder, const struct expr *call);
    const struct zone *read_zone;
};

/* Under read:zone=, has text that is a time with no zone read in that one. */
struct expr *bind_as_local(struct binder *binder, struct expr *text);
/* Whether binding may put an argument in the zone of zone:, and so change the result. */
bool call_needs_zone(const struct expr *call);
/* Fails for an aggregate or a window where it cannot be. */
struct expr *bind_misplaced(struct binder *binder, const struct expr *call);
/* Returns NULL with the error set. */
struct expr *bind_expr(struct binder *binder, const struct expr *expr);
/* The same, except that an expression whose whole text is a column's name is that column. */
struct expr *bind_item(struct binder *binder, const struct expr *expr);
