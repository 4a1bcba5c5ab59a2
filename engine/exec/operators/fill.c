/*
 * Repeats a row for each empty interval before it, with that interval's start, and then gives the
 * row itself with none. Intervals count from the part's first time.
 */
#include "engine/exec/core/expansion.h"
#include "engine/exec/operators/operators.h"

enum { FIRST_TIME, TIME_BEFORE, OWN_TIME, INTERVAL };

struct intervals {
    struct value first;
    int64_t length;
    const struct zone *zone; /* on whose clocks they have that length */
};

/* As in trunc(), intervals of more than an hour go by local clocks. */
static struct intervals intervals_of(struct value first, const struct expr *interval)
{
    int64_t length = interval->value.units;
    if (length % SECONDS_PER_DAY)
        first = zone_start_of_date(interval->zone, first);
    struct intervals self = {first, length, length > 3600 ? interval->zone : NULL};
    self.first.seconds +=
        first.type == VALUE_TIME ? zone_period_at(self.zone, first.seconds).offset : 0;
    return self;
}

static int64_t interval_of(const struct intervals *self, struct value time, const struct zone *zone)
{
    if (time.type == VALUE_DATE && self->length <= 3600)
        time = zone_start_of_date(zone, time);
    int64_t offset = time.type == VALUE_TIME ? zone_period_at(self->zone, time.seconds).offset : 0;
    return floor_divide(time.seconds + offset - self->first.seconds -
                            (time.nanos < self->first.nanos),
                        self->length);
}

static struct value start_of(const struct intervals *self, int64_t number)
{
    struct value start = self->first;
    start.seconds += number * self->length;
    start.seconds =
        start.type == VALUE_TIME ? zone_first_instant(self->zone, start.seconds) : start.seconds;
    return start;
}

static int take(struct oper *self, struct frame *frame, const struct columns *columns,
                const uint16_t *rows)
{
    const struct plan_node *node = ((struct node_oper *)self)->node;
    const struct expr *interval = node->keys.items[INTERVAL];
    struct expansion *expansion = expansion_begin(frame, node, self->next);
    int status = 0;
    if (!expansion)
        return -ENOMEM;
    for (uint32_t row = 0; row < columns->rows && status == 0; row++) {
        struct value before = vector_cell(columns->items[TIME_BEFORE], row),
                     own = vector_cell(columns->items[OWN_TIME], row);
        struct intervals intervals =
            intervals_of(vector_cell(columns->items[FIRST_TIME], row), interval);
        int64_t end = own.type && before.type ? interval_of(&intervals, own, interval->zone) : 0;
        int64_t number = end ? interval_of(&intervals, before, interval->zone) : 0;
        do {
            expansion->elements[expansion->batch.count] =
                ++number < end ? start_of(&intervals, number) : value_missing();
            status = expansion_keep(expansion, rows[row]);
        } while (number < end && status == 0);
    }
    return expansion_end(expansion, status);
}

static int push(struct oper *self, struct frame *frame)
{
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){&((struct node_oper *)self)->node->keys, 0, take, self});
}

struct oper *fill_new(const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    return node_oper_new(&ops, node);
}
