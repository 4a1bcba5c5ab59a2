#include "engine/cache/columns/build.h"

#include "engine/cache/columns/segment_scan.h"

/* A segment's largest column is given up once they all take so many times its cell. */
enum { MOST_GROWTH = 8, LEAST_GIVEN_UP_BYTES = 1 << 20, MOST_ENTRIES_BUILT = 50000 };
enum { IS_IRREGULAR = 1 };

struct built_column {
    uint32_t column; /* as in segment_column_key() */
    const struct expr *member;
    bool is_due; /* in the segment at hand */
    struct column_encoder encoder;
};

struct builder {
    struct scan scan;
    struct context *context;
    const struct scan_reads *reads;
    struct table_file *file;
    struct built_column *columns, *columns_end; /* the first is the offsets */
    uint32_t *file_columns;                     /* as in struct frame */
    struct file_segments made;
    struct segment segment;
    uint64_t cell; /* of a sequential file, that the segment's records start in */
    int64_t room;  /* of the cache's bytes, that the scan may still take */
    struct arena arena, scratch;
};

static int reject(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    return IS_IRREGULAR;
}

static int refuse(struct scan *scan, uint64_t offset, const char *reason)
{
    return IS_IRREGULAR;
}

static int found_late(struct scan *scan)
{
    return IS_IRREGULAR;
}

static const struct vector *load_offsets(struct batch *batch, struct selection rows,
                                         struct arena *arena)
{
    struct vector *offsets = vector_new(VALUE_DECIMAL, rows.count, arena);
    for (uint32_t i = 0; offsets && i < rows.count; i++)
        offsets->units[i] = (int64_t)batch->ops->origin(batch, rows.rows[i]).offset;
    return offsets ? offsets : &VECTOR_MISSING;
}

/* A member whose evaluation fails, or has anything to note, is left to each query. */
static void add_member(struct builder *self, struct batch *batch, struct selection rows,
                       struct built_column *column)
{
    struct error failure = {0};
    struct evaluator evaluator = {.plan = self->reads->plan, .err = &failure};
    struct frame frame = {.evaluator = &evaluator,
                          .batch = batch,
                          .columns = self->file_columns,
                          .count = rows.count,
                          .arena = self->scratch};
    memcpy(frame.rows, rows.rows, rows.count * sizeof *frame.rows);
    column_encoder_add(&column->encoder,
                       eval(&(struct eval){&frame, &frame.arena}, column->member, rows),
                       rows.count);
    column->encoder.has_failed |= failure.code || evaluator.census.size;
    self->scratch = frame.arena;
    buffer_free(&evaluator.census);
}

static size_t bytes_of(const struct built_column *column)
{
    return column->encoder.bytes.size + column->encoder.texts.used_bytes;
}

static void add_rows(struct builder *self, struct batch *batch, struct selection rows)
{
    struct built_column *largest = self->columns;
    struct arena *scratch = &self->scratch;
    size_t bytes = 0;
    for (struct built_column *each = self->columns; each < self->columns_end; each++) {
        if (!each->is_due || each->encoder.has_failed)
            continue;
        if (each->member)
            add_member(self, batch, rows, each);
        else
            column_encoder_add(&each->encoder,
                               each->column == NO_COLUMN
                                   ? load_offsets(batch, rows, scratch)
                                   : batch_load_vector(batch, each->column, rows, scratch),
                               rows.count);
        arena_reset(scratch);
        bytes += bytes_of(each);
        largest = bytes_of(each) > bytes_of(largest) ? each : largest;
    }
    self->segment.rows += rows.count;
    if (bytes <= MAX(MOST_GROWTH * cell_bytes(self->context->engine), LEAST_GIVEN_UP_BYTES))
        return;
    column_encoder_free(&largest->encoder);
    largest->encoder.has_failed = true;
}

static void take_room(struct builder *self, uint64_t bytes)
{
    uint64_t least = disk_cache_limit(self->context->engine->disk_cache) / 2 / MOST_ENTRIES_BUILT;
    self->room -= (int64_t)MAX(bytes, least);
}

static void refuse_column(const struct builder *self, const struct segment *segment,
                          const struct built_column *column)
{
    disk_cache_write(
        self->context->engine->disk_cache,
        segment_refusal_key(segment_column_key(segment, column->column, column->member)),
        text_of(""));
}

/* Writes the columns of the segment at hand, and adds it to the file's. */
static int end_segment(struct builder *self)
{
    struct engine *engine = self->context->engine;
    struct segment *segment = &self->segment;
    if (self->scratch.failed)
        return error_no_memory(self->scan.err);
    if (input_verify(self->scan.input, self->scan.err) < 0)
        return error_status(self->scan.err);
    for (struct built_column *each = self->columns; each < self->columns_end; each++) {
        struct cache_key key = segment_column_key(segment, each->column, each->member);
        bool is_kept = each->is_due && segment->rows && !segment->is_irregular;
        struct text bytes = is_kept ? column_encoder_finish(&each->encoder) : (struct text){0};
        if (bytes.size) {
            disk_cache_write(engine->disk_cache, key, bytes);
            residents_return(engine->residents,
                             residents_borrow(engine->residents, key, &(struct text){0}));
        } else if (is_kept) {
            refuse_column(self, segment, each);
        }
        uint64_t disk_bytes = disk_cache_touch(engine->disk_cache, key);
        engine->stats.column_bytes_built += bytes.size ? disk_bytes : 0;
        take_room(self, disk_bytes);
        column_encoder_restart(&each->encoder);
    }
    buffer_append(&self->made.segments, segment, sizeof *segment);
    return buffer_check(&self->made.segments, self->scan.err);
}

static void begin_sequential_segment(struct builder *self)
{
    const struct input_file *input = self->file->input;
    struct cache_key key = cache_key_extend(self->made.reading, text_of(input->path));
    cache_key_add(&key, &input->identity, sizeof input->identity);
    key.words[0] += segment_count(&self->made);
    self->segment = (struct segment){.key = key};
}

static int go_on(struct scan *scan, struct batch *batch)
{
    return cancel_is_requested() ? error_cancelled(scan->err) : 0;
}

static uint64_t cell_of(const struct builder *self, struct batch *batch, uint32_t row)
{
    return batch->ops->origin(batch, (uint16_t)row).offset / cell_bytes(self->context->engine);
}

/* A sequential file is cut by its records' offsets, as batches depend on the columns that are read.
 */
static int emit(struct scan *scan, struct batch *batch)
{
    struct builder *self = (struct builder *)scan;
    bool is_cut = file_is_sequential(self->file);
    for (uint32_t first = 0, end; first < batch->count; first = end) {
        if (is_cut && self->segment.rows && cell_of(self, batch, first) != self->cell) {
            if (end_segment(self) < 0)
                return error_status(scan->err);
            begin_sequential_segment(self);
        }
        self->cell = cell_of(self, batch, first);
        for (end = batch->count; is_cut && cell_of(self, batch, end - 1) != self->cell;)
            end--;
        add_rows(self, batch, (struct selection){selection_of_all(end).rows + first, end - first});
    }
    return self->segment.rows > INT32_MAX || (is_cut && self->room <= 0) ? IS_IRREGULAR
                                                                         : go_on(scan, batch);
}

/* Marks the columns that the segment lacks, or all with none. Returns whether there are any. */
static bool mark_due(struct builder *self, const struct segment *known)
{
    struct disk_cache *disk_cache = self->context->engine->disk_cache;
    bool is_any_due = false;
    for (struct built_column *each = self->columns; each < self->columns_end; each++) {
        struct cache_key key =
            known ? segment_column_key(known, each->column, each->member) : (struct cache_key){0};
        each->is_due =
            !known || (known->rows && !known->is_irregular && !disk_cache_touch(disk_cache, key) &&
                       !disk_cache_has(disk_cache, segment_refusal_key(key)));
        is_any_due |= each->is_due;
    }
    return is_any_due;
}

static int scan_split(struct builder *self, struct split *split)
{
    self->scan.split = split;
    split->started_at = split->stopped_at = split->begin;
    int status = self->file->input->format->scan(&self->scan);
    self->segment.is_irregular = status == IS_IRREGULAR;
    return MIN(status, 0);
}

static int pass_record(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    return 0;
}

/* A scan that stops at a bad record does not tell where the next cell's records begin. */
static int pass_cell(struct builder *self, struct split *split)
{
    struct scan scan = self->scan;
    scan.emit = go_on;
    scan.reject = pass_record;
    scan.watches_members = false;
    /* Past a record that is refused whatever the query, nothing is of use. */
    if (self->file->input->format->scan(&scan) == IS_IRREGULAR)
        split->stopped_at = UINT64_MAX;
    return scan.err->code ? error_status(scan.err) : 0;
}

static int build_cell(struct builder *self, struct split *split)
{
    SCOPED_BUFFER hashes = {0};
    struct range_hasher *range_hasher = range_hasher_new();
    input_hash_reads(self->scan.input, range_hasher);
    int status = scan_split(self, split);
    if (status == 0 && self->segment.is_irregular)
        status = pass_cell(self, split);
    input_hash_reads(self->scan.input, NULL);
    range_hasher_end(range_hasher, &hashes);
    if (status < 0 || buffer_check(&hashes, self->scan.err) < 0)
        return error_status(self->scan.err);
    struct segment *segment = &self->segment;
    struct text extents =
        text_between(hashes.data + sizeof(struct range_hashes), hashes.data + hashes.size);
    segment->begin = split->begin;
    segment->stopped_at = split->stopped_at;
    segment->outlasts_growth = split->outlasts_growth && !segment->is_irregular;
    segment->first_extent = (uint32_t)BUFFER_COUNT(&self->made.extents, struct extent);
    segment->extent_count = (uint32_t)(extents.size / sizeof(struct extent));
    uint64_t range[] = {segment->begin, segment->stopped_at, segment->rows};
    segment->key = self->made.reading;
    cache_key_add(&segment->key, range, sizeof range);
    segment->key = cache_key_extend(segment->key, extents);
    buffer_append_text(&self->made.extents, extents);
    return 0;
}

/* Builds the columns that a segment lacks. Those that meet a bad record are refused. */
static int complete_cell(struct builder *self, const struct file_segments *old, size_t cell,
                         struct split *split)
{
    const struct segment *known = segment_at(old, cell);
    bool is_due = mark_due(self, known);
    if (is_due && scan_split(self, split) < 0)
        return error_status(self->scan.err);
    for (struct built_column *each = self->columns; is_due && each < self->columns_end; each++)
        each->encoder.has_failed |= self->segment.is_irregular || self->segment.rows != known->rows;
    self->segment = *known;
    self->segment.first_extent = (uint32_t)BUFFER_COUNT(&self->made.extents, struct extent);
    buffer_append(&self->made.extents, segment_extents(old, known),
                  known->extent_count * sizeof(struct extent));
    return 0;
}

/* Returns 1 if the old segment is still the one for this split. */
static int may_reuse(struct builder *self, const struct file_segments *old, size_t cell,
                     const struct split *split)
{
    const struct segment *known = cell < segment_count(old) ? segment_at(old, cell) : NULL;
    if (!known || known->begin != split->begin ||
        (self->file->input->identity.size != old->stamp.identity.size &&
         known->stopped_at < split->end))
        return 0;
    return segment_holds(old, cell, self->file, self->context->engine, self->scan.err);
}

static int build_cells(struct builder *self, const struct file_segments *old)
{
    uint64_t size = self->file->input->identity.size, bytes = cell_bytes(self->context->engine);
    uint64_t begin = self->file->data_offset;
    for (size_t cell = 0; cell * bytes < size && begin != UINT64_MAX && self->room > 0; cell++) {
        bool is_last = (cell + 1) * bytes >= size;
        struct split split = {begin, is_last ? UINT64_MAX : (cell + 1) * bytes, .exact = true};
        int status = may_reuse(self, old, cell, &split);
        self->segment = (struct segment){.begin = begin, .stopped_at = begin};
        if (status > 0)
            status = complete_cell(self, old, cell, &split);
        else if (status == 0 && begin < split.end && mark_due(self, NULL))
            status = build_cell(self, &split);
        self->segment.is_last = is_last;
        begin = self->segment.stopped_at;
        if (status < 0 || end_segment(self) < 0 || go_on(&self->scan, NULL) < 0)
            return error_status(self->scan.err);
    }
    return 0;
}

static int build_sequential(struct builder *self, const struct file_segments *old)
{
    bool is_due = !segment_count(old);
    for (size_t cell = 0; cell < segment_count(old) && !is_due; cell++)
        is_due = mark_due(self, segment_at(old, cell));
    if (!is_due || self->made.stamp.identity.changed_nanos <= 0)
        return 0;
    mark_due(self, NULL);
    begin_sequential_segment(self);
    if (scan_split(self, &(struct split){self->file->data_offset, UINT64_MAX, .exact = true}) < 0)
        return error_status(self->scan.err);
    if (!self->segment.is_irregular)
        return end_segment(self);
    /* The columns that were kept for other queries stay. */
    for (struct built_column *each = self->columns; segment_count(old) && each < self->columns_end;
         each++)
        for (size_t cell = 0; cell < segment_count(old); cell++)
            refuse_column(self, segment_at(old, cell), each);
    self->made.segments.size = 0;
    return segment_count(old) ? 0 : end_segment(self);
}

static bool choose_columns(struct builder *self, bool copies_rows)
{
    const struct scan_reads *reads = self->reads;
    size_t slot_bytes = plan_slot_count(reads->plan) * sizeof *self->file_columns;
    bool *wanted = ARENA_NEW(&self->arena, bool, self->file->column_map->width);
    self->columns = ARENA_NEW(&self->arena, struct built_column, scan_reads_count(reads) + 1);
    if (!(self->file_columns = arena_alloc(&self->arena, slot_bytes)) || self->arena.failed)
        return false;
    memset(self->file_columns, 0xff, slot_bytes);
    self->scan.wanted = wanted;
    self->columns->column = NO_COLUMN;
    self->columns_end = self->columns + 1;
    for (uint32_t place = 0; place < scan_reads_count(reads); place++) {
        const struct column_read *read = scan_read_at(reads, place);
        uint32_t column = self->file_columns[read->slot] =
            scan_read_column(reads, place, self->file);
        if (column == NO_COLUMN || !read_is_worth_keeping(read, copies_rows, self->file))
            continue;
        wanted[column] = true;
        *self->columns_end++ = (struct built_column){.column = column, .member = read->member};
    }
    return true;
}

static int build_file(struct builder *self, const struct table *table, bool copies_rows)
{
    struct error *err = self->scan.err;
    SCOPED_INPUT *input = NULL;
    SCOPED_SCHEMA_VIEW view = {0};
    SCOPED_FILE_SEGMENTS old = {0};
    if (table_file_view(self->file, &view, err) < 0 ||
        input_open(self->file->input, false, &input, err) < 0)
        return error_status(err);
    if (!choose_columns(self, copies_rows))
        return error_no_memory(err);
    file_segments_load(&old, self->context, table, self->file);
    self->made =
        (struct file_segments){old.reading, input_stamp_of(self->context, self->file), {0}, {0}};
    self->scan.input = input;
    self->scan.file_schema = &view.file_schema;
    self->scan.watches_members = self->file->column_map->open_ended;
    int status =
        file_is_sequential(self->file) ? build_sequential(self, &old) : build_cells(self, &old);
    if (status == 0 && segment_count(&self->made))
        file_segments_store(&self->made, self->context, self->file);
    for (struct built_column *each = self->columns; each < self->columns_end; each++)
        column_encoder_free(&each->encoder);
    file_segments_free(&self->made);
    return status;
}

int columns_build(struct context *context, const struct plan *plan, struct route route,
                  bool copies_rows, struct error *err)
{
    SCOPED_SCAN_READS reads = {0};
    if (!scan_reads_find(&reads, plan, route))
        return 0;
    const struct table *table = &relation_of(reads.scan)->table;
    struct builder self = {.scan = {.options = &table->query->read,
                                    .block_bytes = context->engine->block_bytes,
                                    .err = err,
                                    .emit = emit,
                                    .reject = reject,
                                    .refuse = refuse,
                                    .found_late = found_late},
                           .context = context,
                           .reads = &reads,
                           .room = (int64_t)(disk_cache_limit(context->engine->disk_cache) / 2)};
    int status = 0;
    for (uint32_t place = 0; place < table->count && status == 0 && self.room > 0; place++) {
        self.file = &table->files[place];
        if (file_has_cached_columns(context, self.file))
            status = build_file(&self, table, copies_rows);
        arena_reset(&self.arena);
    }
    arena_free(&self.arena);
    arena_free(&self.scratch);
    return status;
}
