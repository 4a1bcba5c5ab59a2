#include "engine/exec/operators/spool.h"

#include "engine/exec/core/frame.h"
#include "engine/exec/operators/writer.h"
#include "engine/vectors/chunk.h"

#include <stdlib.h>

/* Rows that take less than this share of their input are cheap to spool, and a cache keeps them. */
enum { CHEAP_RATIO = 16 };

/* A task's state. */
struct summaries {
    uint32_t count;
    struct summary columns[];
};

static bool encodes(const struct spool *spool, const struct task *task)
{
    return task->index >= spool->first_encoding_task && !task->kept;
}

/* A value that the sink refuses may suit the true types, or come after a bad row. */
static int retry_if_refused(struct error *err)
{
    if (err->code == EINVAL)
        err->code = RETRY_WITH_SPOOL;
    return error_status(err);
}

static int check_guess(const struct spool *spool, const struct summary *seen, struct error *err)
{
    for (uint32_t column = 0; column < spool->columns->count; column++) {
        struct summary both = spool->guess[column];
        summary_unite(&both, &seen[column]);
        if (!spool->sink->type->writes_alike(&spool->guess[column], &both))
            return error_set(err, RETRY_WITH_SPOOL, "a late row changes the type of a column");
    }
    return 0;
}

static int encode(const struct spool *spool, struct task *task, const struct columns *columns)
{
    const struct summaries *summaries = task->state;
    task->not_reusable = true;
    if (check_guess(spool, summaries->columns, &task->error) < 0 ||
        sink_encode(spool->sink, columns, &task->bytes, &task->scratch, &task->error) < 0)
        return retry_if_refused(&task->error);
    return 0;
}

static int take(struct oper *self, struct frame *frame, const struct columns *given,
                const uint16_t *rows)
{
    const struct spool *spool = (struct spool *)self;
    struct task *task = frame->task;
    struct summaries *summaries = task->state;
    struct columns columns = columns_for_sink(frame, given, spool->sink ? spool->sink->type : NULL);
    bool keeps_rows = spool->sink && !encodes(spool, task);
    if (keeps_rows)
        buffer_append_varint(&task->bytes, columns.rows);
    for (uint32_t column = 0; column < columns.count && !task->error.code; column++) {
        summary_add_vector(&summaries->columns[column], columns.items[column], columns.rows,
                           spool->parts, &task->scratch, &task->error);
        if (keeps_rows)
            chunk_encode(columns.items[column], columns.rows, &task->bytes);
    }
    if (task->error.code || (encodes(spool, task) && encode(spool, task, &columns) < 0))
        return error_status(&task->error);
    /* Encoded rows can be a few times their input, and a task's last block is seldom full. */
    return task_seal(task, task_block_bytes(task) / 4);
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

/* Only a scan is cheap enough to risk running twice. */
static bool should_guess(const struct spool *spool, const struct pipeline *pipeline)
{
    bool should = spool->output && !spool->guess && !spool->begin_error.code &&
                  plan_node(pipeline->plan, pipeline->route.source)->kind == PLAN_SCAN &&
                  spool->spooled_bytes >= spool->context->engine->task_bytes / 2 &&
                  spool->spooled_bytes > spool->context->progress->bytes_done / CHEAP_RATIO;
    for (uint32_t column = 0; should && column < spool->columns->count; column++)
        should =
            spool->sink->type->writes_alike(&spool->summaries[column], &spool->summaries[column]);
    return should;
}

static int begin_with_guess(struct spool *spool, struct error *err)
{
    spool->sink->summaries = spool->guess = calloc(spool->columns->count + 1, sizeof *spool->guess);
    if (!spool->guess)
        return error_no_memory(err);
    for (uint32_t column = 0; column < spool->columns->count; column++)
        summary_unite(&spool->guess[column], &spool->summaries[column]);
    spool->output->hold(spool->output);
    return spool->sink->type->begin(spool->sink, err) < 0 ? retry_if_refused(err) : 0;
}

static void prepare(struct oper *self, struct task *task)
{
    struct spool *spool = (struct spool *)self;
    bool is_redone = task->index < spool->tasks_seen;
    spool->tasks_seen += !is_redone;
    if (!is_redone && should_guess(spool, task->pipeline) &&
        begin_with_guess(spool, &spool->begin_error) == 0)
        spool->first_encoding_task = task->index;
}

int spool_flush(struct spool *spool, struct error *err)
{
    if (spool->blocks.first &&
        sink_append_source(spool->sink, spool->context, &spool->source, err) < 0)
        return retry_if_refused(err);
    block_list_free(spool->context, &spool->blocks);
    return 0;
}

static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct spool *spool = (struct spool *)self;
    if (spool->begin_error.code)
        return error_copy(err, &spool->begin_error);
    const char *from = task->bytes.data;
    while (task->bytes.size && from < task->bytes.data + task->bytes.size)
        for (uint32_t column = 0; column < spool->columns->count; column++)
            if (summary_merge(&spool->summaries[column], &from, err) < 0)
                return error_status(err);
    if (spool->guess && check_guess(spool, spool->summaries, err) < 0)
        return error_status(err);
    if (encodes(spool, task))
        return spool_flush(spool, err) < 0 ? error_status(err)
                                           : sink_append_blocks(spool->sink, task, err);
    for (struct spill_block *block; (block = block_list_take(&task->blocks));) {
        spool->spooled_bytes += block->size;
        block_list_add(&spool->blocks, block);
    }
    return 0;
}

static const struct expr_list *sign(const struct oper *self, struct buffer *out)
{
    const struct spool *spool = (const struct spool *)self;
    buffer_printf(out, "spool %d %d %d", spool->parts, spool->sink != NULL,
                  spool->sink && spool->sink->type->keeps_markers);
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
    int status = spill_block_view(task->input, &room, &chunks, &task->error);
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
               struct sink *sink, struct error *err)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .prepare = prepare,
                                        .commit = commit,
                                        .restore = oper_restore_as_is,
                                        .sign = sign};
    *spool = (struct spool){.base.ops = &ops,
                            .source = {.next = next_block, .run = read_block},
                            .context = context,
                            .columns = columns,
                            .parts = sink ? sink->type->summary_parts : SUMMARY_RANGE,
                            .sink = sink,
                            .first_encoding_task = UINT64_MAX,
                            .summaries = calloc(columns->count + 1, sizeof *spool->summaries)};
    return spool->summaries ? 0 : error_no_memory(err);
}

void spool_free(struct spool *spool)
{
    for (uint32_t column = 0; spool->summaries && column < spool->columns->count; column++)
        summary_free(&spool->summaries[column]);
    free(spool->summaries);
    free(spool->guess);
    block_list_free(spool->context, &spool->blocks);
}
