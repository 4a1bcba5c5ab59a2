/* One task's reading of its files. */
#include "engine/exec/scan/scan.h"

#include "engine/exec/core/frame.h"
#include "engine/exec/scan/markers.h"
#include "engine/exec/scan/pushdown.h"
#include "engine/exec/scan/yearless.h"
#include "engine/values/zone.h"

enum { MOST_FIELD_DEPTH = 16 };
/* A scan reads on to the end of its last record, and of the block that has that. */
enum { READ_PAST_SPLIT_BYTES = 320 << 10 };

/* Where a slot's values come from in one file. */
struct slot_source {
    uint32_t column; /* NO_SLOT for a constant */
    struct value constant;
};

/* One task's reading of one file. As a batch, it shows the format's batch under the table's slots.
 */
struct file_scan {
    struct batch batch;
    struct scan scan;
    struct batch *inner;
    const struct table *table;
    const struct table_file *file;
    struct slot_source *sources;
    struct frame frame;
    size_t seen_at; /* in a survey of markers: where in task->bytes its findings are */
    bool has_rejected;
};

static struct file_scan *of_scan(struct scan *scan)
{
    return CONTAINER_OF(scan, struct file_scan, scan);
}

/* Gives a time the year or the zone that it lacks. Text with a year is left to expressions. */
static struct value complete_time(const struct file_scan *self, struct value value,
                                  struct arena *arena)
{
    const struct read_options *options = self->scan.options;
    struct value time = value;
    bool has_zone = self->file->input->format->typed_times != TIMES_ARE_LOCAL;
    if (options->year && value_is_text(value) &&
        !time_read_yearless(value_bytes(value), options->year, self->table->columns.first_month,
                            &time, &has_zone))
        return value;
    return time.type == VALUE_TIME && !has_zone ? zone_read_local(options->zone, time, arena)
                                                : time;
}

static const struct vector *complete_times(const struct file_scan *self,
                                           const struct vector *vector, uint32_t count,
                                           struct arena *arena)
{
    struct value *cells = arena_alloc(arena, count * sizeof *cells);
    bool has_changed = false;
    for (uint32_t row = 0; cells && row < count; row++) {
        struct value given = vector_cell(vector, row);
        cells[row] = complete_time(self, given, arena);
        has_changed |= cells[row].tag != given.tag || cells[row].units != given.units;
    }
    return has_changed ? vector_of_cells(cells, count, arena) : vector;
}

static bool completes_times(const struct file_scan *self)
{
    return self->scan.options->year ||
           (self->scan.options->zone && self->file->input->format->typed_times == TIMES_ARE_LOCAL);
}

static const struct vector *load_vector(struct batch *batch, uint32_t slot, struct selection rows,
                                        struct arena *arena)
{
    const struct file_scan *self = (struct file_scan *)batch;
    struct slot_source source = self->sources[slot];
    if (source.column == NO_SLOT)
        return vector_constant(source.constant, rows.count, arena);
    const struct vector *vector = batch_load_vector(self->inner, source.column, rows, arena);
    return completes_times(self) ? complete_times(self, vector, rows.count, arena) : vector;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct file_scan *self = (struct file_scan *)batch;
    return (struct origin){self->file->number, self->inner->ops->origin(self->inner, row).offset};
}

static bool write_delimited(struct batch *batch, struct selection rows, char separator,
                            struct buffer *out)
{
    struct batch *inner = ((struct file_scan *)batch)->inner;
    return inner->ops->write_delimited && inner->ops->write_delimited(inner, rows, separator, out);
}

static const struct vector *load_member(struct batch *batch, const struct expr *member,
                                        struct selection rows, struct arena *arena)
{
    const struct file_scan *self = (struct file_scan *)batch;
    struct batch *inner = self->inner;
    if (!inner->ops->load_field)
        return inner->ops->load_member ? inner->ops->load_member(inner, member, rows, arena) : NULL;
    struct text names[MOST_FIELD_DEPTH];
    uint32_t depth = 0;
    for (; member->op == OP_MEMBER && value_is_text(member->value) && depth < MOST_FIELD_DEPTH;
         member = member->args.items[0])
        names[MOST_FIELD_DEPTH - ++depth] = value_bytes(member->value);
    uint32_t slot = member->op == OP_SLOT ? self->frame.columns[member->slot] : NO_COLUMN;
    if (slot == NO_COLUMN || self->sources[slot].column == NO_SLOT)
        return NULL;
    return inner->ops->load_field(inner, self->sources[slot].column,
                                  names + MOST_FIELD_DEPTH - depth, depth, rows, arena);
}

static int emit(struct scan *scan, struct batch *batch)
{
    struct file_scan *self = of_scan(scan);
    struct task *task = self->frame.task;
    self->inner = batch;
    self->batch.count = batch->count;
    task->rows_read += batch->count;
    return frame_push(&self->frame, task->pipeline->first);
}

static int reject(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    struct file_scan *self = of_scan(scan);
    struct task *task = self->frame.task;
    struct origin origin = {self->file->number, offset};
    self->has_rejected = true;
    unsigned dialect = scan->file_schema->is_mostly_bad ? FAILURE_IS_USUAL : 0;
    if (!unfinished)
        return task_fault(task, origin, value_of_bytes(VALUE_FAILED, text_of(reason), dialect))
                   ? STOP
                   : task_check(task);
    task->provisional = true;
    task->unfinished = origin;
    task_reject(task, origin, text_of(reason));
    return 0;
}

static int refuse(struct scan *scan, uint64_t offset, const char *reason)
{
    struct file_scan *self = of_scan(scan);
    error_record(&self->frame.task->fault, EINVAL, "%s", reason);
    self->frame.task->fault_origin = (struct origin){self->file->number, offset};
    return STOP;
}

static int discover(struct scan *scan, struct text name)
{
    struct task *task = of_scan(scan)->frame.task;
    buffer_append_varint(&task->bytes, name.size + 1);
    buffer_append_text(&task->bytes, name);
    return task_check(task);
}

static int survey_markers(struct scan *scan, struct batch *batch)
{
    struct file_scan *self = of_scan(scan);
    struct task *task = self->frame.task;
    markers_survey(scan->file_schema, batch, task->bytes.data + self->seen_at, &task->scratch);
    return task_check(task);
}

static bool begin_survey(const struct table *table, struct file_scan *self)
{
    struct buffer *out = &self->frame.task->bytes;
    buffer_append_varint(out, 0);
    buffer_append_varint(out, (uint64_t)(self->file - table->files) - self->frame.task->first_part);
    if (self->file->survey == SURVEY_NAMES) {
        self->scan.discover = discover;
        return !out->failed;
    }
    self->scan.emit = survey_markers;
    buffer_append_varint(out, self->scan.file_schema->dialects.size + 1);
    self->seen_at = out->size;
    buffer_fill(out, 0, self->scan.file_schema->dialects.size);
    return !out->failed;
}

static int found_late(struct scan *scan)
{
    return error_set(
        scan->err, RETRY_WITH_NAMES,
        "%s has a late key whose name the query uses for a member; write ${a.b} for such "
        "a key, or a[\"b\"] for the member",
        of_scan(scan)->file->input->path);
}

static bool map_slots(const struct scanner *scanner, struct file_scan *self, struct arena *arena)
{
    const struct table *table = scanner->table;
    const struct column_map *column_map = self->file->column_map;
    const char *path = self->file->input->path;
    uint32_t width = column_map->width;
    self->sources = arena_alloc(arena, names_count(&table->columns.names) * sizeof *self->sources);
    bool *wanted = ARENA_NEW(arena, bool, width);
    self->scan.wanted = wanted;
    if (!self->sources || !wanted)
        return false;
    for (uint32_t slot = 0; slot < names_count(&table->columns.names); slot++)
        self->sources[slot] = (struct slot_source){.column = NO_SLOT};
    if (table->path_slot != NO_SLOT)
        self->sources[table->path_slot].constant = path_value(path, arena);
    for (struct path_column partition; partition_take(&path, arena, &partition);) {
        uint32_t id = key_table_find(&table->partition_keys, partition.key);
        self->sources[BUFFER_ITEMS(&table->partition_slots, uint32_t)[id]].constant =
            partition_value(&partition, &table->query->read);
    }
    bool is_as_stored = !completes_times(self);
    if ((self->file->input->access == ACCESS_LIVE || self->file->input->format->is_columnar) &&
        is_as_stored)
        self->scan.conditions = pushdown_conditions(self->frame.task->pipeline, column_map, arena);
    if (column_map->open_ended) {
        self->scan.watched = BUFFER_ITEMS(&table->watched, struct text);
        self->scan.watched_count = (uint32_t)BUFFER_COUNT(&table->watched, struct text);
        self->scan.found_late = found_late;
    }
    self->frame.verbatim_width = is_as_stored ? width : 0;
    for (uint32_t column = 0; column < width; column++) {
        self->sources[column_map->slots[column]].column = column;
        wanted[column] = scan_uses(scanner->scan, column_map->slots[column]);
        if (column_map->slots[column] != column)
            self->frame.verbatim_width = 0;
    }
    return !arena->failed;
}

static void count_work(const struct scan *scan, struct stats *stats)
{
    const struct split *split = scan->split;
    stats->irregular_records += scan->irregular_records;
    stats->bytes_recalled += scan->recalled_bytes;
    if (split->started_at != OFFSET_UNKNOWN &&
        split->stopped_at > split->started_at + scan->recalled_bytes)
        stats->bytes_parsed += split->stopped_at - split->started_at - scan->recalled_bytes;
}

static int scan_file(const struct scanner *scanner, const struct table_file *file,
                     struct split *split, struct task *task)
{
    static const struct batch_ops ops = {.load_vector = load_vector,
                                         .origin = origin,
                                         .write_delimited = write_delimited,
                                         .load_member = load_member};
    struct engine *engine = scanner->context->engine;
    bool is_cached = scanner_cached_length(scanner, file);
    bool has_input = !is_cached || !file_is_sequential(file);
    SCOPED_INPUT *own = NULL;
    SCOPED_SCHEMA_VIEW view = {0};
    if (table_file_view(file, &view, &task->error) < 0 ||
        (has_input && !task->input && input_open(file->input, false, &own, &task->error) < 0))
        return error_status(&task->error);
    if (own && !file->input->format->is_columnar)
        input_expect(own, split->begin - MIN(split->begin, KIB),
                     MIN(split->end, INT64_MAX) + READ_PAST_SPLIT_BYTES);
    struct range_hasher *range_hasher =
        own && scanner->keeps_range_hashes ? range_hasher_new() : NULL;
    if (own)
        input_hash_reads(own, range_hasher);
    SCOPED_ARENA arena = {0};
    struct file_scan self = {
        .batch.ops = &ops,
        .scan = {.input = own ? own : task->input,
                 .file_schema = &view.file_schema,
                 .options = &scanner->table->query->read,
                 .split = split,
                 .block_bytes = engine->block_bytes,
                 .err = &task->error,
                 .emit = emit,
                 .reject = reject,
                 .refuse = refuse},
        .table = scanner->table,
        .file = file,
        .frame = frame_of(task, &self.batch, scanner->scan ? scanner->scan->columns : NULL)};
    self.frame.arena = task_borrow_arena(task);
    split->started_at = split->stopped_at = split->begin;
    split->outlasts_growth = false;
    bool is_ready =
        scanner->scan ? map_slots(scanner, &self, &arena) : begin_survey(scanner->table, &self);
    int status =
        !is_ready   ? error_no_memory(&task->error)
        : is_cached ? scanner->cache->scan(scanner->cache, (uint32_t)(file - scanner->table->files),
                                           &self.scan, range_hasher)
                    : file->input->format->scan(&self.scan);
    task_return_arena(task, &self.frame.arena);
    if (own && scanner->keeps_range_hashes)
        range_hasher_end(range_hasher, &task->range_hashes);
    /* A bad record may be the start of a good one. */
    split->outlasts_growth &= !self.has_rejected;
    count_work(&self.scan, &engine->stats);
    /* With no bytes read, nothing tells what a partial result was made of. */
    task->not_reusable |= !has_input;
    return has_input ? input_conclude(self.scan.input, status, &task->error) : status;
}

int scanner_run(struct row_source *source, struct task *task)
{
    const struct scanner *scanner = (struct scanner *)source;
    const struct table_file *file = scanner->table->files + task->first_part;
    if (!task->part_count)
        return scan_file(scanner, file, &task->split, task);
    int status = 0;
    for (uint32_t i = 0; i < task->part_count && status == 0; i++, file++) {
        struct split whole = {.begin = file->data_offset, .end = UINT64_MAX, .exact = true};
        if (scanner_reads(scanner, file))
            status = scan_file(scanner, file, &whole, task);
    }
    return status;
}
