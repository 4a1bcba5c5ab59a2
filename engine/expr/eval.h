/*
 * Evaluates an expression for many rows at a time. A value that cannot be computed becomes a failed
 * value, which an && or an if() may yet make irrelevant; the operator that needs it raises it.
 */
#pragma once

#include "engine/expr/census.h"
#include "engine/query/plan.h"
#include "engine/values/nested.h"
#include "engine/vectors/batch.h"
#include "engine/vectors/read.h"

/* The errors that have a run start again, with one more precaution. */
enum {
    RETRY_WITH_MARKERS = ERESTART, /* a marker matters, so its column must be checked first */
    RETRY_WITH_NAMES = ENOTNAM,    /* a late column changes what the query means */
    RETRY_IN_ORDER = ENAVAIL,      /* a group's first row matters, so rows must keep their order */
    RETRY_AS_WRITTEN = EISNAM,     /* a moved filter or a swapped join may have caused an error */
    RETRY_WITH_SPOOL = EUCLEAN,    /* a late row changes a type, so all rows must be seen first */
    RETRY_FROM_FILES = ENOANO,     /* a cached column has gone, or is damaged */
};

static inline bool error_asks_retry(const struct error *err)
{
    return err->code == RETRY_WITH_MARKERS || err->code == RETRY_WITH_NAMES ||
           err->code == RETRY_IN_ORDER || err->code == RETRY_AS_WRITTEN ||
           err->code == RETRY_WITH_SPOOL || err->code == RETRY_FROM_FILES;
}

/* What one task's evaluations share. */
struct evaluator {
    const struct plan *plan;
    struct error *err;
    bool has_checked_markers; /* DIALECT_MEASURES is a fact, and no guess */
    struct matcher matcher;
    struct buffer census;
};

/* A batch on its way through the operators: the rows still selected, and what was computed. */
struct frame {
    struct task *task;
    struct evaluator *evaluator;
    struct batch *batch;
    const uint32_t *columns; /* as in struct plan_node */
    /* If not 0, the batch's whole rows are just its first so many columns. */
    uint32_t verbatim_width;
    uint64_t first_position; /* of the batch's first row, for OP_POSITION */
    uint32_t count;
    uint16_t rows[BATCH_ROWS];
    struct memo **memos;
    struct arena arena; /* lasts as long as the batch */
};

static inline struct selection frame_selection(const struct frame *frame)
{
    return (struct selection){frame->rows, frame->count};
}

/* A batch is asked for a slot whose column is PARENT_COLUMN by this plus its number. */
#define PARENT_SLOT (1U << 30)

struct eval {
    struct frame *frame;
    struct arena *arena; /* for the results */
};

/* Row i of the result is for rows[i], which are among the frame's selected rows. */
const struct vector *eval(struct eval *eval, const struct expr *expr, struct selection rows);
/* The same for a condition. Its regular rows are truths, and its odd ones failures. */
const struct vector *eval_condition(struct eval *eval, const struct expr *expr,
                                    struct selection rows);
/* Makes text of the times, with the zone's offset. */
const struct vector *eval_print_times(struct eval *eval, const struct zone *zone,
                                      const struct vector *vector, uint32_t count);
/* Makes each marker missing, if its column holds nothing else but numbers or times. */
const struct vector *eval_drop_markers(struct eval *eval, const struct vector *vector,
                                       uint32_t count);
/* The same for one value. */
struct value eval_drop_marker(struct eval *eval, struct value value);

PRINTF_LIKE(2) struct value eval_fail(struct eval *eval, const char *format, ...);
/* Fails because `expr` gave `value` where `needed` was needed. */
struct value eval_misread(struct eval *eval, const struct expr *expr, struct value value,
                          enum reading reading, const char *needed);

static inline bool value_is_usable(struct value value)
{
    return value.type != VALUE_MISSING && value.type != VALUE_FAILED;
}

/* Each of these gives the kind of value that it names, or else a missing or a failed one. */
struct value eval_read_number(struct eval *eval, const struct expr *expr, struct value value);
/* Its two steps: reading a number of any length, and failing one too long for exact arithmetic. */
struct value eval_read_long_number(struct eval *eval, const struct expr *expr, struct value value);
struct value eval_limit_digits(struct eval *eval, const struct expr *expr, struct value number);
struct value eval_need_time(struct eval *eval, const struct expr *expr, struct value value);
/* A number, a time or a clock reading if it is one, and otherwise as it is. */
struct value eval_read_ordered(struct eval *eval, const struct expr *expr, struct value value);
/* Sets the cursor and gives back the value. */
struct value eval_need_nested(struct eval *eval, const struct expr *expr, struct value value,
                              struct nested_cursor *cursor);

ALWAYS_INLINE struct value eval_need_number(struct eval *eval, const struct expr *expr,
                                            struct value value)
{
    struct value number;
    if (LIKELY(value.type == VALUE_TEXT && number_read_short(value, &number)))
        return number;
    return value.type == VALUE_DECIMAL ? value : eval_read_number(eval, expr, value);
}

/* measure_read(), which also notes a currency sign. */
enum reading eval_read_measure(struct eval *eval, const struct expr *expr, struct value text,
                               struct value *out);
