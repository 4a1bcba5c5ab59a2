#include "engine/exec/operators/spool.h"

#include "engine/exec/core/frame.h"
#include "engine/exec/operators/writer.h"
#include "engine/vectors/chunk.h"

#include <stdlib.h>

/* A task's state. */
struct summaries {
    uint32_t count;
    struct summary columns[];
};

static int take(struct oper *self, struct frame *frame, const struct columns *given,
                const uint16_t *rows)
{
    const struct spool *spool = (struct spool *)self;
    struct task *task = frame->task;
    struct summaries *summaries = task->state;
    struct columns columns = columns_for_sink(frame, given, spool->sink_type);
    if (spool->sink_type)
        buffer_append_varint(&task->bytes, columns.rows);
    for (uint32_t column = 0; column < columns.count && !task->error.code; column++) {
        summary_add_vector(&summaries->columns[column], columns.items[column], columns.rows,
                           spool->parts, &task->scratch, &task->error);
        if (spool->sink_type)
            chunk_encode(columns.items[column], columns.rows, &task->bytes);
    }
    return task->error.code ? error_status(&task->error) : task_seal(task, task_block_bytes(task));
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
    buffer_printf(out, "spool %d %d %d", spool->parts, spool->sink_type != NULL,
                  spool->sink_type && spool->sink_type->keeps_markers);
    return spool->columns;
}

static struct spool *of_source(struct row_source *source)
{
    return CONTAINER_OF(source, struct spool, source);
}

static int next_block(struct row_source *source, struct task *task, struct error *err)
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

static int read_block(struct row_source *source, struct task *task)
{
    uint32_t width = of_source(source)->columns->count;
    SCOPED_BUFFER room = {0};
    struct text chunks;
    struct frame frame = frame_of(task, NULL, NULL);
    int status = spill_block_view(task_context(task), task->input, &room, &chunks, &task->error);
    for (const char *from = chunks.data; status == 0 && from < chunks.data + chunks.size;) {
        uint32_t rows = (uint32_t)varint_take(&from);
        const struct vector **items = arena_alloc(&frame.arena, width * sizeof *items);
        for (uint32_t column = 0; items && status == 0 && column < width; column++)
            if (!(items[column] =
                      chunk_decode(&from, chunks.data + chunks.size, rows, &frame.arena)))
                status = error_set(&task->error, EIO, "spooled rows were damaged");
        status = status ? status
                        : frame_push_columns(&frame, &(struct columns){items, width, rows}, NULL);
    }
    arena_free(&frame.arena);
    return status;
}

int spool_init(struct spool *spool, struct context *context, const struct expr_list *columns,
               const struct sink_type *sink_type, struct error *err)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = commit,
                                        .restore = oper_restore_as_is,
                                        .sign = sign};
    *spool = (struct spool){.base.ops = &ops,
                            .source = {.next = next_block, .run = read_block},
                            .context = context,
                            .columns = columns,
                            .parts = sink_type ? sink_type->summary_parts : SUMMARY_RANGE,
                            .sink_type = sink_type,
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
