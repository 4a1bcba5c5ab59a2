/*
 * The first rows of each key, in input order: distinct:, and head: with by=. With a rank, instead
 * the rows that may be among each key's best. Each task drops what it can; a round then decides for
 * each partition, and sorts the rows that stay back into their order.
 */
#include "engine/exec/hash/gauge.h"
#include "engine/exec/hash/hash_table.h"
#include "engine/exec/hash/key_index.h"
#include "engine/exec/hash/partitions.h"
#include "engine/exec/operators/operators.h"
#include "engine/exec/sort/ranks.h"
#include "engine/vectors/rows.h"

/*
 * A partitioned row is its rank if it has one, its position and origin, its carried values, and the
 * keys that are not among those. An entry has a count of rows, or else their best ranks in order,
 * inverted so that 0 is the worst.
 */
struct limit_by {
    struct exchange exchange;
    struct expr_list deciding, stored; /* the keys and any rank; the values of a row */
    uint32_t *key_places;              /* among the stored */
    size_t rank_bytes;
};

/* A task's state. */
struct limiter {
    const struct limit_by *oper;
    struct task *task;
    struct hash_table table;
    struct key_index index;
    struct yield_gauge gauge;
    struct partitioner out;
    bool is_deciding;                               /* in the round: the ranks are final */
    uint64_t hashes[BATCH_ROWS], ranks[BATCH_ROWS]; /* by row */
};

static void limiter_init(struct limiter *self, const struct limit_by *oper, struct task *task)
{
    const struct plan_node *node = oper->exchange.node;
    self->oper = oper;
    self->task = task;
    self->out = (struct partitioner){0};
    self->index = (struct key_index){0};
    self->gauge = (struct yield_gauge){0};
    self->table =
        (struct hash_table){.width = node->keys.count,
                            .fixed_bytes = node->keys.count * PART_BYTES +
                                           8 * (node->rank ? (uint32_t)MAX(node->limit, 1) : 1)};
}

static void limiter_clear(struct limiter *self)
{
    hash_table_clear(&self->table);
    key_index_clear(&self->index);
}

static void limiter_free(struct limiter *self)
{
    hash_table_free(&self->table);
    key_index_free(&self->index);
    buffer_free(&self->out.rows);
}

/* Few rows are admitted, but which is a coin toss, so neither loop has a branch on a rank. */
static int admit_ranks(char *const *entries, size_t offset, const uint64_t *ranks, uint32_t rows,
                       uint64_t limit, bool is_deciding, uint16_t *admitted)
{
    int count = 0, kept = 0;
    for (uint32_t row = 0; limit && row < rows; row++) {
        admitted[count] = (uint16_t)row;
        count += ~ranks[row] >= load_u64(entries[row] + offset + 8 * (limit - 1));
    }
    for (int i = 0; !is_deciding && i < count; i++) {
        uint16_t row = admitted[kept] = admitted[i];
        uint64_t *best = (void *)(entries[row] + offset), own = ~ranks[row];
        kept += own >= best[limit - 1];
        for (uint64_t place = limit - 1; place; place--)
            best[place] = MAX(best[place], MIN(best[place - 1], own));
        best[0] = MAX(best[0], own);
    }
    return is_deciding ? count : kept;
}

struct search {
    struct key_lookup lookup;
    struct limiter *limiter;
    struct frame *frame;
    struct hash_keys hashed; /* of the keys that were last hashed */
};

/* False, with the task's error set, if memory runs out. */
static bool hash(struct search *search, const struct columns *keys)
{
    struct task *task = search->limiter->task;
    bool is_made = keys->items &&
                   hash_keys_make(&search->hashed, &(struct eval){search->frame, &task->scratch},
                                  search->limiter->oper->exchange.node->keys.items, keys, false);
    if (!is_made)
        error_no_memory(&task->error);
    return is_made;
}

static int hash_and_find(struct key_lookup *lookup, const struct columns *keys, char **entries)
{
    struct search *search = (struct search *)lookup;
    uint16_t added[BATCH_ROWS];
    return !hash(search, keys) ||
                   hash_table_add(&search->limiter->table, &search->hashed, entries, added) < 0
               ? error_no_memory(&search->limiter->task->error)
               : 0;
}

static struct search search_of(struct limiter *self, struct frame *frame)
{
    return (struct search){
        {hash_and_find, gauge_room(self->task), &self->task->scratch, NULL}, self, frame, {0}};
}

/* Lists the rows that may stay. Returns how many, or an error. */
static int admit(struct search *search, const struct columns *keys, const uint64_t *ranks,
                 uint16_t *admitted)
{
    struct limiter *self = search->limiter;
    const struct plan_node *node = self->oper->exchange.node;
    char *entries[BATCH_ROWS];
    if (self->gauge.is_useless) {
        memcpy(admitted, selection_of_all(keys->rows).rows, keys->rows * sizeof *admitted);
        return hash(search, keys) ? (int)keys->rows : -ENOMEM;
    }
    if (key_index_find(&self->index, &search->lookup, keys, entries) < 0)
        return -ENOMEM;
    gauge_count(&self->gauge, entries, keys->rows);
    size_t offset = (size_t)keys->count * PART_BYTES;
    if (node->rank)
        return admit_ranks(entries, offset, ranks, keys->rows, node->limit, self->is_deciding,
                           admitted);
    int count = 0;
    for (uint32_t row = 0; row < keys->rows; row++) {
        admitted[count] = (uint16_t)row;
        count += (*(uint64_t *)(void *)(entries[row] + offset))++ < node->limit;
    }
    return count;
}

static int collect_rows(struct oper *oper, struct frame *frame, const struct columns *columns,
                        const uint16_t *rows)
{
    struct task *task = frame->task;
    struct limiter *self = task->state;
    size_t rank_bytes = self->oper->rank_bytes;
    char *to = partitioner_reserve(&self->out, task, columns->rows,
                                   columns->rows * (rank_bytes + POSITION_BYTES + ORIGIN_BYTES) +
                                       rows_total_bound(columns));
    if (!to)
        return error_status(&task->error);
    for (uint32_t i = 0; i < columns->rows; i++) {
        char *header = to;
        store_u64(header + ROW_HEADER_BYTES, self->ranks[rows[i]]);
        to = position_put(header + ROW_HEADER_BYTES + rank_bytes, task);
        to = row_pack(origin_put(to, frame_origin(frame, rows[i])), columns, i);
        partitioned_end(header, to, 0, self->hashes[rows[i]]);
    }
    buffer_commit(&self->out.rows, to);
    return partitioner_seal(&self->out, task, false);
}

static int admit_rows(struct oper *oper, struct frame *frame, const struct columns *deciding,
                      const uint16_t *rows)
{
    const struct plan_node *node = ((struct exchange *)oper)->node;
    struct limiter *self = frame->task->state;
    struct columns keys = columns_from(deciding, 0, node->keys.count);
    struct search search = search_of(self, frame);
    uint64_t ranks[BATCH_ROWS];
    uint16_t admitted[BATCH_ROWS] = {0};
    if (gauge_wants_empty(&self->gauge, hash_table_count(&self->table),
                          hash_table_bytes(&self->table), frame->task))
        limiter_clear(self);
    if (node->rank)
        ranks_make(deciding->items[keys.count], keys.rows, node->descending[0], ranks);
    int count = admit(&search, &keys, ranks, admitted);
    bool was_indexed = search.lookup.places;
    if (was_indexed && count > 0) {
        keys = columns_gather(&keys, (struct selection){admitted, (uint32_t)count},
                              &frame->task->scratch);
        count = hash(&search, &keys) ? count : -ENOMEM;
    }
    for (int i = 0; i < count; i++) {
        uint16_t place = admitted[i], row = admitted[i] = rows[place];
        self->hashes[row] = search.hashed.hashes[was_indexed ? i : place];
        self->ranks[row] = node->rank ? ranks[place] : 0;
    }
    return count <= 0 ? count
                      : frame_gather(frame, (struct selection){admitted, (uint32_t)count},
                                     &(struct gather){&self->oper->stored, 0, collect_rows, oper});
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct expr_list *deciding = &((struct limit_by *)oper)->deciding;
    bool is_first = !frame->task->state;
    if (!task_state(frame->task, sizeof(struct limiter)))
        return -ENOMEM;
    if (is_first)
        limiter_init(frame->task->state, (struct limit_by *)oper, frame->task);
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){deciding, deciding->count, admit_rows, oper});
}

static int finish(struct oper *oper, struct task *task)
{
    struct limiter *self = task->state;
    return self ? partitioner_seal(&self->out, task, true) : 0;
}

static void discard(struct task *task)
{
    limiter_free(task->state);
}

static int admit_again(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct limiter *self = owner;
    const struct limit_by *oper = self->oper;
    struct task *task = self->task;
    uint32_t key_count = oper->exchange.node->keys.count, width = 0;
    const char *cursors[BATCH_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        self->ranks[i] = load_u64(rows[i]);
        cursors[i] = rows[i] + oper->rank_bytes + POSITION_BYTES + ORIGIN_BYTES;
    }
    for (uint32_t key = 0; key < key_count; key++)
        width = MAX(width, oper->key_places[key] + 1);
    struct columns stored = rows_unpack_columns(cursors, count, width, &task->scratch);
    struct columns keys = columns_pick(&stored, oper->key_places, key_count, task);
    if (!keys.items)
        return error_no_memory(&task->error);
    struct frame frame = frame_of(task, NULL, NULL);
    uint16_t admitted[BATCH_ROWS] = {0};
    struct search search = search_of(self, &frame);
    int kept = admit(&search, &keys, self->ranks, admitted);
    for (int i = 0; self->is_deciding && i < kept && !task->error.code; i++) {
        const char *row = rows[admitted[i]];
        task_add_by_position(task,
                             text_between(row + oper->rank_bytes, row + partitioned_size(row)),
                             (struct text){NO_TEXT, 0});
    }
    return MIN(kept, 0);
}

static int decide(void *owner, struct partition *partition)
{
    struct limiter *self = owner;
    uint32_t most = batch_rows_for(self->oper->stored.count);
    self->is_deciding = false;
    int status = self->oper->rank_bytes ? partition_each(partition, 1, most, admit_again, self) : 0;
    self->is_deciding = true;
    status = status ? status : partition_each(partition, 1, most, admit_again, self);
    limiter_clear(self);
    return status;
}

static int make_records(struct sorted_source *source, struct merge *merge)
{
    struct limiter self;
    limiter_init(&self, source->owner, merge->task);
    int status = partitions_read(merge, 2 * task_block_bytes(merge->task), decide, &self);
    limiter_free(&self);
    return status ? status : task_seal_sorted(merge->task, 0);
}

struct oper *limit_by_new(struct context *context, const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = exchange_commit,
                                        .release = exchange_release,
                                        .combines = true};
    struct limit_by *self = (struct limit_by *)exchange_new(context, node, &ops, sizeof *self);
    if (!self)
        return NULL;
    struct exchange *exchange = &self->exchange;
    exchange->make_records = make_records;
    self->rank_bytes = node->rank ? sizeof(uint64_t) : 0;
    self->key_places = ARENA_NEW(&exchange->arena, uint32_t, node->keys.count);
    exchange_add_inputs(exchange, &self->deciding, &node->keys);
    expr_list_add(&self->deciding, node->rank, &exchange->arena);
    exchange_add_inputs(exchange, &self->stored, &node->carried);
    for (uint32_t i = 0; self->key_places && i < node->keys.count; i++) {
        struct expr *key = node->keys.items[i];
        bool is_carried = key->op == OP_SLOT && node->columns[key->slot] != NO_COLUMN;
        self->key_places[i] = is_carried ? node->columns[key->slot] : self->stored.count;
        expr_list_add(&self->stored, is_carried ? NULL : key, &exchange->arena);
    }
    return exchange_ready(exchange);
}
