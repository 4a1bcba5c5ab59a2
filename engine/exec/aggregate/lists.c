/* The aggregates that keep all their values, in order: list(), and the cells of a pivot's row. */
#include "engine/exec/aggregate/queue.h"
#include "engine/expr/pivot_cells.h"
#include "engine/values/narrow.h"
#include "engine/values/nested.h"

#include <stdlib.h>

/* One that is past the limit fails in the end, and need not grow until then. */
static bool is_too_long(struct text encoded)
{
    return encoded.size > LIMIT_RECORD_BYTES;
}

static struct value usual_failure(const char *reason)
{
    return reason ? value_of_bytes(VALUE_FAILED, text_of(reason), FAILURE_IS_USUAL)
                  : value_missing();
}

static void add_rows(struct states states, const struct vector *const *args, uint32_t count)
{
    for (size_t row = 0; row < states.count; row++) {
        struct queue *queue = state_of(&states, row);
        if (vector_flag(args[count - 1], row) == ROW_MISSING || is_too_long(queue_text(queue)))
            continue;
        for (uint32_t i = 0; i < count; i++)
            queue_add_value(queue, vector_cell(args[i], row), states.memory);
    }
}

static void update_list(struct states states, const struct vector *const *args)
{
    add_rows(states, args, 1);
}

static void update_cells(struct states states, const struct vector *const *args)
{
    add_rows(states, args, 2);
}

static void encode(const void *state, struct buffer *out)
{
    buffer_append_sized(out, queue_text(state));
}

static void merge(void *state, const char **from, struct state_memory *memory)
{
    struct text more = text_take_sized(from);
    char *to = more.size && !is_too_long(queue_text(state))
                   ? queue_reserve(state, more.size, memory)
                   : NULL;
    if (to)
        queue_commit(state, copy_with_slack(to, more.data, more.size));
}

/* As in a typed output, untyped text becomes numbers only if all of it is. */
struct value list_result(struct text encoded, struct arena *arena)
{
    const char *end = encoded.data + encoded.size;
    bool are_numbers = true;
    unsigned dialect = DIALECT_POINT;
    SCOPED_BUFFER json = {0};
    for (const char *from = encoded.data; from < end && are_numbers;) {
        struct value value = value_decode(&from);
        are_numbers = value.type != VALUE_TEXT || value_is_number(value_narrow(value, arena));
        dialect = are_numbers ? dialect : value.dialect & (DIALECT_MARK | DIALECT_ORDER);
    }
    for (const char *from = encoded.data; from < end && json.size <= LIMIT_RECORD_BYTES;) {
        struct value value = value_decode(&from);
        buffer_append_byte(&json, json.size ? ',' : '[');
        nested_append_scalar(&json, are_numbers ? value_narrow(value, arena) : value);
    }
    buffer_append_byte(&json, ']');
    arena->failed |= json.failed;
    if (is_too_long(encoded) || json.size > LIMIT_RECORD_BYTES)
        return value_copy(usual_failure("a list passes the limit of 64 MiB"), arena);
    return encoded.size
               ? value_copy(value_of_bytes(VALUE_NESTED, buffer_text(&json), dialect), arena)
               : value_missing();
}

static bool finish_list(const struct expr *call, void *state, struct state_memory *memory,
                        struct arena *arena, struct value *out)
{
    *out = list_result(queue_text(state), arena);
    return true;
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct cell_place *)a)->label, ((const struct cell_place *)b)->label);
}

static void sort_places(struct cell_place *places, uint32_t count)
{
    enum { MOST_INSERTED = 32 };
    if (count > MOST_INSERTED)
        qsort(places, count, sizeof *places, compare_places);
    for (uint32_t i = 1; i < count; i++) {
        struct cell_place moved = places[i];
        uint32_t at = i;
        for (; at && places[at - 1].label > moved.label; at--)
            places[at] = places[at - 1];
        places[at] = moved;
    }
}

static struct value refuse_repeat(const struct expr *call, uint32_t label, struct arena *arena)
{
    return usual_failure(arena_printf(
        arena, "%s has two values for \"%s\" in one row; combine them first, with by: and agg:",
        excerpt_of(call->source).text, excerpt_of(text_of(call->labels->names[label])).text));
}

static bool finish_cells(const struct expr *call, void *state, struct state_memory *memory,
                         struct arena *arena, struct value *out)
{
    struct text encoded = queue_text(state);
    const char *from = encoded.data;
    uint32_t count = 0;
    /* With one more than there are labels, some label is sure to repeat. */
    for (; from < encoded.data + encoded.size && count <= call->labels->count; count++) {
        value_decode(&from);
        value_decode(&from);
    }
    size_t head_bytes = sizeof count + count * sizeof(struct cell_place);
    char *row = arena_alloc(arena, head_bytes + (size_t)(from - encoded.data));
    *out = value_missing();
    if (!row)
        return true;
    struct cell_place *places = (void *)store_u32(row, count);
    const char *values = memcpy(row + head_bytes, encoded.data, (size_t)(from - encoded.data));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t label = (uint32_t)value_decode(&values).units;
        places[i] = (struct cell_place){label, (uint32_t)(values - row)};
        value_decode(&values);
    }
    sort_places(places, count);
    *out = is_too_long(encoded) ? value_copy(usual_failure(TOO_LONG_RECORD), arena)
                                : value_of_bytes(VALUE_BYTES, text_between(row, values), 0);
    for (uint32_t i = count; i > 1; i--)
        if (places[i - 1].label == places[i - 2].label)
            *out = refuse_repeat(call, places[i - 1].label, arena);
    return true;
}

const struct aggregate LIST = {sizeof(struct queue), update_list,          encode, merge,
                               finish_list,          .drops_markers = true};
const struct aggregate CELLS = {sizeof(struct queue), update_cells, encode, merge,
                                .finish = finish_cells};
