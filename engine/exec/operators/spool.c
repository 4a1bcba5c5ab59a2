#include "engine/exec/operators/spool.h"

#include "engine/exec/core/frame.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, CACHE_LINE_BYTES = 64, PREFETCH_BYTES = 2048 };

/* A task's state. */
struct summaries {
    uint32_t count;
    struct summary columns[];
};

/* Kept rows mostly go to fresh pages, and one call for many costs half of a fault for each. */
static void touch_ahead(char *room, size_t size)
{
    size_t unaligned = -(uintptr_t)room % PAGE_BYTES;
    if (size >= 8 * PAGE_BYTES)
        madvise(room + unaligned, size - unaligned, MADV_POPULATE_WRITE);
}

static void keep(struct task *task, const struct cells *cells)
{
    struct buffer *out = &task->bytes;
    size_t text_bytes = 0, count = (size_t)cells->rows * cells->columns;
    for (uint32_t column = 0; column < cells->columns; column++) {
        const struct value *values = cells_column(cells, column);
        for (uint32_t row = 0; row < cells->rows; row++)
            text_bytes += value_has_bytes(values[row]) ? values[row].size : 0;
    }
    size_t most = text_bytes + (count + cells->rows) * ENCODED_OVERHEAD;
    /* Growing by steps would copy the block several times. */
    size_t spill_block_bytes = out->capacity ? 0 : task_block_bytes(task);
    char *to = buffer_reserve(out, most + spill_block_bytes);
    if (!to)
        return;
    touch_ahead(to, text_bytes + count);
    const struct cells own = *cells; /* which no write through `to` can change */
    for (uint32_t row = 0; row < own.rows; row++) {
        /* An origin of none: these rows are past failing by their values. */
        to = varint_put(varint_put(to, 0), 0);
        for (uint32_t column = 0; column < own.columns; column++)
            to = value_encode(to, cells_column(&own, column)[row]);
    }
    buffer_commit(out, to);
}

static int take(struct oper *self, struct frame *frame, const struct cells *cells,
                const uint16_t *rows)
{
    const struct spool *spool = (struct spool *)self;
    struct task *task = frame->task;
    struct summaries *summaries = task->state;
    for (uint32_t column = 0; column < cells->columns; column++)
        if (summary_add_vector(
                &summaries->columns[column],
                vector_of_cells(cells_column(cells, column), cells->rows, &frame->arena),
                cells->rows, spool->parts, &frame->arena, &task->error) < 0)
            return error_status(&task->error);
    if (spool->keeps_rows)
        keep(task, cells);
    return task_seal(task, task_block_bytes(task));
}

static int push(struct oper *self, struct frame *frame)
{
    const struct expr_list *columns = ((struct spool *)self)->columns;
    struct summaries *summaries =
        task_state(frame->task, sizeof *summaries + columns->count * sizeof(struct summary));
    if (!summaries)
        return -ENOMEM;
    summaries->count = columns->count;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){columns, columns->count, take, self});
}

/* Leaves the rows in blocks and the summaries in task->bytes. */
static int finish(struct oper *self, struct task *task)
{
    const struct summaries *summaries = task->state;
    if (task_seal(task, 0) < 0)
        return error_status(&task->error);
    for (uint32_t column = 0; summaries && column < summaries->count; column++)
        summary_encode(&summaries->columns[column], &task->bytes);
    return 0;
}

static void discard(struct task *task)
{
    struct summaries *summaries = task->state;
    for (uint32_t column = 0; column < summaries->count; column++)
        summary_free(&summaries->columns[column]);
}

static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct spool *spool = (struct spool *)self;
    const char *from = task->bytes.data;
    while (task->bytes.size && from < task->bytes.data + task->bytes.size)
        for (uint32_t column = 0; column < spool->columns->count; column++)
            if (summary_merge(&spool->summaries[column], &from, err) < 0)
                return error_status(err);
    for (struct spill_block *block; (block = block_list_take(&task->blocks));)
        block_list_add(&spool->blocks, block);

    return 0;
}

static const struct expr_list *sign(const struct oper *self, struct buffer *out)
{
    const struct spool *spool = (const struct spool *)self;
    buffer_printf(out, "spool %d %d", spool->parts, spool->keeps_rows);
    return spool->columns;
}

static struct spool *of_source(struct row_source *source)
{
    return CONTAINER_OF(source, struct spool, source);
}

static int next_spill_block(struct row_source *source, struct task *task, struct error *err)
{
    struct spool *spool = of_source(source);
    if (!task->index)
        spool->unread = spool->blocks.first;
    if (!spool->unread)
        return STOP;
    task->input = (void *)spool->unread;
    spool->unread = spool->unread->next;
    return 0;
}

static int read_spill_block(struct row_source *source, struct task *task)
{
    SCOPED_BUFFER room = {0};
    SCOPED_ROW_STREAM stream;
    struct text rows;
    if (row_stream_init(&stream, task, source->first_slot) < 0 ||
        spill_block_view(task_context(task), task->input, &room, &rows, &task->error) < 0)
        return error_status(&task->error);
    int status = 0;
    size_t fetched = 0;
    for (const char *from = rows.data; status == 0 && from < rows.data + rows.size;) {
        /* Each value's place depends on the one before, so the processor cannot see ahead. */
        size_t wanted = MIN((size_t)(from - rows.data) + PREFETCH_BYTES, rows.size);
        for (; fetched < wanted; fetched += CACHE_LINE_BYTES)
            __builtin_prefetch(rows.data + fetched);
        status = row_stream_decode(&stream, &from);
    }
    return status ? status : row_stream_flush(&stream);
}

int spool_init(struct spool *spool, struct context *context, const struct expr_list *columns,
               enum summary_parts parts, bool keeps_rows, struct error *err)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = commit,
                                        .restore = oper_restore_as_is,
                                        .sign = sign};
    *spool = (struct spool){
        .base.ops = &ops,
        .source = {.next = next_spill_block, .run = read_spill_block, .first_slot = columns->count},
        .context = context,
        .columns = columns,
        .parts = parts,
        .keeps_rows = keeps_rows,
        .summaries = calloc(columns->count + 1, sizeof *spool->summaries)};
    return spool->summaries ? 0 : error_no_memory(err);
}

void spool_free(struct spool *spool)
{
    for (uint32_t column = 0; spool->summaries && column < spool->columns->count; column++)
        summary_free(&spool->summaries[column]);
    free(spool->summaries);
    block_list_free(spool->context, &spool->blocks);
}
