/* One task of a query's step: a pipeline of one task, whose outcome is sent on and not committed.
 */
#include "engine/exec/operators/operators.h"
#include "engine/exec/operators/writer.h"
#include "engine/exec/scan/scan.h"
#include "engine/exec/sort/shuffle.h"
#include "engine/jobs/spark/serialized_plan.h"
#include "engine/jobs/spark/worker.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/line_encoder.h"

struct query_task {
    struct row_source source;
    struct worker *worker;
    struct restored_plan restored_plan;
    struct route route;
    struct share share;
    struct relation *relation;
    bool has_begun;

    struct scanner scanner;
    struct shuffle *source_owner;        /* NULL if the scanner sources it */
    struct oper *opers[LIMIT_STEPS + 1]; /* the feeder, and those that need releasing */
    uint32_t oper_count, heads;
    struct oper *first, **link;
    struct shuffle *taker; /* the last operator, unless it is one of the next three */
    struct oper ignorer;
    struct writer writer;
    struct line_encoder line_encoder;
    struct sink sink;
    struct block_list blocks;
};

static struct relation *relation_at(const struct query_task *self, uint32_t number)
{
    return BUFFER_ITEMS(&self->restored_plan.relations, struct relation *)[number];
}

static struct oper *make_operator(struct query_task *self, const struct relation *relation,
                                  uint32_t number, struct error *err)
{
    const struct plan *plan = &relation->plan;
    struct oper *oper =
        oper_new(&self->restored_plan.context, plan, plan_stage(plan, number), &self->heads);
    if (!oper)
        error_no_memory(err);
    else
        self->opers[self->oper_count++] = oper;
    return oper;
}

static void append(struct query_task *self, struct oper *oper)
{
    oper->next = NULL;
    *self->link = oper;
    self->link = &oper->next;
}

/* The coordinator has found the side small enough, so its index is on top of the task's budget. */
static int index_side(struct worker *worker, struct oper *join, struct error *err)
{
    struct engine *engine = &worker->engine;
    size_t room = engine->held_limit - engine->held_bytes;
    SCOPED_BUFFER run = {0};
    engine->held_limit = SIZE_MAX;
    for (struct text records; (records = field_take(&worker->order)).size;) {
        buffer_append_text(&run, records);
        if (sorter_load(&((struct shuffle *)join)->sorter, &run, err) < 0)
            return error_status(err);
    }
    if (join_turn(join, err) < 0)
        return error_status(err);
    engine->held_limit = engine->held_bytes + room;
    return join->ops->drain ? error_set(err, EIO, "a join's other side is too large to index") : 0;
}

static int ignore_rows(struct oper *self, struct frame *frame)
{
    return 0;
}

static int add_last_operator(struct query_task *self, struct error *err)
{
    const struct route *route = &self->route;
    const struct plan *plan = &self->relation->plan;
    struct context *context = &self->restored_plan.context;
    if (route->to == TO_NAMES) {
        static const struct oper_ops ops = {.push = ignore_rows};
        self->ignorer.ops = &ops;
        append(self, &self->ignorer);
        return 0;
    }
    if (route->to == TO_ROWS) {
        self->sink =
            (struct sink){.type = &rows_sink, .width = plan->columns.count, .names = plan->names};
        writer_init(&self->writer, context, &self->sink, &plan->columns);
        append(self, &self->writer.base);
        return 0;
    }
    if (route->to == TO_LINES) {
        line_encoder_init(&self->line_encoder, context, self->relation);
        append(self, &self->line_encoder.base);
        return 0;
    }
    struct oper *oper = route->to == TO_JOIN ? make_operator(self, relation_at(self, route->parent),
                                                             route->parent_stage, err)
                                             : make_operator(self, self->relation, route->end, err);
    if (!oper)
        return error_status(err);
    self->taker = (struct shuffle *)oper;
    if (route->to == TO_STAGE && self->taker->stage->kind == STAGE_JOIN)
        join_turn_to_sorting(oper);
    append(self, oper);
    return 0;
}

static int add_operators(struct query_task *self, struct error *err)
{
    self->link = &self->first;
    for (uint32_t number = self->route.first; number < self->route.end; number++) {
        struct oper *oper = make_operator(self, self->relation, number, err);
        if (!oper || (plan_stage(&self->relation->plan, number)->kind == STAGE_JOIN &&
                      index_side(self->worker, oper, err) < 0))
            return error_status(err);
        append(self, oper);
    }
    return add_last_operator(self, err);
}

static int open_files(struct query_task *self, struct error *err)
{
    const struct table *table = &self->relation->table;
    scanner_init(&self->scanner, &self->restored_plan.context, table,
                 route_plan(&self->route, self->relation));
    self->source = self->scanner.base;
    struct table_file *file = table->files + self->share.first_part;
    for (uint32_t i = 0; i < MAX(self->share.part_count, 1); i++, file++)
        if (scanner_reads(&self->scanner, file) && file_reach(file->input, err) < 0)
            return error_status(err);
    return 0;
}

static int open_records(struct query_task *self, struct error *err)
{
    struct oper *oper = make_operator(self, self->relation, self->route.first - 1, err);
    if (!oper)
        return error_status(err);
    struct row_source *source = NULL;
    bool is_by_position = self->route.from == FROM_POSITIONS;
    self->source_owner = (struct shuffle *)oper;
    if (is_by_position)
        self->source_owner->sorter.fold = NULL;
    if (self->source_owner->stage->kind == STAGE_JOIN)
        join_turn_to_sorting(oper);
    if (worker_receive_records(&self->source_owner->sorter, err) < 0 ||
        (is_by_position ? shuffle_drain_rows : oper->ops->drain)(oper, &source, err) < 0)
        return error_status(err);
    self->source = *source;
    return 0;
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
    for (uint32_t place = 0; place < self->heads; place++)
        task->quotas[place].allowed = self->share.allowed[place];
    if (!self->source_owner)
        return scanner_run(&self->scanner.base, task);
    struct sorted_source *sorted = &self->source_owner->source;
    SCOPED_MERGE merge;
    merge_open(&merge, task, sorted->runs, sorted->run_count, (struct key_range){0});
    return sorted->read(sorted, &merge);
}

/* Takes the outcome away, since only the coordinator can tell whether it stands. */
static bool take_outcome(struct row_source *source, struct task *task)
{
    struct query_task *self = (struct query_task *)source;
    struct worker *worker = self->worker;
    if (self->route.to == TO_LINES)
        task_seal(task, 0);
    if (self->route.to == TO_NAMES)
        buffer_append_text(&worker->index, buffer_text(&task->bytes));
    worker->error = task->error;
    worker->fault = task->fault;
    worker->report = (struct report){.fault_origin = task->fault_origin,
                                     .started_at = task->split.started_at,
                                     .stopped_at = task->split.stopped_at,
                                     .rows_read = task->rows_read,
                                     .provisional = task->provisional};
    for (uint32_t place = 0; place < self->heads; place++)
        worker->report.used[place] = task->quotas[place].used;
    self->blocks = task->blocks;
    task->blocks = (struct block_list){0};
    task->error.code = task->fault.code = 0;
    return true;
}

static void index_lines(struct buffer *index, struct text runs)
{
    for (uint32_t label; runs.size;) {
        struct text lines = run_take(&runs, &label);
        const char *newline = memrchr(lines.data, '\n', lines.size - 1);
        struct passage passage = {
            label, lines.size,
            (size_t)(lines.data + lines.size - (newline ? newline + 1 : lines.data))};
        const struct passage *last =
            index->size ? (struct passage *)(void *)(index->data + index->size) - 1 : NULL;
        if (last && last->label == label) {
            passage.bytes += last->bytes;
            index->size -= sizeof passage;
        }
        buffer_append(index, &passage, sizeof passage);
    }
}

static int send_output(struct query_task *self, struct error *err)
{
    struct context *context = &self->restored_plan.context;
    if (self->taker)
        return sorter_add(&self->taker->sorter, &self->blocks, err) < 0
                   ? error_status(err)
                   : worker_send_records(self->worker, &self->taker->sorter, err);
    SCOPED_BUFFER room = {0};
    struct text bytes;
    for (const struct spill_block *block = self->blocks.first; block; block = block->next) {
        if (spill_block_view(context, block, &room, &bytes, err) < 0 ||
            worker_send(self->worker, bytes, err) < 0)
            return error_status(err);
        if (self->route.to == TO_LINES)
            index_lines(&self->worker->index, bytes);
    }
    return 0;
}

static int perform(struct query_task *self, struct error *err)
{
    struct worker *worker = self->worker;
    if (restored_plan_open(&self->restored_plan, &worker->engine, &worker->progress,
                           field_take(&worker->order).data, err) < 0 ||
        (self->route.to == TO_NAMES ? restored_plan_open_tables
                                    : restored_plan_bind)(&self->restored_plan, err) < 0)
        return error_status(err);
    self->relation = relation_at(self, self->route.relation);
    if ((self->route.from == FROM_FILES ? open_files : open_records)(self, err) < 0)
        return error_status(err);
    if (self->route.from == FROM_KEYS)
        return worker_send_records(worker, &self->source_owner->sorter, err);
    self->source.next = next;
    self->source.run = run;
    self->source.confirm = take_outcome;
    self->source.commit = NULL;
    if (add_operators(self, err) < 0 ||
        pipeline_run(&(struct pipeline){.context = &self->restored_plan.context,
                                        .source = &self->source,
                                        .first = self->first,
                                        .plan = route_plan(&self->route, self->relation),
                                        .skips_bad = self->route.skips_bad},
                     err) < 0)
        return error_status(err);
    if (worker->error.code)
        return error_copy(err, &worker->error);
    return worker->fault.code ? 0 : send_output(self, err);
}

int task_query(struct worker *worker, struct error *err)
{
    struct query_task self = {.worker = worker};
    struct error failure = {0};
    field_take_struct(&worker->order, &self.route, sizeof self.route);
    memcpy(&self.share, worker->share.data, sizeof self.share);
    worker->is_repeatable = true;
    worker->report.started_at = OFFSET_UNKNOWN;
    perform(&self, &failure);
    block_list_free(&self.restored_plan.context, &self.blocks);
    for (uint32_t i = 0; i < self.oper_count; i++)
        self.opers[i]->ops->release(self.opers[i]);
    scanner_free(&self.scanner);
    restored_plan_free(&self.restored_plan);
    /* What is wrong with the data is reported. Anything else may go better on another try. */
    worker->error = failure;
    return !failure.code || failure.code == EINVAL || failure.code == INPUT_CHANGED
               ? 0
               : error_copy(err, &failure);
}
