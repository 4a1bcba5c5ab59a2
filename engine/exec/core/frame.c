#include "engine/exec/core/frame.h"

#include "engine/vectors/rows.h"

/* A join may repeat one long text in every row of a batch. */
enum { MOST_TAKEN_BYTES = 1 << 20 };

int frame_push(struct frame *frame, struct oper *to)
{
    struct task *task = frame->task;
    uint32_t faults = task->fault_count;
    frame->count = frame->batch->count;
    frame->first_position = (task->index << POSITION_ROW_BITS) + task->rows_pushed;
    task->rows_pushed += frame->count;
    memcpy(frame->rows, selection_of_all(frame->count).rows, frame->count * sizeof *frame->rows);
    int status = task_check(task);
    if (status == 0 && frame->count)
        status = to->ops->push(to, frame);
    if (frame->arena.failed || task->scratch.failed)
        error_no_memory(&task->error);
    frame->memos = NULL;
    arena_reset(&frame->arena);
    if (task->error.code)
        return error_status(&task->error);
    return task->fault_count != faults ? STOP : status;
}

struct ready_batch {
    struct batch batch;
    const struct columns *columns;
    const struct origin *origins;
};

static const struct vector *load_ready(struct batch *batch, uint32_t column, struct selection rows,
                                       struct arena *arena)
{
    const struct vector *whole = ((struct ready_batch *)batch)->columns->items[column];
    return rows.count == batch->count ? whole : vector_gather(whole, rows.rows, rows.count, arena);
}

static struct origin ready_origin(struct batch *batch, uint16_t row)
{
    const struct origin *origins = ((struct ready_batch *)batch)->origins;
    return origins ? origins[row] : (struct origin){0};
}

int frame_push_columns_to(struct frame *frame, const struct columns *columns,
                          const struct origin *origins, struct oper *to)
{
    static const struct batch_ops ops = {.load_vector = load_ready, .origin = ready_origin};
    struct ready_batch ready = {{&ops, columns->rows}, columns, origins};
    if (!columns->items || frame->arena.failed)
        return error_no_memory(&frame->task->error);
    frame->batch = &ready.batch;
    int status = frame_push(frame, to);
    frame->batch = NULL;
    return status;
}

int frame_push_columns(struct frame *frame, const struct columns *columns,
                       const struct origin *origins)
{
    return frame_push_columns_to(frame, columns, origins, frame->task->pipeline->first);
}

struct columns columns_gather(const struct columns *columns, struct selection rows,
                              struct arena *arena)
{
    const struct vector **items = arena_alloc(arena, columns->count * sizeof *items);
    for (uint32_t column = 0; items && column < columns->count; column++)
        items[column] = vector_gather(columns->items[column], rows.rows, rows.count, arena);
    return (struct columns){items, columns->count, rows.count};
}

static const struct value *find_failure(const struct columns *columns, uint32_t checked,
                                        uint32_t row)
{
    for (uint32_t column = 0; column < checked; column++) {
        const struct vector *vector = columns->items[column];
        if (vector_flag(vector, row) & ROW_ODD && vector->cells[row].type == VALUE_FAILED)
            return &vector->cells[row];
    }
    return NULL;
}

static bool any_failed(const struct columns *columns, uint32_t checked)
{
    for (uint32_t column = 0; column < checked; column++)
        FOR_ODD_ROWS (row, columns->items[column], columns->rows)
            if (columns->items[column]->cells[row].type == VALUE_FAILED)
                return true;
    return false;
}

static int take_some(struct frame *frame, const struct gather *gather,
                     const struct columns *columns, const uint16_t *rows, struct selection places)
{
    struct task *task = frame->task;
    struct columns some = columns_gather(columns, places, &task->scratch);
    uint16_t *own = arena_alloc(&task->scratch, places.count * sizeof *own);
    if (!some.items || !own || task->scratch.failed)
        return error_no_memory(&task->error);
    for (uint32_t i = 0; i < places.count; i++)
        own[i] = rows[places.rows[i]];
    return places.count ? gather->take(gather->self, frame, &some, own) : 0;
}

/* Leaves out the rows with a failed value, and all rows after one that fails the query. */
static int take_with_care(struct frame *frame, const struct gather *gather,
                          const struct columns *columns, const uint16_t *rows)
{
    uint16_t *kept = arena_alloc(&frame->task->scratch, columns->rows * sizeof *kept);
    uint32_t count = 0;
    int status = kept ? 0 : error_no_memory(&frame->task->error), taken = 0;
    for (uint32_t row = 0; row < columns->rows && status == 0; row++) {
        const struct value *failure = find_failure(columns, gather->checked, row);
        if (failure)
            status = task_fault(frame->task, frame_origin(frame, rows[row]), *failure);
        else
            kept[count++] = (uint16_t)row;
    }
    for (uint32_t begin = 0, end = 0; begin < count && !taken; begin = end) {
        for (size_t bytes = 0; end < count && bytes < MOST_TAKEN_BYTES; end++)
            bytes += rows_bound(columns, kept[end]);
        taken =
            take_some(frame, gather, columns, rows, (struct selection){kept + begin, end - begin});
    }
    return taken ? taken : status;
}

/* Evaluates the expressions into the items after the first `known`. */
static int take_rows(struct frame *frame, const struct gather *gather, const struct vector **items,
                     uint32_t known, struct selection rows)
{
    struct task *task = frame->task;
    for (uint32_t i = 0; items && i < gather->exprs->count; i++)
        items[known + i] =
            eval(&(struct eval){frame, &task->scratch}, gather->exprs->items[i], rows);
    struct columns columns = {items, known + gather->exprs->count, rows.count};
    if (task->scratch.failed || frame->arena.failed || !items || task->error.code)
        return error_no_memory(&task->error);
    if (any_failed(&columns, gather->checked) ||
        rows_total_bound(&columns) > 2 * (size_t)MOST_TAKEN_BYTES)
        return take_with_care(frame, gather, &columns, rows.rows);
    return gather->take(gather->self, frame, &columns, rows.rows);
}

int frame_gather_more(struct frame *frame, const struct columns *known, const uint16_t *rows,
                      struct selection places, const struct gather *gather)
{
    struct arena *scratch = &frame->task->scratch, mark = *scratch;
    uint32_t width = known->count + gather->exprs->count, most = batch_rows_for(width);
    int status = 0;
    for (uint32_t done = 0; done < places.count && status == 0; done += most) {
        struct selection some = {places.rows + done, MIN(most, places.count - done)};
        const struct vector **items = arena_alloc(scratch, width * sizeof *items);
        uint16_t *own = rows ? arena_alloc(scratch, some.count * sizeof *own) : NULL;
        for (uint32_t i = 0; items && i < known->count; i++)
            items[i] = vector_gather(known->items[i], some.rows, some.count, scratch);
        for (uint32_t i = 0; own && i < some.count; i++)
            own[i] = rows[some.rows[i]];
        status = take_rows(frame, gather, items, known->count,
                           own ? (struct selection){own, some.count} : some);
        arena_rewind(scratch, &mark);
    }
    return status;
}

int frame_gather(struct frame *frame, struct selection rows, const struct gather *gather)
{
    return frame_gather_more(frame, &(struct columns){0}, NULL, rows, gather);
}

struct columns columns_pick(const struct columns *columns, const uint32_t *places, uint32_t count,
                            struct task *task)
{
    const struct vector **items =
        columns->items ? arena_alloc(&task->scratch, (count + 1) * sizeof *items) : NULL;
    for (uint32_t i = 0; items && i < count; i++)
        items[i] = columns->items[places[i]];
    return (struct columns){items, count, columns->rows};
}
