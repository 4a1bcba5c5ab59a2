/*
 * asofjoin:. The rows of both sides are sorted by time within each partition, the other side's
 * first where times are equal. Each key's entry has the latest of those so far.
 */
#include "engine/exec/aggregate/queue.h"
#include "engine/exec/hash/hash_table.h"
#include "engine/exec/operators/extender.h"
#include "engine/exec/operators/join.h"
#include "engine/exec/operators/operators.h"
#include "engine/values/order.h"
#include "engine/vectors/rows.h"

enum { OF_SIDE = 1, OF_INPUT };

struct asof_join {
    struct exchange exchange;
    /* A row's values start with its keys. The time comes before those when they are gathered. */
    struct stored_values stored;
    struct expr_list gathered, side_gathered;
    uint32_t key_count;
    struct text no_match;
};

/* After an entry's parts, and before each part's places. */
struct latest {
    struct text values; /* in the batch at hand, or else in `kept` */
    struct queue kept;
};

struct sweep {
    const struct asof_join *join;
    struct hash_table table;
    struct state_memory memory;
    struct frame frame;
    unsigned kinds; /* a bit for each kind of time that it has met */
};

/* Dates as the times at which they begin, so that they meet times rightly. */
static const struct vector *read_times(const struct plan_node *node, const struct columns *columns,
                                       struct arena *arena)
{
    const struct zone *zone = node->keys.items[node->keys.count - 1]->zone;
    struct value *cells = zone ? arena_alloc(arena, columns->rows * sizeof *cells) : NULL;
    for (uint32_t row = 0; cells && row < columns->rows; row++)
        cells[row] = zone_start_of_date(zone, vector_cell(columns->items[0], row));
    return cells ? vector_of_cells(cells, columns->rows, arena) : columns->items[0];
}

static int collect(struct oper *oper, struct frame *frame, const struct columns *columns,
                   const uint16_t *rows)
{
    const struct asof_join *self = (struct asof_join *)oper;
    const struct plan_node *node = self->exchange.node;
    return extender_collect(
        &self->exchange, frame, rows,
        &(struct collected_rows){.values = columns_from(columns, 1, columns->count - 1),
                                 .keys = columns_from(columns, 1, self->key_count),
                                 .key_exprs =
                                     frame_is_of_side(frame) ? &node->side_keys : &node->keys,
                                 .are_join_keys = true,
                                 .order = read_times(node, columns, &frame->task->scratch),
                                 .tie = frame_is_of_side(frame) ? OF_SIDE : OF_INPUT});
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct asof_join *self = (struct asof_join *)oper;
    return frame_gather(
        frame, frame_selection(frame),
        frame_is_of_side(frame)
            ? &(struct gather){&self->side_gathered, self->side_gathered.count, collect, oper}
            : &(struct gather){&self->gathered, 1 + self->key_count, collect, oper});
}

/* Some sorted rows of both sides, and then just ours. */
struct matching {
    struct columns keys;
    struct hash_keys hashed;
    uint32_t count, touched_count;
    const char *cursors[BATCH_ROWS], *matches[BATCH_ROWS];
    char *entries[BATCH_ROWS];
    struct latest *touched[BATCH_ROWS];
    uint16_t places[BATCH_ROWS];
};

static uint8_t places_of(const struct hash_keys *keys, uint32_t part, uint32_t row)
{
    return keys->parts[part].places ? keys->parts[part].places[row] : 0;
}

static void note_latest(struct matching *batch, const char *record, uint32_t row,
                        struct latest *latest)
{
    latest->values = text_between(batch->cursors[row], record + record_size(record));
    for (uint32_t part = 0; part < batch->hashed.width; part++)
        ((uint8_t *)(latest + 1))[part] = places_of(&batch->hashed, part, row);
    batch->touched[batch->touched_count++] = latest;
}

static bool differs(const struct hash_keys *keys, uint32_t row, const struct latest *latest)
{
    for (uint32_t part = 0; keys->has_places && part < keys->width; part++) {
        uint8_t own = places_of(keys, part, row), other = ((const uint8_t *)(latest + 1))[part];
        if (own && other && own != other)
            return true;
    }
    return false;
}

/* Moves our rows to the front, each with its match. */
static int match_batch(struct sweep *self, struct matching *batch, const char **rows)
{
    const struct exchange *exchange = &self->join->exchange;
    int status = 0;
    for (uint32_t row = 0; row < batch->keys.rows && status == 0; row++) {
        struct latest *latest =
            (void *)(batch->entries[row] + (size_t)batch->keys.count * PART_BYTES);
        struct text key = record_key(rows[row]);
        enum ordered_kind kind = order_key_kind(key.data);
        bool may_match = kind != ORDERED_MISSING && !hash_keys_miss(&batch->hashed, row);
        self->kinds |= (unsigned)may_match << kind;
        if (key.data[key.size - 1] == OF_SIDE) {
            if (may_match)
                note_latest(batch, rows[row], row, latest);
        } else if (may_match && differs(&batch->hashed, row, latest)) {
            struct origin origin = origin_decode(
                &(const char *){extender_values(exchange, rows[row], true) - ORIGIN_BYTES});
            status = join_fault(exchange->node, self->frame.task, origin, &batch->keys,
                                &batch->hashed, row);
        } else {
            batch->matches[batch->count] =
                may_match && latest->values.data ? latest->values.data : self->join->no_match.data;
            batch->cursors[batch->count] = batch->cursors[row];
            batch->places[batch->count] = (uint16_t)row;
            rows[batch->count++] = rows[row];
        }
    }
    return status;
}

static int check_kinds(const struct sweep *self)
{
    const struct plan_node *node = self->join->exchange.node;
    if (!(self->kinds & (self->kinds - 1)) && self->kinds != 1U << ORDERED_TEXT)
        return 0;
    return error_set(&self->frame.task->error, EINVAL,
                     "the last key of %s must hold only times or only numbers, on both sides; "
                     "time(x,format) reads other spellings",
                     excerpt_of(text_of(node->text)).text);
}

/* The batch's rows may not last. */
static void keep_latest(struct sweep *self, const struct matching *batch)
{
    for (uint32_t i = 0; i < batch->touched_count; i++) {
        struct latest *latest = batch->touched[i];
        if (latest->values.data == latest->kept.data)
            continue;
        char *room = queue_reserve(&latest->kept, latest->values.size, &self->memory);
        if (room)
            copy_with_slack(room, latest->values.data, latest->values.size);
        latest->values.data = room;
    }
}

static int match_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct sweep *self = owner;
    const struct exchange *exchange = &self->join->exchange;
    struct task *task = self->frame.task;
    struct arena *scratch = &task->scratch;
    struct matching *batch = arena_alloc(scratch, sizeof *batch);
    if (!batch)
        return error_no_memory(&task->error);
    for (uint32_t i = 0; i < count; i++)
        batch->cursors[i] = extender_values(exchange, rows[i], true);
    batch->count = batch->touched_count = 0;
    batch->keys = rows_unpack_columns(batch->cursors, count, self->join->key_count, scratch);
    if (!batch->keys.items ||
        !hash_keys_make(&batch->hashed, &(struct eval){&self->frame, scratch},
                        exchange->node->keys.items, &batch->keys, true) ||
        hash_table_add(&self->table, &batch->hashed, batch->entries, batch->places) < 0)
        return error_no_memory(&task->error);
    int status = match_batch(self, batch, rows) ?: check_kinds(self);
    if (status == 0 && batch->count)
        status = extender_emit(
            exchange, &self->frame,
            &(struct extended_rows){
                rows, true,
                columns_gather(&batch->keys, (struct selection){batch->places, batch->count},
                               &self->frame.arena),
                batch->cursors,
                rows_unpack_columns(batch->matches, batch->count,
                                    exchange->node->side_carried.count, &self->frame.arena)});
    keep_latest(self, batch);
    return self->memory.kept.failed ? error_no_memory(&task->error) : status;
}

static int match_partition(void *owner, struct partition *partition)
{
    struct sweep *self = owner;
    int status = partition_each_sorted(partition, batch_rows_for(self->join->exchange.width),
                                       match_rows, self);
    hash_table_clear(&self->table);
    arena_reset(&self->memory.kept);
    self->memory = (struct state_memory){.kept = self->memory.kept};
    return status;
}

static int match_partitions(struct sorted_source *source, struct merge *merge)
{
    const struct asof_join *join = source->owner;
    uint32_t width = join->key_count;
    struct sweep self = {
        .join = join,
        .table = {.width = width,
                  .fixed_bytes = width * PART_BYTES + sizeof(struct latest) + (width + 7) / 8 * 8},
        .frame = frame_of(merge->task, NULL, join->exchange.source.base.columns)};
    int status = extender_read(&join->exchange, merge, match_partition, &self);
    hash_table_free(&self.table);
    arena_free(&self.memory.kept);
    arena_free(&self.frame.arena);
    return status;
}

struct oper *asof_join_new(struct context *context, const struct plan *plan,
                           const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, EXTENDER_OPS};
    struct asof_join *self = (struct asof_join *)exchange_new(context, node, &ops, sizeof *self);
    if (!self)
        return NULL;
    struct exchange *exchange = &self->exchange;
    struct arena *arena = &exchange->arena;
    uint32_t count = self->key_count = node->keys.count - 1;
    *(node->loses_order ? &exchange->make_rows : &exchange->make_records) = match_partitions;
    self->no_match.size = node->side_carried.count * sizeof(uint16_t);
    self->no_match.data = arena_zeroed(arena, self->no_match.size);
    exchange_add_inputs(exchange, &self->stored.exprs,
                        &(struct expr_list){node->keys.items, count});
    self->stored.needed = self->stored.exprs.count;
    stored_carry(&self->stored, &node->carried, arena);
    expr_list_add(&self->gathered, node->keys.items[count], arena);
    exchange_add_inputs(exchange, &self->gathered, &self->stored.exprs);
    expr_list_add(&self->side_gathered, node->side_keys.items[count], arena);
    exchange_add_inputs(exchange, &self->side_gathered,
                        &(struct expr_list){node->side_keys.items, count});
    exchange_add_inputs(exchange, &self->side_gathered, &node->side_carried);
    extender_map_columns(exchange, plan, &self->stored, &node->side_carried);
    return exchange_ready(exchange);
}
