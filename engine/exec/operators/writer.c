#include "engine/exec/operators/writer.h"

#include "engine/exec/core/frame.h"

static int append(struct sink *sink, struct text part, struct error *err)
{
    return sink->type->append ? sink->type->append(sink, part, err)
                              : sink->output->write(sink->output, part, err);
}

int sink_append_blocks(struct sink *sink, struct task *task, struct error *err)
{
    SCOPED_BUFFER room = {0};
    struct text part;
    for (const struct spill_block *block = task->blocks.first; block; block = block->next)
        if (spill_block_view(block, &room, &part, err) < 0 || append(sink, part, err) < 0)
            return error_status(err);
    block_list_free(task_context(task), &task->blocks);
    return 0;
}

/*
 * A join can make any number of rows in one task. The first task is never redone and nothing is
 * committed before it, so it may write them as they come.
 */
static int seal(const struct writer *writer, struct task *task)
{
    int status = task_seal(task, task_block_bytes(task));
    if (status || task->index || !task->blocks.first || !task->blocks.first->next)
        return status;
    task->not_reusable = true;
    waiting_begin();
    status = sink_append_blocks(writer->sink, task, &task->error);
    waiting_end();
    return status;
}

struct columns columns_in_zone(struct frame *frame, const struct columns *columns)
{
    const struct plan *plan = frame->evaluator->plan;
    struct eval eval = {frame, &frame->task->scratch};
    if (!plan || !plan->zone)
        return *columns;
    const struct vector **items = arena_alloc(eval.arena, columns->count * sizeof *items);
    for (uint32_t column = 0; items && column < columns->count; column++)
        items[column] = eval_print_times(&eval, plan->zone, columns->items[column], columns->rows);
    if (!items || eval.arena->failed)
        error_no_memory(&frame->task->error);
    return items ? (struct columns){items, columns->count, columns->rows} : *columns;
}

struct columns columns_for_sink(struct frame *frame, const struct columns *given,
                                const struct sink_type *type)
{
    const struct columns shown =
        type && type->is_text && !type->heeds_zone ? columns_in_zone(frame, given) : *given;
    const struct columns *columns = &shown;
    struct eval eval = {frame, &frame->task->scratch};
    for (uint32_t column = 0; column < columns->count; column++)
        vector_spell(columns->items[column]);
    if (type && type->is_text && (type->keeps_markers || !type->needs_summaries))
        return *columns;
    const struct vector **items = arena_alloc(eval.arena, columns->count * sizeof *items);
    for (uint32_t column = 0; items && column < columns->count; column++) {
        const struct vector *dropped =
            eval_drop_markers(&eval, columns->items[column], columns->rows);
        items[column] = type && type->keeps_markers ? columns->items[column] : dropped;
    }
    if (!items || eval.arena->failed)
        error_no_memory(&frame->task->error);
    return (struct columns){items, columns->count, columns->rows};
}

static int encode(struct oper *self, struct frame *frame, const struct columns *given,
                  const uint16_t *rows)
{
    const struct sink *sink = ((struct writer *)self)->sink;
    struct task *task = frame->task;
    task->rows += given->rows;
    if (!sink)
        return 0;
    struct columns columns = columns_for_sink(frame, given, sink->type);
    if (task->error.code ||
        sink_encode(sink, &columns, &task->bytes, &task->scratch, &task->error) < 0)
        return error_status(&task->error);
    return seal((struct writer *)self, task);
}

static int push(struct oper *self, struct frame *frame)
{
    const struct writer *writer = (struct writer *)self;
    struct task *task = frame->task;
    const struct expr_list *columns = writer->columns;
    if (writer->in_source_order && frame->verbatim_width == columns->count &&
        frame->batch->ops->write_delimited(frame->batch, frame_selection(frame),
                                           writer->sink->type->separator, &task->bytes)) {
        task->rows += frame->count;
        return seal(writer, task);
    }
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){columns, columns->count, encode, self});
}

static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct writer *writer = (struct writer *)self;
    writer->rows += task->rows;
    int status = sink_append_blocks(writer->sink, task, err);
    writer->context->progress->rows_written += task->rows;
    return status;
}

static int finish(struct oper *self, struct task *task)
{
    return task_seal(task, 0);
}

static const struct expr_list *sign(const struct oper *self, struct buffer *out)
{
    const struct writer *writer = (const struct writer *)self;
    const struct sink *sink = writer->sink;
    if (!sink)
        return writer->columns;
    if (sink->settings || !sink->type->extension)
        return NULL;
    buffer_append(out, sink->type->extension, strlen(sink->type->extension) + 1);
    for (uint32_t column = 0; column < sink->width; column++)
        buffer_append(out, sink->names[column], strlen(sink->names[column]) + 1);
    return writer->columns;
}

static bool copies_rows(const struct oper *self, const struct plan_node *scan)
{
    const struct writer *writer = (const struct writer *)self;
    return writer->in_source_order && writer->columns->count == scan->table->columns->shown;
}

void writer_init(struct writer *writer, struct context *context, struct sink *sink,
                 const struct expr_list *columns)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .commit = commit,
                                        .restore = oper_restore_as_is,
                                        .sign = sign,
                                        .copies_rows = copies_rows};
    *writer = (struct writer){{.ops = &ops}, context, sink, columns, false, 0};
    writer->in_source_order = sink && sink->type->separator && columns->count;
    for (uint32_t i = 0; i < columns->count; i++)
        writer->in_source_order &= columns->items[i]->slot == i;
}

int sink_append_source(struct sink *sink, struct context *context, struct row_source *source,
                       struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct expr_list columns = {0};
    for (uint32_t slot = 0; slot < sink->width; slot++) {
        struct expr *column = expr_new(&arena, OP_SLOT, text_of(""));
        if (!column)
            break;
        column->slot = slot;
        expr_list_add(&columns, column, &arena);
    }
    if (arena.failed)
        return error_no_memory(err);
    struct writer writer;
    writer_init(&writer, context, sink, &columns);
    return pipeline_run(
        &(struct pipeline){.context = context, .source = source, .first = &writer.base}, err);
}
