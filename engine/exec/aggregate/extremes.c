/* The aggregates that keep one value: min, max, arg_min, arg_max, first and last. */
#include "engine/exec/aggregate/aggregate.h"
#include "engine/values/order.h"

struct kept_value {
    struct value value;
    /* Its size, and then the encoded value or, for a time, the text that it was read from. */
    char *room;
};

static bool is_read_time(struct value value)
{
    return value_is_time(value) || value.type == VALUE_CLOCK;
}

static struct value written_of(const struct kept_value *kept)
{
    return is_read_time(kept->value) && kept->room ? value_decode(&(const char *){kept->room + 4})
                                                   : kept->value;
}

static void keep(struct kept_value *kept, struct value value, struct value written,
                 struct arena *arena)
{
    if (!value_has_bytes(value) && !is_read_time(value)) {
        kept->value = value;
        return;
    }
    written = is_read_time(value) && written.type != VALUE_MISSING ? written : value;
    size_t size = 4 + value_encoded_bound(written) + 32;
    if (!kept->room || load_u32(kept->room) < size) {
        size += kept->room ? size / 2 : 0;
        char *room = arena_alloc(arena, size);
        if (!room)
            return;
        kept->room = store_u32(room, (uint32_t)size) - 4;
    }
    value_encode(kept->room + 4, written);
    kept->value = is_read_time(value) ? value : value_decode(&(const char *){kept->room + 4});
}

/* Of two spellings of one time, the lesser wins, whichever came first. */
static void offer(struct kept_value *kept, struct value value, struct value written, int direction,
                  struct arena *arena)
{
    struct value_room rooms[2];
    if (value.type == VALUE_MISSING)
        return;
    int order = kept->value.type ? order_compare(value, kept->value) * direction : 1;
    if (!order && is_read_time(value))
        order = text_compare(value_text(written_of(kept), &rooms[0]),
                             value_text(written.type ? written : value, &rooms[1]));
    if (order > 0)
        keep(kept, value, written, arena);
}

ALWAYS_INLINE void update_extreme(struct states states, const struct vector *const *args,
                                  int direction)
{
    const struct vector *ordered = args[0];
    const uint8_t *flags = ordered->flags;
    const int64_t *words = ordered->units;
    bool is_decimal = ordered->type == VALUE_DECIMAL, is_time = vector_is_time(ordered);
    bool is_double = ordered->type == VALUE_DOUBLE;
    uint64_t tag = value_tag(ordered->scale, VALUE_DECIMAL, 0);
    for (size_t row = 0; row < states.count; row++) {
        struct kept_value *kept = state_of(&states, row);
        struct value *best = &kept->value;
        bool is_regular = !flags || !flags[row];
        if (LIKELY(is_regular && is_decimal && best->tag == tag)) {
            best->units =
                direction > 0 ? MAX(best->units, words[row]) : MIN(best->units, words[row]);
        } else if (is_regular && is_decimal && best->type == VALUE_MISSING) {
            *best = value_decimal(words[row], ordered->scale);
        } else if (is_regular && is_decimal) {
            offer(kept, value_decimal(words[row], ordered->scale), value_missing(), direction,
                  &states.memory->kept);
        } else if (is_regular && is_double && best->type == VALUE_DOUBLE) {
            double real = ordered->reals[row];
            best->real =
                (direction > 0 ? real > best->real : real < best->real) ? real : best->real;
        } else if (is_regular ? !is_time || !value_is_time(*best) ||
                                    COMPARE(words[row], best->seconds) != -direction
                              : flags[row] == ROW_ODD) {
            offer(kept, vector_cell(ordered, row), vector_cell(args[1], row), direction,
                  &states.memory->kept);
        }
    }
}

static void update_min(struct states states, const struct vector *const *args)
{
    update_extreme(states, args, -1);
}

static void update_max(struct states states, const struct vector *const *args)
{
    update_extreme(states, args, 1);
}

static void encode(const void *state, struct buffer *out)
{
    const struct kept_value *kept = state;
    value_append(out, kept->value);
    if (is_read_time(kept->value))
        value_append(out, written_of(kept));
}

static struct value decode(const char **from, struct value *written)
{
    struct value value = value_decode(from);
    *written = is_read_time(value) ? value_decode(from) : value_missing();
    return value;
}

static void merge_min(void *state, const char **from, struct state_memory *memory)
{
    struct value written, value = decode(from, &written);
    offer(state, value, written, -1, &memory->kept);
}

static void merge_max(void *state, const char **from, struct state_memory *memory)
{
    struct value written, value = decode(from, &written);
    offer(state, value, written, 1, &memory->kept);
}

/* A number prints plainly. A clock reading keeps its text, and so does a time in ISO order. */
struct value extreme_result(struct value value, struct value written)
{
    written = is_read_time(value) ? written : value;
    bool is_iso = value_is_text(written) && written.size >= 7 && is_digit(written.data[0]) &&
                  written.data[4] == '-' && (written.size == 7 || written.data[7] == '-');
    return is_iso || value.type == VALUE_CLOCK ? written : number_shortest(value);
}

static bool finish_extreme(const struct expr *call, void *state, struct state_memory *memory,
                           struct arena *arena, struct value *out)
{
    *out = extreme_result(((const struct kept_value *)state)->value, written_of(state));
    return true;
}

const struct aggregate MINIMUM = {
    sizeof(struct kept_value), update_min, encode, merge_min, finish_extreme,
    .needs_spelling = true};
const struct aggregate MAXIMUM = {
    sizeof(struct kept_value), update_max, encode, merge_max, finish_extreme,
    .needs_spelling = true};

static void keep_end(struct kept_value *kept, struct value value, bool is_last, struct arena *arena)
{
    if (value.type != VALUE_MISSING && (is_last || kept->value.type == VALUE_MISSING))
        keep(kept, value, value, arena);
}

static void update_first(struct states states, const struct vector *const *args)
{
    for (size_t row = 0; row < states.count; row++)
        keep_end(state_of(&states, row), vector_cell(args[0], row), false, &states.memory->kept);
}

static void update_last(struct states states, const struct vector *const *args)
{
    for (size_t row = 0; row < states.count; row++)
        keep_end(state_of(&states, row), vector_cell(args[0], row), true, &states.memory->kept);
}

static void merge_first(void *state, const char **from, struct state_memory *memory)
{
    keep_end(state, decode(from, &(struct value){0}), false, &memory->kept);
}

static void merge_last(void *state, const char **from, struct state_memory *memory)
{
    keep_end(state, decode(from, &(struct value){0}), true, &memory->kept);
}

static bool finish_end(const struct expr *call, void *state, struct state_memory *memory,
                       struct arena *arena, struct value *out)
{
    *out = ((const struct kept_value *)state)->value;
    return true;
}

const struct aggregate FIRST = {
    sizeof(struct kept_value), update_first, encode, merge_first, finish_end,
    .drops_markers = true};
const struct aggregate LAST = {
    sizeof(struct kept_value), update_last, encode, merge_last, finish_end, .drops_markers = true};

/* The value, and then what it goes by. A row counts only if it has both, and the first of equals
 * wins. */
static void offer_pair(struct kept_value *kept, struct value value, struct value by, int direction,
                       struct arena *arena)
{
    if (value.type == VALUE_MISSING || by.type == VALUE_MISSING ||
        (kept[1].value.type && order_compare(by, kept[1].value) * direction <= 0))
        return;
    keep(&kept[0], value, value, arena);
    keep(&kept[1], by, by, arena);
}

static void encode_pair(const void *state, struct buffer *out)
{
    const struct kept_value *kept = state;
    value_append(out, kept[0].value);
    value_append(out, kept[1].value);
}

#define DEFINE_PAIR(name, direction)                                                               \
    static void update_##name(struct states states, const struct vector *const *args)              \
    {                                                                                              \
        for (size_t row = 0; row < states.count; row++)                                            \
            offer_pair(state_of(&states, row), vector_cell(args[0], row),                          \
                       vector_cell(args[1], row), direction, &states.memory->kept);                \
    }                                                                                              \
    static void merge_##name(void *state, const char **from, struct state_memory *memory)          \
    {                                                                                              \
        struct value value = value_decode(from);                                                   \
        offer_pair(state, value, value_decode(from), direction, &memory->kept);                    \
    }                                                                                              \
    const struct aggregate name = {                                                                \
        2 * sizeof(struct kept_value), update_##name, encode_pair, merge_##name, finish_end,       \
        .drops_markers = true}

DEFINE_PAIR(ARG_MIN, -1);
DEFINE_PAIR(ARG_MAX, 1);
