/* sort:, and the order of groups. When only the first rows are wanted, each task keeps just those.
 */
#include "engine/exec/operators/operators.h"
#include "engine/exec/sort/ranks.h"
#include "engine/values/key.h"
#include "engine/values/order.h"
#include "engine/vectors/rows.h"

enum { LEAST_BETWEEN_CUTS = 64 };

/* A task's state for a limited sort. */
struct top {
    uint64_t collected;
    struct buffer ranks; /* int64_t: of the best rows so far, and of those collected since */
    uint64_t worst_rank;
    struct buffer worst; /* once enough rows are known: the key that a row must beat */
    struct buffer key;
};

/* One key of a batch. For the order of groups, `simple` has the rows that need no closer look. */
struct sort_key {
    const struct vector *values, *simple;
    bool is_of_group, descending;
};

static struct sort_key *prepare_keys(const struct plan_node *node, const struct columns *columns,
                                     struct arena *arena)
{
    struct sort_key *keys = arena_alloc(arena, node->keys.count * sizeof *keys);
    for (uint32_t i = 0; keys && i < node->keys.count; i++) {
        keys[i] = (struct sort_key){columns->items[i], NULL, node->keys.items[i]->op == OP_AS_GROUP,
                                    node->descending[i]};
        const struct vector *read =
            keys[i].is_of_group ? vector_read_measures(keys[i].values, columns->rows, arena) : NULL;
        if (read && (vector_is_time(read) || (read->type == VALUE_DECIMAL && !read->scale)))
            keys[i].simple = read;
    }
    return keys;
}

ALWAYS_INLINE void append_keys(const struct sort_key *keys, uint32_t count, uint32_t row,
                               struct buffer *out, struct arena *scratch)
{
    for (const struct sort_key *key = keys; key < keys + count; key++) {
        char *room;
        if (!key->is_of_group)
            order_key_append(out, vector_cell(key->values, row), key->descending);
        else if (!key->simple || vector_flag(key->simple, row))
            key_append(out, vector_cell(key->values, row), scratch);
        else if ((room = buffer_reserve(out, VALUE_FORMAT_BYTES)))
            buffer_commit(out, key_put_simple(room, vector_cell(key->simple, row)));
    }
}

static int collect_rows(struct oper *self, struct frame *frame, const struct columns *columns,
                        const uint16_t *rows)
{
    const struct plan_node *node = ((struct exchange *)self)->node;
    struct task *task = frame->task;
    struct buffer *out = &task->bytes;
    const struct sort_key *keys = prepare_keys(node, columns, &task->scratch);
    struct columns carried = columns_from(columns, node->keys.count, node->carried.count);
    bool has_origins = ((struct exchange *)self)->has_origins;
    size_t most = sizeof(uint32_t) + ORIGIN_BYTES + rows_total_bound(&carried);
    /* Stability needs no help, but the task's number lets the ranges divide a run of equal keys. */
    size_t tie_bytes = node->limit == NO_LIMIT && !sort_leaves_no_ties(node) ? sizeof(uint32_t) : 0;
    for (uint32_t row = 0; keys && row < columns->rows; row++) {
        size_t at = record_begin(out);
        append_keys(keys, node->keys.count, row, out, &task->scratch);
        char *to = buffer_reserve(out, most);
        if (!to || out->failed)
            break;
        store_u32(to, __builtin_bswap32((uint32_t)task->index));
        char *payload = to + tie_bytes, *record = out->data + at;
        to = row_pack(has_origins ? origin_put(payload, frame_origin(frame, rows[row])) : payload,
                      &carried, row);
        store_u32(store_u32(record, (uint32_t)(payload - record - RECORD_HEADER_BYTES)),
                  (uint32_t)(to - payload));
        out->failed |= to - record > UINT32_MAX;
        buffer_commit(out, to);
    }
    return task_seal_sorted(task, 2 * task_block_bytes(task));
}

/* Cuts the task's rows down to the limit, and learns the key and the rank to beat. */
static int cut(const struct plan_node *node, struct task *task, struct top *top)
{
    struct text last = {0};
    if (records_sort(&task->bytes, node->limit, &last, &task->error) < 0)
        return error_status(&task->error);
    if (top->collected >= node->limit && node->limit) {
        top->worst.size = 0;
        buffer_append_text(&top->worst, last);
        words_select(BUFFER_ITEMS(&top->ranks, int64_t), top->collected, node->limit - 1);
        top->worst_rank =
            BUFFER_ITEMS(&top->ranks, uint64_t)[node->limit - 1] ^ (uint64_t)INT64_MIN;
    }
    top->collected = MIN(top->collected, node->limit);
    top->ranks.size = top->collected * sizeof(int64_t);
    return buffer_check(&top->worst, &task->error);
}

static void rank_rows(const struct sort_key *first, uint32_t count, uint64_t *ranks)
{
    /* Only the whole key can tell the order of groups. */
    if (first->is_of_group)
        memset(ranks, 0, count * sizeof *ranks);
    else
        ranks_make(first->values, count, first->descending, ranks);
}

/* Input that is sorted the other way round has every row beat the best so far. */
static uint64_t worst_of_best(const uint64_t *ranks, uint32_t count, uint64_t limit, uint64_t worst)
{
    int64_t words[BATCH_ROWS];
    uint32_t contenders = 0;
    for (uint32_t row = 0; row < count; row++)
        contenders += ranks[row] <= worst;
    if (!limit || contenders / 2 <= limit)
        return worst;
    for (uint32_t row = 0; row < count; row++)
        words[row] = (int64_t)(ranks[row] ^ (uint64_t)INT64_MIN);
    words_select(words, count, limit - 1);
    return (uint64_t)words[limit - 1] ^ (uint64_t)INT64_MIN;
}

static int collect_contenders(struct oper *self, struct frame *frame, const struct columns *columns,
                              const uint16_t *rows)
{
    const struct plan_node *node = ((struct exchange *)self)->node;
    struct task *task = frame->task;
    struct top *top = task->state;
    const struct sort_key *keys = prepare_keys(node, columns, &task->scratch);
    uint64_t ranks[BATCH_ROWS], worst = top->worst.size ? top->worst_rank : UINT64_MAX;
    uint16_t places[BATCH_ROWS];
    uint32_t count = 0;
    if (!keys)
        return error_no_memory(&task->error);
    rank_rows(keys, columns->rows, ranks);
    uint64_t most = worst_of_best(ranks, columns->rows, node->limit, worst);
    for (uint32_t row = 0; row < columns->rows; row++) {
        if (LIKELY(ranks[row] > most))
            continue;
        if (ranks[row] == worst && top->worst.size) {
            top->key.size = 0;
            append_keys(keys, node->keys.count, row, &top->key, &task->scratch);
            if (text_compare(buffer_text(&top->key), buffer_text(&top->worst)) >= 0)
                continue;
        }
        buffer_append(&top->ranks, &(uint64_t){ranks[row] ^ (uint64_t)INT64_MIN}, sizeof *ranks);
        places[count++] = (uint16_t)row;
    }
    if (top->key.failed || top->ranks.failed)
        return error_no_memory(&task->error);
    const struct spill_block *sealed = task->blocks.first ? task->blocks.last : NULL;
    int status = count ? frame_gather_more(frame, columns, rows, (struct selection){places, count},
                                           &(struct gather){&node->carried, 0, collect_rows, self})
                       : 0;
    top->collected = task->blocks.first && task->blocks.last != sealed ? 0 : top->collected + count;
    top->ranks.size = top->collected * sizeof(int64_t);
    if (status == 0 && top->collected / 2 >= MAX(node->limit, LEAST_BETWEEN_CUTS))
        status = cut(node, task, top);
    return status;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct exchange *sort = (struct exchange *)self;
    const struct expr_list *keys = &sort->node->keys;
    if (sort->node->limit == NO_LIMIT)
        return frame_gather(frame, frame_selection(frame),
                            &(struct gather){&sort->inputs, keys->count, collect_rows, self});
    if (!task_state(frame->task, sizeof(struct top)))
        return -ENOMEM;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){keys, keys->count, collect_contenders, self});
}

static int finish(struct oper *self, struct task *task)
{
    if (task->state && cut(((struct exchange *)self)->node, task, task->state) < 0)
        return error_status(&task->error);
    return task_seal_sorted(task, 0);
}

static void discard(struct task *task)
{
    struct top *top = task->state;
    buffer_free(&top->ranks);
    buffer_free(&top->worst);
    buffer_free(&top->key);
}

static int restore(struct oper *self, struct task *task, int32_t file_shift)
{
    for (size_t at = 0; at < task->bytes.size; at += record_size(task->bytes.data + at)) {
        char *origin = (char *)record_payload(task->bytes.data + at).data;
        store_u32(origin, load_u32(origin) + (uint32_t)file_shift);
    }
    return task_seal_records(task);
}

static void keep_first(void *owner, struct merge *merge, struct buffer *out)
{
    if (merge->task->rows++ < ((struct exchange *)owner)->node->limit) {
        buffer_append(out, merge->record, record_size(merge->record));
        merge_next(merge);
    } else {
        merge->record = NULL;
    }
}

struct oper *sort_new(struct context *context, const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = exchange_commit,
                                        .release = exchange_release,
                                        .restore = restore};
    struct exchange *sort = exchange_new(context, node, &ops, sizeof *sort);
    if (sort)
        sort->has_origins = !sort_leaves_no_ties(node);
    if (sort && node->limit != NO_LIMIT)
        sort->sorter.fold = keep_first;
    return exchange_ready(sort);
}
