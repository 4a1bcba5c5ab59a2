#include "engine/expr/census.h"

#include "engine/base/hash.h"
#include "engine/expr/eval.h"

static struct census *find(const struct buffer *list, uint64_t id)
{
    for (size_t i = 0; i < BUFFER_COUNT(list, struct census); i++)
        if (BUFFER_ITEMS(list, struct census)[i].id == id)
            return BUFFER_ITEMS(list, struct census) + i;
    return NULL;
}

struct census *census_find(struct buffer *list, enum census_kind kind, const struct expr *expr)
{
    uint64_t id = XXH3_64bits_withSeed(expr->source.data, expr->source.size,
                                       (uint64_t)expr->table << 8 | kind);
    struct census *census = find(list, id);
    if (census)
        return census;
    buffer_append(list,
                  &(struct census){.id = id, .kind = kind, .subject = excerpt_of(expr->source)},
                  sizeof *census);
    return find(list, id);
}

void census_count_other(struct census *census, struct value value)
{
    struct value_room room;
    if (!census->others++)
        census->first_other = excerpt_of(value_text(value, &room));
}

void census_note_currency(struct buffer *list, const struct expr *expr, struct text text)
{
    uint32_t currency = number_currency(text);
    struct census *census = currency ? census_find(list, CENSUS_CURRENCY, expr) : NULL;
    if (census && !census->currency) {
        census->currency = currency;
        census->first_fitting = excerpt_of(text);
    } else if (census && census->currency != currency) {
        census_count_other(census, value_of_bytes(VALUE_TEXT, text, 0));
    }
}

void census_merge(struct buffer *list, struct text later)
{
    for (size_t at = 0; at + sizeof(struct census) <= later.size; at += sizeof(struct census)) {
        struct census more;
        memcpy(&more, later.data + at, sizeof more);
        struct census *census = find(list, more.id);
        if (!census) {
            buffer_append(list, &more, sizeof more);
            continue;
        }
        if (more.currency != census->currency) {
            more.others = 1;
            more.first_other = more.first_fitting;
        }
        if (!census->others)
            census->first_other = more.first_other;
        census->fitting += more.fitting;
        census->others += more.others;
    }
}

static int validate(const struct census *census, int code, struct error *err)
{
    const char *subject = census->subject.text, *other = census->first_other.text;
    if (!census->others)
        return 0;
    if (census->kind == CENSUS_CURRENCY)
        return error_set(
            err, code,
            "%s holds two currencies, as in \"%s\" and \"%s\"; filter for one, or take "
            "the signs off with replace()",
            subject, census->first_fitting.text, other);
    if (census->kind == CENSUS_TIMES && !census->fitting)
        return error_set(err, code,
                         "%s is compared with a time but holds none, only such as \"%s\"; read it "
                         "with time(x,format), or put the time in quotes to compare text",
                         subject, other);
    if (census->kind == CENSUS_ORDER && census->fitting > census->others)
        return error_set(err, code,
                         "%s is mostly numbers or times, but holds \"%s\", which has no place in "
                         "their order; num(%s) leaves such values out, and text(%s) orders all as "
                         "text",
                         subject, other, subject, subject);
    return 0;
}

int census_validate(const struct buffer *list, const struct plan *plan, struct error *err)
{
    int code = plan && plan->has_moved_filters ? RETRY_AS_WRITTEN : EINVAL;
    for (size_t i = 0; i < BUFFER_COUNT(list, struct census); i++)
        if (validate(BUFFER_ITEMS(list, struct census) + i, code, err) < 0)
            return error_status(err);
    return buffer_check(list, err);
}
