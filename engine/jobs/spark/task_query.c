/* One task of a query's step: a pipeline of one task, whose outcome is sent on and not committed.
 */
#include "engine/exec/operators/execution.h"
#include "engine/exec/operators/writer.h"
#include "engine/exec/scan/scan.h"
#include "engine/jobs/spark/serialized_plan.h"
#include "engine/jobs/spark/worker.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/line_encoder.h"

struct query_task {
    struct row_source source;
    struct worker *worker;
    struct restored_plan restored_plan;
    struct remote_route route;
    struct share share;
    bool has_begun;

    struct operators operators;
    struct pipeline pipeline;
    struct scanner scanner;
    struct exchange *source_owner; /* NULL if the scanner is the source */
    struct oper ignorer;           /* one of these three takes the rows that end a query */
    struct writer writer;
    struct line_encoder line_encoder;
    struct sink sink;
    struct block_list blocks;
};

/* The coordinator has found the side small enough, so its index is on top of the task's budget. */
static int index_side(struct worker *worker, struct oper *join, struct error *err)
{
    struct engine *engine = &worker->engine;
    size_t room = engine->held_limit - engine->held_bytes;
    SCOPED_BUFFER run = {0};
    engine->held_limit = SIZE_MAX;
    for (struct text records; (records = field_take(&worker->spec)).size;) {
        buffer_append_text(&run, records);
        if (sorter_load(&((struct exchange *)join)->sorter, &run, err) < 0)
            return error_status(err);
    }
    int status = join_index(join, err);
    engine->held_limit = engine->held_bytes + room;
    return status ? MIN(status, 0)
                  : error_set(err, EIO, "a join's build side is too large to index");
}

static int ignore_rows(struct oper *self, struct frame *frame)
{
    return 0;
}

static struct oper *make_consumer(struct query_task *self)
{
    struct relation *root = &self->restored_plan.root;
    struct context *context = &self->restored_plan.context;
    if (self->route.yield == YIELDS_LINES) {
        line_encoder_init(&self->line_encoder, context, root);
        return &self->line_encoder.base;
    }
    self->sink = (struct sink){
        .type = &rows_sink, .width = root->plan.columns.count, .names = root->plan.names};
    writer_init(&self->writer, context, &self->sink, &root->plan.columns);
    return &self->writer.base;
}

static int link_operators(struct query_task *self, struct error *err)
{
    const struct plan *plan = self->operators.plan;
    struct route route = self->route.route;
    SCOPED_BUFFER nodes = {0};
    route_list_nodes(plan, route, &nodes);
    if (buffer_check(&nodes, err) < 0 ||
        operators_link(&self->operators, route, make_consumer(self), &self->pipeline, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct plan_node *); i++) {
        const struct plan_node *node = BUFFER_ITEMS(&nodes, struct plan_node *)[i];
        if (node->side &&
            index_side(self->worker, self->operators.by_number[node->number], err) < 0)
            return error_status(err);
    }
    if (route.end == TO_NODE && plan_node(plan, route.target)->kind == PLAN_JOIN)
        join_partition(self->operators.by_number[route.target]);
    return 0;
}

static int open_files(struct query_task *self, const struct table *table,
                      const struct plan_node *scan, struct error *err)
{
    scanner_init(&self->scanner, &self->restored_plan.context, table, scan);
    self->source = self->scanner.base;
    struct table_file *file = table->files + self->share.first_part;
    for (uint32_t i = 0; i < MAX(self->share.part_count, 1); i++, file++)
        if (scanner_reads(&self->scanner, file) && file_reach(file->input, err) < 0)
            return error_status(err);
    return 0;
}

static int receive_records(struct query_task *self, const struct plan_node *source,
                           struct error *err)
{
    struct oper *oper = operators_get(&self->operators, source->number, err);
    if (!oper)
        return error_status(err);
    if (source->kind == PLAN_JOIN)
        join_partition(oper);
    self->source_owner = (struct exchange *)oper;
    self->source = self->source_owner->source.base;
    return worker_receive_records(&self->source_owner->sorter, err);
}

/* The index orders positions. It is never 0, since a pipeline's first task may write early. */
static int next(struct row_source *source, struct task *task, struct error *err)
{
    struct query_task *self = (struct query_task *)source;
    if (self->has_begun)
        return STOP;
    self->has_begun = true;
    task->index = self->share.number + 1;
    task->first_part = self->share.first_part;
    task->part_count = self->share.part_count;
    task->split = self->share.split;
    return 0;
}

static int run(struct row_source *source, struct task *task)
{
    struct query_task *self = (struct query_task *)source;
    for (uint32_t place = 0; place < LIMIT_STEPS; place++)
        task->quotas[place].allowed = self->share.allowed[place];
    if (!self->source_owner)
        return scanner_run(&self->scanner.base, task);
    struct sorted_source *sorted = &self->source_owner->source;
    SCOPED_MERGE merge;
    merge_open(&merge, task, sorted->runs, sorted->run_count, (struct key_range){0});
    return sorted->read(sorted, &merge);
}

static bool yields(const struct query_task *self, enum yield yield)
{
    return self->route.route.end == TO_RESULT && self->route.yield == yield;
}

/* Takes the outcome away, since only the coordinator can tell whether it stands. */
static bool take_outcome(struct row_source *source, struct task *task)
{
    struct query_task *self = (struct query_task *)source;
    struct worker *worker = self->worker;
    if (yields(self, YIELDS_LINES))
        task_seal(task, 0);
    if (yields(self, YIELDS_FINDINGS))
        buffer_append_text(&worker->index, buffer_text(&task->bytes));
    worker->census = task->evaluator.census;
    task->evaluator.census = (struct buffer){0};
    worker->error = task->error;
    worker->fault = task->fault;
    worker->report = (struct report){.fault_origin = task->fault_origin,
                                     .started_at = task->split.started_at,
                                     .stopped_at = task->split.stopped_at,
                                     .rows_read = task->rows_read,
                                     .provisional = task->provisional};
    for (uint32_t place = 0; place < LIMIT_STEPS; place++)
        worker->report.used[place] = task->quotas[place].used;
    self->blocks = task->blocks;
    task->blocks = (struct block_list){0};
    task->error.code = task->fault.code = 0;
    return true;
}

static void index_lines(struct buffer *index, struct text spans)
{
    for (uint32_t label; spans.size;) {
        struct text lines = line_span_take(&spans, &label);
        const char *newline = memrchr(lines.data, '\n', lines.size - 1);
        struct line_span span = {
            label, lines.size,
            (size_t)(lines.data + lines.size - (newline ? newline + 1 : lines.data))};
        const struct line_span *last =
            index->size ? (struct line_span *)(void *)(index->data + index->size) - 1 : NULL;
        if (last && last->label == label) {
            span.bytes += last->bytes;
            index->size -= sizeof span;
        }
        buffer_append(index, &span, sizeof span);
    }
}

static int send_output(struct query_task *self, struct error *err)
{
    if (self->route.route.end != TO_RESULT) {
        struct sorter *sorter = &((struct exchange *)pipeline_last(&self->pipeline))->sorter;
        return sorter_add(sorter, &self->blocks, err) < 0
                   ? error_status(err)
                   : worker_send_records(self->worker, sorter, err);
    }
    SCOPED_BUFFER room = {0};
    struct text bytes;
    for (const struct spill_block *block = self->blocks.first; block; block = block->next) {
        if (spill_block_view(block, &room, &bytes, err) < 0 ||
            worker_send(self->worker, bytes, err) < 0)
            return error_status(err);
        if (yields(self, YIELDS_LINES))
            index_lines(&self->worker->index, bytes);
    }
    return 0;
}

static int open_survey(struct query_task *self, struct error *err)
{
    static const struct oper_ops ops = {.push = ignore_rows};
    struct restored_plan *restored = &self->restored_plan;
    self->ignorer.ops = &ops;
    self->pipeline = (struct pipeline){
        .context = &restored->context, .first = &self->ignorer, .skips_bad = self->route.skips_bad};
    if (restored_plan_open_tables(restored, err) < 0)
        return error_status(err);
    return open_files(
        self, &BUFFER_ITEMS(&restored->relations, struct relation *)[self->route.relation]->table,
        NULL, err);
}

static int open_route(struct query_task *self, struct error *err)
{
    if (restored_plan_bind(&self->restored_plan, err) < 0)
        return error_status(err);
    const struct plan *plan = &self->restored_plan.root.plan;
    const struct plan_node *source = plan_node(plan, self->route.route.source);
    self->operators = (struct operators){&self->restored_plan.context, plan, NULL};
    if (source->kind == PLAN_SCAN ? open_files(self, &relation_of(source)->table, source, err) < 0
                                  : receive_records(self, source, err) < 0)
        return error_status(err);
    if (self->route.route.end == TO_ROUND)
        return exchange_run_round(self->source_owner, plan, err);
    if (self->source_owner && exchange_open(self->source_owner, true, err) < 0)
        return error_status(err);
    return link_operators(self, err);
}

static int perform(struct query_task *self, struct error *err)
{
    struct worker *worker = self->worker;
    if (restored_plan_open(&self->restored_plan, &worker->engine, &worker->progress,
                           field_take(&worker->spec).data, err) < 0)
        return error_status(err);
    self->restored_plan.context.precautions = worker->precautions;
    if ((self->route.yield == YIELDS_FINDINGS ? open_survey : open_route)(self, err) < 0)
        return error_status(err);
    if (self->route.route.end == TO_ROUND)
        return worker_send_records(worker, &self->source_owner->sorter, err);
    self->source.next = next;
    self->source.run = run;
    self->source.confirm = take_outcome;
    self->source.commit = NULL;
    self->pipeline.source = &self->source;
    if (pipeline_run(&self->pipeline, err) < 0)
        return error_status(err);
    if (worker->error.code)
        return error_copy(err, &worker->error);
    return worker->fault.code ? 0 : send_output(self, err);
}

int task_query(struct worker *worker, struct error *err)
{
    struct query_task self = {.worker = worker};
    struct error failure = {0};
    field_take_struct(&worker->spec, &self.route, sizeof self.route);
    memcpy(&self.share, worker->share.data, sizeof self.share);
    worker->is_repeatable = true;
    worker->report.started_at = OFFSET_UNKNOWN;
    perform(&self, &failure);
    block_list_free(&self.restored_plan.context, &self.blocks);
    operators_free(&self.operators);
    scanner_free(&self.scanner);
    restored_plan_free(&self.restored_plan);
    /* What is wrong with the data is reported. Anything else may go better on another try. */
    worker->error = failure;
    return !failure.code || failure.code == EINVAL || failure.code == INPUT_CHANGED ||
                   error_asks_retry(&failure)
               ? 0
               : error_copy(err, &failure);
}
