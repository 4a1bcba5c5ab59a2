#include "engine/exec/core/frame.h"

#include "engine/expr/eval.h"

int frame_push(struct frame *frame, struct oper *to)
{
    struct task *task = frame->task;
    uint32_t faults = task->fault_count;
    frame->count = frame->batch->count;
    for (uint16_t row = 0; row < BATCH_ROWS && row < frame->count; row += 16)
        for (uint16_t lane = 0; lane < 16; lane++)
            frame->rows[row + lane] = row + lane;
    int status = task_check(task);
    if (status == 0 && frame->count)
        status = to->ops->push(to, frame);
    if (frame->arena.failed || task->scratch.failed)
        error_no_memory(&task->error);
    frame->computed = NULL;
    arena_reset(&frame->arena);
    if (task->error.code)
        return error_status(&task->error);
    return task->fault_count != faults ? STOP : status;
}

int row_stream_init(struct row_stream *stream, struct task *task, uint32_t width)
{
    stream->frame = (struct frame){.task = task,
                                   .batch = &stream->rows.batch,
                                   .first_slot = task->pipeline->source->first_slot,
                                   .columns = task->pipeline->source->columns};
    task->may_hold_failures = true;
    return row_buffer_init(&stream->rows, width, &task->error);
}

int row_stream_flush(struct row_stream *stream)
{
    struct task *task = stream->frame.task;
    int status = stream->rows.arena.failed ? error_no_memory(&task->error)
                                           : frame_push(&stream->frame, task->pipeline->first);
    row_buffer_clear(&stream->rows);
    return status;
}

void row_stream_free(struct row_stream *stream)
{
    row_buffer_free(&stream->rows);
    arena_free(&stream->frame.arena);
}

static bool any_failed(const struct cells *cells, uint32_t checked)
{
    bool failed = false;
    for (uint32_t column = 0; column < checked; column++)
        for (uint32_t row = 0; row < cells->rows; row++)
            failed |= cells_column(cells, column)[row].type == VALUE_FAILED;
    return failed;
}

/* Takes out the rows with a failed value, and all rows after one that fails the query. */
static int screen(struct frame *frame, struct cells *cells, uint32_t checked, uint16_t *rows)
{
    uint32_t kept = 0;
    int status = 0;
    for (uint32_t row = 0; row < cells->rows && status == 0; row++) {
        uint32_t column = 0;
        while (column < checked && cells_column(cells, column)[row].type != VALUE_FAILED)
            column++;
        if (column < checked) {
            status = task_fault(frame->task, frame_origin(frame, rows[row]),
                                value_bytes(cells_column(cells, column)[row]));
            continue;
        }
        for (column = 0; column < cells->columns; column++)
            cells_column(cells, column)[kept] = cells_column(cells, column)[row];
        rows[kept++] = rows[row];
    }
    cells->rows = kept;
    return status;
}

int frame_gather(struct frame *frame, struct selection rows, const struct gather *gather)
{
    struct task *task = frame->task;
    struct arena mark = task->scratch;
    struct cells cells = {.columns = gather->exprs->count};
    cells.stride = MIN(batch_rows_for(cells.columns), rows.count);
    cells.values =
        arena_alloc(&task->scratch, (size_t)cells.stride * cells.columns * sizeof *cells.values);
    int status = cells.values ? 0 : error_no_memory(&task->error);
    for (uint32_t done = 0; done < rows.count && status == 0; done += cells.stride) {
        uint16_t some[BATCH_ROWS];
        cells.rows = MIN(cells.stride, rows.count - done);
        memcpy(some, rows.rows + done, cells.rows * sizeof *some);
        for (uint32_t column = 0; column < cells.columns; column++)
            eval(&(struct eval){frame, &frame->arena}, gather->exprs->items[column],
                 (struct selection){some, cells.rows}, cells_column(&cells, column));
        if (task->may_hold_failures && any_failed(&cells, gather->checked))
            status = screen(frame, &cells, gather->checked, some);
        int taken = gather->take(gather->self, frame, &cells, some);
        status = taken ? taken : status;
    }
    arena_rewind(&task->scratch, &mark);
    return status;
}
