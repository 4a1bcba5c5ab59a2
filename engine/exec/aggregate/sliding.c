#include "engine/exec/aggregate/sliding.h"

#include "engine/exec/aggregate/multiset.h"
#include "engine/exec/aggregate/queue.h"
#include "engine/values/key.h"
#include "engine/values/order.h"

#include <math.h>

enum { FETCHED_AHEAD = 8 };

/*
 * The queue has the rows that may yet matter: for each the low half of its moment, which is its
 * number or its time; its encoded values; and, if one row is picked, its size. After this come the
 * aggregate's own state, or a multiset.
 */
struct slider {
    char latest[sizeof(int128)]; /* moment */
    bool has_begun;
    uint32_t infinities[2]; /* in the queue, by sign */
    struct queue queue;
    uint64_t own[];
};

/* What taking one row works with. */
struct slide {
    const struct sliding *sliding;
    struct slider *slider;
    struct state_memory *memory;
    struct eval *eval;
    struct buffer key;
};

static bool uses_multiset(enum op op)
{
    return op == OP_COUNT_DISTINCT || op == OP_MEDIAN || op == OP_QUANTILE;
}

struct sliding sliding_of(const struct expr *call)
{
    const struct expr *inner = window_aggregate(call);
    const struct aggregate *aggregate = aggregate_of(inner);
    int128 width = call->op == OP_RUNNING ? 0 : call->value.units;
    if (call->args.count == 2)
        width = MAX(width * NANOS_PER_SECOND / POWERS_OF_TEN[call->value.scale], 1);
    bool picks = !aggregate->add && !uses_multiset(inner->op) && inner->op != OP_LIST;
    return (struct sliding){call,
                            inner,
                            aggregate,
                            inner->args.count + aggregate->needs_spelling,
                            picks,
                            (uint64_t)width,
                            sizeof(struct slider) + (aggregate->add ? aggregate->state_bytes
                                                     : uses_multiset(inner->op)
                                                         ? sizeof(struct multiset)
                                                         : 0)};
}

/* Returns the next row. */
ALWAYS_INLINE const char *decode(const struct sliding *self, const char *row, struct value *values)
{
    row += sizeof(uint64_t);
    for (uint32_t i = 0; i < self->value_count; i++)
        values[i] = value_decode(&row);
    return row + (self->picks ? sizeof(uint32_t) : 0);
}

ALWAYS_INLINE void enqueue(const struct slide *self, uint64_t moment, const struct value *values)
{
    uint32_t count = self->sliding->value_count;
    size_t bound = sizeof moment + sizeof(uint32_t);
    for (uint32_t i = 0; i < count; i++)
        bound += value_encoded_bound(values[i]);
    char *row = queue_reserve(&self->slider->queue, bound, self->memory), *to = row;
    if (!row)
        return;
    to = store_u64(to, moment);
    for (uint32_t i = 0; i < count; i++)
        to = value_encode(to, values[i]);
    if (self->sliding->picks)
        to = store_u32(to, (uint32_t)(to - row) + sizeof(uint32_t));
    queue_commit(&self->slider->queue, to);
}

/* An infinity cannot be taken out of a total, so the rows that stay are added up anew. */
ALWAYS_INLINE void add_anew(const struct slide *self)
{
    const struct sliding *sliding = self->sliding;
    struct text rows = queue_text(&self->slider->queue);
    struct value values[MOST_SLIDING_VALUES];
    memset(self->slider->own, 0, sliding->aggregate->state_bytes);
    for (const char *row = rows.data; row < rows.data + rows.size;) {
        row = decode(sliding, row, values);
        sliding->aggregate->add(self->slider->own, values, 1, &self->memory->kept);
    }
}

/* Counts a row in or out, for an aggregate that depends on all of its rows. */
ALWAYS_INLINE void count_row(struct slide *self, const struct value *values, int sign)
{
    const struct sliding *sliding = self->sliding;
    struct slider *slider = self->slider;
    bool has_infinity = false, was_last = false;
    for (uint32_t i = 0; sliding->aggregate->add && i < sliding->value_count; i++) {
        if (LIKELY(values[i].type != VALUE_DOUBLE || !isinf(values[i].real)))
            continue;
        has_infinity = true;
        was_last |= !(slider->infinities[values[i].real > 0] += (uint32_t)sign);
    }
    if (UNLIKELY(was_last))
        add_anew(self);
    else if (sliding->aggregate->add && !(has_infinity && sign < 0))
        sliding->aggregate->add(slider->own, values, sign, &self->memory->kept);
    else if (uses_multiset(sliding->inner->op))
        multiset_add((struct multiset *)slider->own, values[0], sign, self->memory);
}

/* The rows lie within the width of the latest, so their moments' low halves tell their ages. */
ALWAYS_INLINE void expire(struct slide *self, uint64_t now, bool is_all)
{
    struct queue *queue = &self->slider->queue;
    while (queue->front < queue->back &&
           (is_all || now - load_u64(queue->data + queue->front) >= self->sliding->width)) {
        struct value values[MOST_SLIDING_VALUES] = {0};
        queue->front =
            (uint32_t)(decode(self->sliding, queue->data + queue->front, values) - queue->data);
        count_row(self, values, -1);
    }
}

/* Whether a later row makes an earlier one needless, for an aggregate that picks one row. */
static bool outlasts(enum op op, const struct value *later, const struct value *earlier)
{
    int by = op == OP_ARG_MIN || op == OP_ARG_MAX,
        direction = op == OP_MIN || op == OP_ARG_MIN ? -1 : 1;
    return op == OP_LAST ||
           (op != OP_FIRST && order_compare(later[by], earlier[by]) * direction > 0);
}

/* The queue stays in order of merit, so its front is the one picked. */
static void offer(const struct slide *self, uint64_t moment, const struct value *values)
{
    struct queue *queue = &self->slider->queue;
    while (queue->front < queue->back) {
        struct value earlier[MOST_SLIDING_VALUES] = {0};
        uint32_t last = queue->back - load_u32(queue->data + queue->back - sizeof(uint32_t));
        decode(self->sliding, queue->data + last, earlier);
        if (!outlasts(self->sliding->inner->op, values, earlier))
            break;
        queue->back = last;
    }
    if (self->sliding->width || queue->front == queue->back)
        enqueue(self, moment, values);
}

ALWAYS_INLINE void enter(struct slide *self, uint64_t moment, struct value *values)
{
    const struct sliding *sliding = self->sliding;
    enum op op = sliding->inner->op;
    if (op == OP_COUNT_DISTINCT) {
        self->key.size = 0;
        key_append(&self->key, values[0], self->eval->arena);
        self->memory->kept.failed |= self->key.failed;
        values[0] = value_of_bytes(
            VALUE_BYTES, self->key.failed ? text_of(NO_TEXT) : buffer_text(&self->key), 0);
    }
    if (sliding->picks) {
        offer(self, moment, values);
        return;
    }
    if (sliding->width || op == OP_LIST)
        enqueue(self, moment, values);
    count_row(self, values, 1);
}

static struct value quantile_of(const struct slide *self)
{
    const struct multiset *set = (struct multiset *)self->slider->own;
    struct quantile_place place = quantile_place_of(self->sliding->inner, multiset_count(set));
    struct value nearest[] = {multiset_at(set, place.rank), place.weight.units
                                                                ? multiset_at(set, place.rank + 1)
                                                                : value_missing()},
                 result;
    return quantile_between(nearest, place.weight, self->eval->arena, &result)
               ? value_copy(result, self->eval->arena)
               : eval_fail(self->eval, TOO_MANY_DIGITS);
}

static struct value list_of(struct slide *self)
{
    struct text rows = queue_text(&self->slider->queue);
    struct value values[MOST_SLIDING_VALUES] = {0};
    if (self->eval->arena->used_bytes > 4 * (size_t)LIMIT_RECORD_BYTES)
        return eval_fail(self->eval, "the lists of %s pass the limit of 256 MiB in 1,024 rows",
                         excerpt_of(self->sliding->call->source).text);
    self->key.size = 0;
    for (const char *row = rows.data; row < rows.data + rows.size;
         value_append(&self->key, values[0]))
        row = decode(self->sliding, row, values);
    self->memory->kept.failed |= self->key.failed;
    return rows.size && !self->key.failed ? list_result(buffer_text(&self->key), self->eval->arena)
                                          : value_missing();
}

ALWAYS_INLINE struct value result_of(struct slide *self)
{
    const struct sliding *sliding = self->sliding;
    struct slider *slider = self->slider;
    struct value values[MOST_SLIDING_VALUES] = {0};
    if (sliding->aggregate->add)
        return aggregate_finish(sliding->inner, slider->own, self->memory, self->eval);
    if (sliding->inner->op == OP_COUNT_DISTINCT)
        return value_integer((int64_t)((struct multiset *)slider->own)->distinct);
    if (uses_multiset(sliding->inner->op) || sliding->inner->op == OP_LIST)
        return sliding->inner->op == OP_LIST ? list_of(self) : quantile_of(self);
    if (slider->queue.front < slider->queue.back)
        decode(sliding, queue_text(&slider->queue).data, values);
    return value_copy(sliding->aggregate->needs_spelling ? extreme_result(values[0], values[1])
                                                         : values[0],
                      self->eval->arena);
}

static struct value refuse_backwards(const struct slide *self, struct value time)
{
    const struct expr *call = self->sliding->call;
    struct value_room room;
    struct excerpt name = excerpt_of(call->args.items[1]->source);
    struct value failure = eval_fail(
        self->eval, "%s goes backwards, to %s, in %s; put sort:%s before it", name.text,
        excerpt_of(value_text(time, &room)).text, excerpt_of(call->source).text, name.text);
    failure.dialect = failure.type == VALUE_FAILED ? FAILURE_IS_USUAL : 0;
    return failure;
}

ALWAYS_INLINE void apply(const struct sliding *sliding, struct states states,
                         const struct vector *const *args, const struct vector *times,
                         struct eval *eval, struct value *out)
{
    struct slide self = {.sliding = sliding, .memory = states.memory, .eval = eval};
    for (size_t row = 0; row < states.count; row++) {
        struct slider *slider = self.slider = state_of(&states, row);
        if (row + FETCHED_AHEAD < states.count)
            queue_prefetch(&((struct slider *)state_of(&states, row + FETCHED_AHEAD))->queue);
        int128 latest, moment;
        memcpy(&latest, slider->latest, sizeof latest);
        struct value time = times ? vector_cell(times, row) : value_missing();
        moment = times ? time_nanos(time) : latest + 1;
        if (times && (!time.type || (slider->has_begun && moment < latest))) {
            out[row] = time.type ? refuse_backwards(&self, time) : time;
            continue;
        }
        memcpy(slider->latest, &moment, sizeof moment);
        slider->has_begun = true;
        if (sliding->width)
            expire(&self, (uint64_t)moment, times && moment - latest >= sliding->width);
        struct value values[MOST_SLIDING_VALUES] = {0};
        bool has_all = true;
        for (uint32_t i = 0; i < MIN(sliding->value_count, MOST_SLIDING_VALUES); i++)
            has_all &= (values[i] = vector_cell(args[i], row)).type != VALUE_MISSING;
        if (has_all)
            enter(&self, (uint64_t)moment, values);
        out[row] = result_of(&self);
    }
    buffer_free(&self.key);
}

void sliding_apply(const struct sliding *sliding, struct states states,
                   const struct vector *const *args, struct eval *eval, struct value *out)
{
    const struct vector *times = sliding->call->args.count == 2 ? args[sliding->value_count] : NULL;
    if (times || sliding->value_count != 1 || !sliding->aggregate->add) {
        apply(sliding, states, args, times, eval, out);
        return;
    }
    /* The same for a total of one value, with what that settles known to the compiler. */
    struct sliding total = *sliding;
    total.value_count = 1;
    total.picks = false;
    apply(&total, states, args, NULL, eval, out);
}
