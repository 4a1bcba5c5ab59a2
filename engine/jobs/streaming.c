#include "engine/jobs/streaming.h"

#include "engine/exec/frame.h"
#include "engine/exec/sorter.h"
#include "engine/jobs/rows_file.h"

/* Lines travel from the workers in runs: a label and a size, of four bytes each, and the lines. */
enum { RUN_HEADER_BYTES = 8 };

struct streaming {
    struct restartable restarter;
    struct work *work;
    struct restartable *rows;
    struct context context; /* of the shuffle, which outlasts the query's */
    struct sorter sorter;
    struct rows_writer writer;
    struct crew mappers, reducers;

    /* The operator that ends the query. */
    struct oper liner;
    const struct relation *relation;
    struct context *query_context;
    bool is_text, is_by_file;
    uint32_t fed_file;

    struct sorted_feed sorted;
};

#define STREAMING_OF(pointer, member) CONTAINER_OF(pointer, struct streaming, member)

static size_t run_begin(struct buffer *out)
{
    buffer_fill(out, 0, RUN_HEADER_BYTES);
    return out->size;
}

static int run_end(struct task *task, size_t begin, uint32_t label)
{
    struct buffer *out = &task->bytes;
    out->failed |= out->size - begin > UINT32_MAX;
    if (!out->failed)
        store_u32(store_u32(out->data + begin - RUN_HEADER_BYTES, label),
                  (uint32_t)(out->size - begin));
    return task_seal(task, task_piece_bytes(task));
}

typedef int run_taker(struct streaming *self, uint32_t label, struct text lines, struct error *err);

static int take_runs(struct streaming *self, struct task *task, run_taker *take, struct error *err)
{
    SCOPED_BUFFER room = {0};
    for (const struct piece *piece = task->pieces.first;; piece = piece->next) {
        struct text runs = buffer_text(&task->bytes);
        if (piece && piece_view(task_context(task), piece, &room, &runs, err) < 0)
            return error_status(err);
        for (size_t at = 0; at < runs.size;) {
            struct text lines = {runs.data + at + RUN_HEADER_BYTES, load_u32(runs.data + at + 4)};
            if (take(self, load_u32(runs.data + at), lines, err) < 0)
                return error_status(err);
            at += RUN_HEADER_BYTES + lines.size;
        }
        if (!piece)
            return 0;
    }
}

static void append_field(struct buffer *out, struct value value, bool is_text, char ending)
{
    struct value_room room;
    struct text text = value_text(value, &room);
    char *to = buffer_reserve(out, 2 * text.size + 1);
    if (!to)
        return;
    if (is_text && !memchr(text.data, '\n', text.size)) {
        to = mempcpy(to, text.data, text.size);
    } else {
        for (size_t at = 0; at < text.size; at++) {
            char byte = text.data[at];
            if (UNLIKELY(byte == '\t' || byte == '\n' || byte == '\\')) {
                *to++ = '\\';
                byte = (char)(byte == '\t' ? 't' : byte == '\n' ? 'n' : byte);
            }
            *to++ = byte;
        }
    }
    *to++ = ending;
    buffer_commit(out, to);
}

static int make_lines(struct oper *oper, struct frame *frame, const struct cells *cells,
                      const uint16_t *rows)
{
    const struct streaming *self = STREAMING_OF(oper, liner);
    struct buffer *out = &frame->task->bytes;
    for (uint32_t row = 0; row < cells->rows;) {
        uint32_t file = self->is_by_file ? frame_origin(frame, rows[row]).file : 0;
        size_t begin = run_begin(out);
        /* Rows are in input order, so the last tells whether the batch spans files. */
        bool is_mixed = self->is_by_file && frame_origin(frame, rows[cells->rows - 1]).file != file;
        do {
            for (uint32_t column = 0; column < cells->columns; column++)
                append_field(out, cells_column(cells, column)[row], self->is_text,
                             column + 1 < cells->columns ? '\t' : '\n');
        } while (++row < cells->rows && (!is_mixed || frame_origin(frame, rows[row]).file == file));
        if (run_end(frame->task, begin, file) < 0)
            return error_status(&frame->task->error);
    }
    return 0;
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct expr_list *columns = &STREAMING_OF(oper, liner)->relation->plan.columns;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){columns, columns->count, make_lines, oper});
}

/* Small at first to share out a small input, and never depending on the machine or its load. */
static uint64_t map_task_bytes(uint32_t number)
{
    return (uint64_t)4 * MIB << MIN(number / 16, 4);
}

static const char *input_file_name(const struct streaming *self, uint32_t file)
{
    const struct listing *listing = &self->relation->listing;
    if (file)
        return BUFFER_ITEMS(&self->query_context->files, struct table_file *)[file - 1]
            ->input->path;
    return listing_count(listing) == 1 ? listing_file(listing, 0)->path
                                       : self->relation->query->source;
}

static int feed_mappers(struct streaming *self, uint32_t file, struct text lines, struct error *err)
{
    struct crew *crew = &self->mappers;
    if (file != self->fed_file && crew_start_task(crew, err) < 0)
        return error_status(err);
    self->fed_file = file;
    while (lines.size) {
        if (!crew->filling && crew_open_task(crew, input_file_name(self, file), err) < 0)
            return error_status(err);
        uint64_t room = map_task_bytes(crew->count - 1) - crew_fed_bytes(crew);
        const char *end = lines.data + lines.size;
        const char *cut =
            lines.size < room ? end : (char *)rawmemchr(lines.data + room - 1, '\n') + 1;
        if (crew_feed(crew, text_between(lines.data, cut), err) < 0 ||
            (lines.size >= room && crew_start_task(crew, err) < 0))
            return error_status(err);
        lines = text_between(cut, end);
    }
    return 0;
}

static int commit_lines(struct oper *oper, struct task *task, struct error *err)
{
    return take_runs(STREAMING_OF(oper, liner), task, feed_mappers, err);
}

static bool is_text_source(const struct relation *relation)
{
    const struct plan *plan = &relation->plan;
    bool is_text = plan->columns.count == 1 && !strcmp(plan->names[0], "line");
    for (uint32_t i = 0; is_text && i < listing_count(&relation->listing); i++) {
        const struct format *format = listing_file(&relation->listing, i)->format;
        is_text = format == &rows_format || !strcmp(format->name, "text");
    }
    return is_text;
}

/* Takes the place of the request's leaf. */
static int map_rows(struct context *context, struct request *request, struct output *output,
                    struct error *err)
{
    static const struct oper_ops ops = {.push = push, .commit = commit_lines};
    static const char *const columns[] = {"key", "value"};
    struct streaming *self = STREAMING_OF(output, restarter.output);
    struct plan *plan = &request->relation.plan;
    self->liner = (struct oper){&ops, NULL};
    self->relation = &request->relation;
    self->query_context = context;
    self->is_text = is_text_source(self->relation);
    self->is_by_file = true;
    for (const struct step *step = self->relation->query->steps; step; step = step->next)
        self->is_by_file &=
            step->kind != STEP_SORT && step->kind != STEP_BY && step->kind != STEP_AGG;
    if (rows_writer_begin(&self->writer, &self->rows->output, columns, COUNT_OF(columns), err) <
            0 ||
        plan_trim(plan, &plan->columns, err) < 0 ||
        relation_run(context, &request->relation, &self->liner, err) < 0)
        return error_status(err);
    return crew_finish(&self->mappers, err);
}

static bool restart(struct restartable *restarter)
{
    struct streaming *self = STREAMING_OF(restarter, restarter);
    crew_dismiss(&self->mappers);
    sorter_free(&self->sorter);
    work_count(self->work, self->mappers.counters, -1);
    json_object_clear(self->mappers.counters);
    return self->rows->restart(self->rows);
}

static int write_blocks(struct streaming *self, const struct piece_list *pieces, struct error *err)
{
    SCOPED_BUFFER room = {0};
    struct text blocks;
    for (const struct piece *piece = pieces->first; piece; piece = piece->next)
        if (piece_view(&self->context, piece, &room, &blocks, err) < 0 ||
            rows_writer_append(&self->writer, blocks, err) < 0)
            return error_status(err);
    return 0;
}

static int commit_map(struct crew *crew, struct piece_list *pieces, struct error *err)
{
    struct streaming *self = STREAMING_OF(crew, mappers);
    return self->work->stage->reducers ? sorter_add(&self->sorter, pieces, err)
                                       : write_blocks(self, pieces, err);
}

static int commit_reduce(struct crew *crew, struct piece_list *pieces, struct error *err)
{
    crew->work->progress->bytes_done++;
    return write_blocks(STREAMING_OF(crew, reducers), pieces, err);
}

static int read_sorted(struct sorted_feed *feed, struct merge *merge)
{
    struct task *task = merge->task;
    while (merge->record) {
        uint32_t partition = pair_partition(merge->record);
        size_t begin = run_begin(&task->bytes);
        do {
            pair_append_line(merge->record, &task->bytes);
            merge_next(merge);
        } while (merge->record && pair_partition(merge->record) == partition &&
                 task->bytes.size < task_piece_bytes(task));
        if (run_end(task, begin, partition) < 0 || task_check(task) < 0)
            return error_status(&task->error);
    }
    return 0;
}

/* As in Hadoop, a reducer runs even if no key falls to it. */
static int reach_partition(struct crew *crew, uint32_t partition, struct error *err)
{
    while (crew->count <= partition)
        if (crew_start_task(crew, err) < 0 || crew_open_task(crew, NULL, err) < 0)
            return error_status(err);
    return 0;
}

static int feed_reducers(struct streaming *self, uint32_t partition, struct text lines,
                         struct error *err)
{
    return reach_partition(&self->reducers, partition, err) < 0
               ? error_status(err)
               : crew_feed(&self->reducers, lines, err);
}

static int commit_sorted(struct feed *feed, struct task *task, struct error *err)
{
    return take_runs(STREAMING_OF(feed, sorted.base), task, feed_reducers, err);
}

static int reduce(struct streaming *self, struct error *err)
{
    struct work *work = self->work;
    work_note(work, "reducing");
    work->progress->bytes_done = 0;
    work->progress->bytes_total = work->stage->reducers;
    self->sorted = (struct sorted_feed){.base.commit = commit_sorted, .read = read_sorted};
    if (sorter_drain(&self->sorter, false, &self->sorted, err) < 0 ||
        phase_run(&(struct phase){.context = &self->context, .feed = &self->sorted.base}, err) <
            0 ||
        reach_partition(&self->reducers, work->stage->reducers - 1, err) < 0)
        return error_status(err);
    sorter_free(&self->sorter);
    return crew_finish(&self->reducers, err);
}

static int map_and_reduce(struct streaming *self, struct error *err)
{
    struct work *work = self->work;
    SCOPED_REQUEST request = {.write = map_rows};
    work_note(work, "mapping");
    if (work_open(work, &request, work->stage->values[KEY_QUERY], (struct leaf){.sink = &rows_sink},
                  err) < 0 ||
        request_run(&request, work->progress, &self->restarter, err) < 0 ||
        (work->stage->reducers && reduce(self, err) < 0))
        return error_status(err);
    work->is_unsteady |= !request.reusable;
    return rows_writer_finish(&self->writer, err);
}

int streaming_run(struct work *work, struct restartable *rows, struct error *err)
{
    json_auto_t *counters = json_object();
    struct streaming self = {
        .restarter.restart = restart,
        .work = work,
        .rows = rows,
        .sorter.context = &self.context,
        .mappers = {work, &self.context, true, commit_map, .counters = counters},
        .reducers = {work, &self.context, false, commit_reduce, .counters = counters}};
    context_init(&self.context, work->engine, work->progress);
    int status = counters ? map_and_reduce(&self, err) : error_no_memory(err);
    crew_dismiss(&self.mappers);
    crew_dismiss(&self.reducers);
    sorted_feed_free(&self.sorted);
    sorter_free(&self.sorter);
    rows_writer_free(&self.writer);
    context_free(&self.context);
    return status;
}
