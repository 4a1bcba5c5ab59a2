#include "formats/files/parquet/prune.h"

#include "engine/values/order.h"
#include "engine/values/timestamp.h"

/*
 * Missing unless it is of a type whose order is ours. Bounds of doubles leave out NaN, and writers
 * have got those of decimals in bytes wrong. Those of text may be cut within a character.
 */
static struct value bound_of(const struct conversion *conversion, struct text bytes,
                             struct arena *arena)
{
    const struct node *leaf = conversion->leaf;
    if (bytes.data && leaf->type.kind == SCALAR_STRING)
        return value_of_bytes(VALUE_STRING, bytes, 0);
    if ((leaf->physical != PHYSICAL_INT32 && leaf->physical != PHYSICAL_INT64) ||
        bytes.size != leaf_width(leaf) || leaf->type.logical == LOGICAL_CLOCK)
        return value_missing();
    int64_t word =
        bytes.size == sizeof word ? (int64_t)load_u64(bytes.data) : (int32_t)load_u32(bytes.data);
    struct value bound = vector_cell(
        leaf_convert(conversion, (struct stored_values){{&word}, NULL}, NULL, 1, arena), 0);
    return value_has_bytes(bound) ? value_missing() : bound;
}

static int64_t last_second(struct value time)
{
    return time.seconds + (time.type == VALUE_DATE ? SECONDS_PER_DAY - 1 : 0);
}

/* Whether the first is sure to be less than the second. */
static bool is_below(struct value a, struct value b)
{
    if (value_is_time(a) && value_is_time(b))
        return last_second(a) < b.seconds;
    if (a.type == VALUE_STRING && b.type == VALUE_STRING)
        return text_compare(value_bytes(a), value_bytes(b)) < 0;
    return a.type == VALUE_DECIMAL && b.type == VALUE_DECIMAL && order_compare(a, b) < 0;
}

static bool is_same(struct value a, struct value b)
{
    return a.type == VALUE_DECIMAL && b.type == VALUE_DECIMAL && order_compare(a, b) == 0;
}

bool chunk_may_pass(const struct conversion *conversion, const struct column_chunk *chunk,
                    const struct condition *condition)
{
    SCOPED_ARENA arena = {0};
    struct value least = bound_of(conversion, chunk->least, &arena),
                 greatest = bound_of(conversion, chunk->greatest, &arena);
    struct value wanted = condition->value;
    if (least.type != greatest.type || is_below(greatest, least))
        return true;
    unsigned possible = is_below(greatest, wanted) ? PASSES_LESS
                        : is_below(wanted, least)
                            ? PASSES_GREATER
                            : PASSES_SAME | (is_same(least, wanted) ? 0 : PASSES_LESS) |
                                  (is_same(greatest, wanted) ? 0 : PASSES_GREATER);
    return possible & condition->passes;
}
