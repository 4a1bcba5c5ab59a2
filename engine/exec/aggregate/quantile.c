/*
 * median and quantile. A state is a list of encoded values, from which the two nearest are
 * selected. A list too long for memory is narrowed down in a few passes first.
 */
#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/sort/ranks.h"
#include "engine/expr/arithmetic.h"
#include "engine/values/order.h"

#include <stdlib.h>

enum { FIRST_CHUNK_BYTES = 96, MOST_CHUNK_BYTES = 32 << 10, SAMPLES = 4096, SAMPLE_MARGIN = 96 };

struct value_chunk {
    struct value_chunk *earlier;
    uint32_t size, capacity; /* the last chunk's size is known from the list's `next` */
    char bytes[];
};

struct spilled_values {
    struct spilled_values *earlier;
    struct spill_block *const *block; /* where the block is found once it is sealed */
    size_t offset, size;
};

struct value_list {
    char *next, *end;
    uint64_t count;
    struct value_chunk *last;
    struct spilled_values *spilled;
};

static struct text chunk_bytes(const struct value_list *list, const struct value_chunk *chunk)
{
    return (struct text){chunk->bytes,
                         chunk == list->last ? (size_t)(list->next - chunk->bytes) : chunk->size};
}

static bool add_chunk(struct value_list *list, size_t least, struct state_memory *memory)
{
    size_t capacity =
        list->last ? MIN(2 * list->last->capacity, MOST_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
    capacity = MAX(capacity, least);
    struct value_chunk *chunk = arena_alloc(&memory->lists, sizeof *chunk + capacity);
    memory->kept.failed |= !chunk;
    if (!chunk)
        return false;
    if (list->last)
        list->last->size = (uint32_t)chunk_bytes(list, list->last).size;
    *chunk = (struct value_chunk){list->last, 0, (uint32_t)capacity};
    list->last = chunk;
    list->next = chunk->bytes;
    list->end = chunk->bytes + capacity;
    return true;
}

static inline bool has_room(struct value_list *list, size_t size, struct state_memory *memory)
{
    return LIKELY(size <= (size_t)(list->end - list->next)) || add_chunk(list, size, memory);
}

static void update(struct states states, const struct vector *const *args)
{
    const struct vector *numbers = args[0];
    uint16_t head = encoded_head(VALUE_DECIMAL, numbers->scale);
    for (size_t row = 0; row < states.count; row++) {
        struct value_list *list = state_of(&states, row);
        if (LIKELY(numbers->type == VALUE_DECIMAL && !vector_flag(numbers, row))) {
            if (has_room(list, sizeof head + sizeof(int64_t), states.memory))
                list->next = word_encode(list->next, head, numbers->units[row]);
            list->count++;
        } else if (vector_flag(numbers, row) != ROW_MISSING) {
            struct value number = vector_cell(numbers, row);
            /* Encoding bytes spoils what follows them. */
            size_t size = value_encoded_bound(number) + (value_has_bytes(number) ? 32 : 0);
            if (has_room(list, size, states.memory))
                list->next = value_encode(list->next, number);
            list->count++;
        }
    }
}

static void append_values(const struct value_list *list, struct buffer *out)
{
    for (const struct value_chunk *chunk = list->last; chunk; chunk = chunk->earlier)
        buffer_append_text(out, chunk_bytes(list, chunk));
}

static void encode(const void *state, struct buffer *out)
{
    const struct value_list *list = state;
    size_t size = 0;
    for (const struct value_chunk *chunk = list->last; chunk; chunk = chunk->earlier)
        size += chunk_bytes(list, chunk).size;
    buffer_append_varint(out, list->count);
    buffer_append_varint(out, size);
    append_values(list, out);
}

static void merge(void *state, const char **from, struct state_memory *memory)
{
    struct value_list *list = state;
    list->count += varint_take(from);
    size_t size = varint_take(from);
    if (size && has_room(list, size, memory))
        list->next = mempcpy(list->next, *from, size);
    *from += size;
}

static void spill(void *state, struct state_memory *memory, struct buffer *out)
{
    struct value_list *list = state;
    struct spilled_values *spilled =
        list->last ? arena_alloc(&memory->kept, sizeof *spilled) : NULL;
    if (!spilled)
        return;
    size_t offset = out->size;
    append_values(list, out);
    *spilled = (struct spilled_values){
        list->spilled, memory->spilled.first ? &memory->spilled.last->next : &memory->spilled.first,
        offset, out->size - offset};
    *list = (struct value_list){.count = list->count, .spilled = spilled};
}

/* One pass over a list, at the values between two bounds, of which either may be missing. */
struct pass {
    struct value above, below, pivot;
    uint64_t stride, seen, less, equal;
    struct buffer *taken; /* every stride-th, unless there is a pivot to count by */
    struct arena *arena;
};

static void pass_over(struct pass *pass, struct text bytes)
{
    for (const char *from = bytes.data; from < bytes.data + bytes.size;) {
        struct value value = value_decode(&from);
        if ((pass->above.type && order_compare(value, pass->above) <= 0) ||
            (pass->below.type && order_compare(value, pass->below) >= 0))
            continue;
        if (pass->pivot.type) {
            int order = order_compare(value, pass->pivot);
            pass->less += order < 0;
            pass->equal += order == 0;
        } else if (++pass->seen == pass->stride) {
            value = value_has_bytes(value) ? value_copy(value, pass->arena) : value;
            buffer_append(pass->taken, &value, sizeof value);
            pass->seen = 0;
        }
    }
}

static bool make_pass(const struct value_list *list, struct task *task, struct pass *pass)
{
    SCOPED_BUFFER room = {0};
    for (const struct value_chunk *chunk = list->last; chunk; chunk = chunk->earlier)
        pass_over(pass, chunk_bytes(list, chunk));
    for (const struct spilled_values *each = list->spilled; each; each = each->earlier) {
        if (!buffer_reserve(&room, each->size))
            error_no_memory(&task->error);
        if (task_check(task) < 0 ||
            spill_block_read(*each->block, each->offset, each->size, room.data, &task->error) < 0)
            return false;
        pass_over(pass, (struct text){room.data, each->size});
    }
    return buffer_check(pass->taken, &task->error) == 0 && !pass->arena->failed;
}

static int compare_values(const void *a, const void *b)
{
    return order_compare(*(const struct value *)a, *(const struct value *)b);
}

/* Gives decimals one scale, if they fit, or else ranks them, which may leave ties to be sorted. */
static bool as_words(const struct value *values, size_t count, int64_t *words, uint32_t *scale)
{
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        fits &= values[i].type == VALUE_DECIMAL;
        *scale = MAX(*scale, values[i].scale);
    }
    for (size_t i = 0; fits && i < count; i++)
        fits = !__builtin_mul_overflow(values[i].units, POWERS_OF_TEN[*scale - values[i].scale],
                                       &words[i]);
    for (size_t i = 0; !fits && i < count; i++)
        words[i] = (int64_t)order_rank(values[i]);
    return fits;
}

/* Sets out[0] and, if there is a value after it, out[1]. */
static bool select_pair(struct buffer *taken, size_t place, struct value *out)
{
    size_t count = BUFFER_COUNT(taken, struct value), kept = 0, lower = 0;
    int64_t *words = (void *)buffer_reserve(taken, count * sizeof *words);
    struct value *values = BUFFER_ITEMS(taken, struct value);
    uint32_t scale = 0;
    if (!words)
        return false;
    bool are_units = as_words(values, count, words, &scale);
    words_select(words, count, place);
    int64_t low = words[place], high = place + 1 < count ? words[place + 1] : low;
    for (size_t i = place + 1; i < count; i++)
        high = MIN(high, words[i]);
    if (are_units) {
        out[0] = value_decimal(low, scale);
        out[1] = place + 1 < count ? value_decimal(high, scale) : value_missing();
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t rank = (int64_t)order_rank(values[i]);
        lower += rank < low;
        values[kept] = values[i];
        kept += rank >= low && rank <= high;
    }
    qsort(values, kept, sizeof *values, compare_values);
    out[0] = values[place - lower];
    out[1] = place + 1 < count ? values[place + 1 - lower] : value_missing();
    return true;
}

/* Like select_pair(), but out[1] may stay missing although there is such a value. */
static bool select_from(const struct value_list *list, uint64_t place, struct task *task,
                        struct arena *arena, struct value *out)
{
    const struct engine *engine = task_context(task)->engine;
    uint64_t count = list->count, most = MAX(engine->held_limit / engine->threads / 128, SAMPLES);
    SCOPED_BUFFER taken = {0};
    struct pass bounds = {.stride = 1, .taken = &taken, .arena = arena};
    while (count > most) {
        struct pass pass = bounds;
        pass.stride = count / SAMPLES;
        if (!make_pass(list, task, &pass))
            return false;
        /* The pivot lies a little to the side where most values are, and so cuts those off. */
        size_t samples = BUFFER_COUNT(&taken, struct value),
               at = MIN(place / pass.stride, samples - 1);
        qsort(taken.data, samples, sizeof(struct value), compare_values);
        at = at > samples / 2 ? at - SAMPLE_MARGIN : at + SAMPLE_MARGIN;
        pass.pivot = BUFFER_ITEMS(&taken, struct value)[at];
        taken.size = 0;
        if (!make_pass(list, task, &pass))
            return false;
        if (place >= pass.less && place < pass.less + pass.equal) {
            out[0] = pass.pivot;
            return true;
        }
        *(place < pass.less ? &bounds.below : &bounds.above) = pass.pivot;
        count = place < pass.less ? pass.less : count - pass.less - pass.equal;
        place -= place < pass.less ? 0 : pass.less + pass.equal;
    }
    buffer_reserve(&taken, count * (sizeof(struct value) + sizeof(int64_t)));
    return make_pass(list, task, &bounds) && select_pair(&taken, place, out);
}

struct quantile_place quantile_place_of(const struct expr *call, uint64_t count)
{
    struct value fraction = call->value;
    int128 place = (int128)fraction.units * (MAX(count, 1) - 1);
    int64_t unit = POWERS_OF_TEN[fraction.scale];
    return (struct quantile_place){(uint64_t)(place / unit),
                                   value_decimal((int64_t)(place % unit), fraction.scale)};
}

bool quantile_between(const struct value *nearest, struct value weight, struct arena *arena,
                      struct value *out)
{
    struct value step;
    *out = number_shortest(nearest[0]);
    return !weight.units || !order_compare(nearest[0], nearest[1]) ||
           (number_apply(OP_SUBTRACT, nearest[1], nearest[0], arena, &step) &&
            number_apply(OP_MULTIPLY, step, weight, arena, &step) &&
            number_apply(OP_ADD, nearest[0], step, arena, out));
}

static bool finish(const struct expr *call, void *state, struct state_memory *memory,
                   struct arena *arena, struct value *out)
{
    const struct value_list *list = state;
    struct value nearest[3] = {0};
    struct quantile_place place = quantile_place_of(call, list->count);
    *out = value_missing();
    if (!list->count || memory->kept.failed)
        return true;
    if (!select_from(list, place.rank, memory->task, arena, nearest) ||
        (place.weight.units && !nearest[1].type &&
         !select_from(list, place.rank + 1, memory->task, arena, nearest + 1))) {
        memory->kept.failed = true;
        return true;
    }
    return quantile_between(nearest, place.weight, arena, out);
}

const struct aggregate QUANTILE = {
    sizeof(struct value_list), update, encode, merge, finish, .spill = spill};
