/*
 * What no single row can show to be wrong: a column that mixes numbers and text where it is
 * ordered, or two currencies, or that has no time for a time to equal. Tasks count what they see,
 * the counts are merged in input order, and a pipeline is judged when it has ended.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/query/expr.h"

enum census_kind { CENSUS_ORDER, CENSUS_TIMES, CENSUS_CURRENCY };

/* It has no pointers, so a buffer of these can be cached or sent. */
struct census {
    uint64_t id;
    enum census_kind kind;
    uint32_t currency;
    uint64_t fitting, others;
    struct excerpt subject, first_fitting, first_other;
};

/* The entry for one expression. NULL, with list->failed set, if memory runs out. */
struct census *census_find(struct buffer *list, enum census_kind kind, const struct expr *expr);
void census_count_other(struct census *census, struct value value);
/* Notes the currency sign, if any, of text that has been read as a number. */
void census_note_currency(struct buffer *list, const struct expr *expr, struct text text);
void census_merge(struct buffer *list, struct text later);
struct plan;
/* `plan` may be NULL. If it has moved filters, a failure is RETRY_AS_WRITTEN. */
int census_validate(const struct buffer *list, const struct plan *plan, struct error *err);
