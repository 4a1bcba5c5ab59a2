/* Runs a scan from cached columns where there are any, and notes whether some are lacking. */
#include "engine/cache/columns/segment_scan.h"
#include "engine/cache/reuse.h"

struct cached_scan {
    struct scan_cache base;
    struct scanner *scanner;
    struct scan_reads reads;
    bool copies_rows;
    struct file_segments **files; /* NULL for one that has none to use */
    uint64_t *lengths;
    bool lacks_columns;
};

/* Serves what it can of the cell that `split` begins in. Returns 1 if that was anything. */
static int serve_cell(struct cached_scan *self, struct segment_scan *segments, uint32_t place,
                      struct split *split, struct range_hasher *range_hasher, int *status)
{
    struct engine *engine = self->scanner->context->engine;
    struct table_file *file = &self->scanner->table->files[place];
    const struct file_segments *known = self->files[place];
    uint64_t cell = split->begin / self->base.cell_bytes, start = cell * self->base.cell_bytes;
    const struct segment *segment = cell < segment_count(known) ? segment_at(known, cell) : NULL;
    if (!segment || !segment->rows || split->begin != (split->exact ? segment->begin : start) ||
        MIN(segment->stopped_at, start + self->base.cell_bytes) > split->end ||
        !segment_scan_find(segments, segment))
        return 0;
    int holds = segment_holds(known, cell, file, engine, segments->scan->err);
    if (holds <= 0)
        return holds;
    for (uint32_t i = 0; i < segment->extent_count; i++)
        range_hasher_add(range_hasher, segment_extents(known, segment) + i);
    *status = segment_scan_emit(segments, segment, &split->stopped_at);
    split->started_at = segment->begin;
    split->outlasts_growth = segment->outlasts_growth;
    segments->scan->recalled_bytes += split->stopped_at - split->started_at;
    return 1;
}

/* The task's split, a piece at a time: a cached segment, or what must be parsed of one cell. */
static int scan_cells(struct cached_scan *self, struct segment_scan *segments, uint32_t place,
                      struct range_hasher *range_hasher)
{
    struct scan *scan = segments->scan;
    const struct input_file *input = self->scanner->table->files[place].input;
    const struct file_segments *known = self->files[place];
    struct split *whole = scan->split, piece = *whole;
    int status = 0;
    scan->split = &piece;
    for (bool is_first = true, goes_on = true; goes_on; is_first = false) {
        uint64_t cell = piece.begin / self->base.cell_bytes;
        uint64_t cell_end = (cell + 1) * self->base.cell_bytes;
        int served = serve_cell(self, segments, place, &piece, range_hasher, &status);
        if (!served && cell + 1 < segment_count(known) && cell_end < input->identity.size)
            piece.end = MIN(piece.end, cell_end);
        status = served < 0 ? served : served ? status : input->format->scan(scan);
        whole->started_at = is_first ? piece.started_at : whole->started_at;
        whole->stopped_at = piece.stopped_at;
        whole->outlasts_growth = piece.outlasts_growth;
        /* The last segment of a file that is as long as it was has met the file's end. */
        bool is_done = served ? segment_at(known, cell)->is_last &&
                                    input->identity.size == known->stamp.identity.size &&
                                    piece.stopped_at == segment_at(known, cell)->stopped_at
                              : piece.end == whole->end || piece.stopped_at < piece.end;
        goes_on = status == 0 && !is_done && whole->started_at != OFFSET_UNKNOWN &&
                  piece.stopped_at < whole->end;
        piece = (struct split){piece.stopped_at, whole->end,       true,
                               piece.stopped_at, piece.stopped_at, false};
    }
    scan->split = whole;
    return status;
}

static int scan_sequential(struct cached_scan *self, struct segment_scan *segments, uint32_t place)
{
    const struct file_segments *known = self->files[place];
    struct split *split = segments->scan->split;
    uint64_t stopped_at;
    int status = 0;
    split->stopped_at = MIN(split->end, self->lengths[place]);
    for (uint64_t cell = split->begin / self->base.cell_bytes;
         status == 0 && cell * self->base.cell_bytes < split->stopped_at; cell++) {
        const struct segment *segment = segment_at(known, cell);
        status = segment_scan_find(segments, segment)
                     ? segment_scan_emit(segments, segment, &stopped_at)
                     : error_set(segments->scan->err, RETRY_FROM_FILES, "a cached column was lost");
    }
    segments->scan->recalled_bytes += split->stopped_at - split->begin;
    return status;
}

static struct segment_scan segment_scan_of(struct cached_scan *self, struct scan *scan)
{
    return (struct segment_scan){.scan = scan,
                                 .residents = self->scanner->context->engine->residents,
                                 .reads = &self->reads,
                                 .copies_rows = self->copies_rows};
}

static int scan_file(struct scan_cache *base, uint32_t place, struct scan *scan,
                     struct range_hasher *range_hasher)
{
    struct cached_scan *self = (struct cached_scan *)base;
    const struct table_file *file = &self->scanner->table->files[place];
    SCOPED_SEGMENT_SCAN segments = segment_scan_of(self, scan);
    if (!segment_scan_init(&segments, file))
        return error_no_memory(scan->err);
    return file_is_sequential(file) ? scan_sequential(self, &segments, place)
                                    : scan_cells(self, &segments, place, range_hasher);
}

static bool is_lacking(const struct segment_scan *segments, const struct table_file *file)
{
    struct disk_cache *disk_cache = segments->residents->disk_cache;
    for (uint32_t place = 0; place <= scan_reads_count(segments->reads); place++) {
        const struct cached_column *column =
            place ? &segments->columns[place - 1] : &segments->offsets;
        if (column->is_cached || (place && column->column == NO_COLUMN) ||
            (place && !read_is_worth_keeping(column->read, segments->copies_rows, file)))
            continue;
        /* A sequential file is of no use without it, and so is tried no further. */
        return !disk_cache_has(disk_cache, segment_refusal_key(column->key));
    }
    return false;
}

/* Returns whether the file has segments to use. */
static bool survey_file(struct cached_scan *self, const struct table_file *file,
                        const struct file_segments *known)
{
    SCOPED_SEGMENT_SCAN segments = segment_scan_of(self, NULL);
    size_t usable = 0, count = segment_count(known);
    bool is_current = count && input_stamp_is_current(&known->stamp, file->input);
    self->lacks_columns |= !is_current;
    if (!segment_scan_init(&segments, file))
        return false;
    for (size_t cell = 0; cell < count; cell++) {
        const struct segment *segment = segment_at(known, cell);
        bool is_usable = segment_scan_find(&segments, segment);
        usable += is_usable;
        self->lacks_columns |=
            segment->rows && !segment->is_irregular && is_lacking(&segments, file);
        if (!is_usable && file_is_sequential(file))
            break;
    }
    self->base.has_all &= is_current && usable == count;
    return usable && (usable == count || !file_is_sequential(file));
}

static void find_files(struct cached_scan *self, struct arena *arena)
{
    const struct context *context = self->scanner->context;
    const struct table *table = self->scanner->table;
    self->base.has_all = true;
    for (uint32_t place = 0; place < table->count; place++) {
        const struct table_file *file = &table->files[place];
        SCOPED_FILE_SEGMENTS known = {0};
        if (!file_has_cached_columns(context, file)) {
            self->base.has_all &= file->verdict != FILE_READ;
            continue;
        }
        file_segments_load(&known, context, table, file);
        if (!survey_file(self, file, &known) ||
            !(self->files[place] = arena_alloc(arena, sizeof known)))
            continue;
        self->lengths[place] = file_is_sequential(file)
                                   ? segment_count(&known) * self->base.cell_bytes
                                   : file->input->identity.size;
        *self->files[place] = known;
        known = (struct file_segments){0};
    }
}

static bool has_large_file(const struct scanner *scanner)
{
    for (uint32_t place = 0; place < scanner->table->count; place++)
        if (file_has_cached_columns(scanner->context, &scanner->table->files[place]))
            return true;
    return false;
}

static bool copies_rows(const struct pipeline *pipeline)
{
    const struct oper *last = pipeline_last(pipeline);
    SCOPED_BUFFER nodes = {0};
    bool copies = last->ops->copies_rows &&
                  last->ops->copies_rows(last, plan_node(pipeline->plan, pipeline->route.source));
    route_list_nodes(pipeline->plan, pipeline->route, &nodes);
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct plan_node *); i++)
        copies &= !NODE_TRAITS[BUFFER_ITEMS(&nodes, struct plan_node *)[i]->kind].carries_rows;
    return copies;
}

int cached_scan(struct pipeline *pipeline, struct scanner *scanner, struct error *err)
{
    struct context *context = scanner->context;
    if (scanner->table->precedent)
        return pipeline_run(pipeline, err);
    SCOPED_ARENA arena = {0};
    struct cached_scan self = {{scan_file, cell_bytes(context->engine), NULL, false},
                               .scanner = scanner};
    bool is_used =
        scanner->scan && context->engine->residents && !context->is_transient &&
        disk_cache_limit(context->engine->disk_cache) && !scanner->table->query->read.year &&
        has_large_file(scanner) && scan_reads_find(&self.reads, pipeline->plan, pipeline->route) &&
        (self.files = ARENA_NEW(&arena, struct file_segments *, scanner->table->count)) &&
        (self.lengths = ARENA_NEW(&arena, uint64_t, scanner->table->count));
    if (is_used) {
        self.copies_rows = copies_rows(pipeline);
        self.base.lengths = self.lengths;
        find_files(&self, &arena);
        scanner->cache = context->precautions & PARSES_ALL ? NULL : &self.base;
    }
    int status = partials_scan(pipeline, scanner, err);
    /* A head: that stopped early says nothing of the rest. */
    if (status == 0 && self.lacks_columns && scanner->has_read_all)
        buffer_append(&context->uncached_scans,
                      &(struct uncached_scan){pipeline->route.source, self.copies_rows},
                      sizeof(struct uncached_scan));
    scanner->cache = NULL;
    for (uint32_t place = 0; is_used && place < scanner->table->count; place++)
        if (self.files[place])
            file_segments_free(self.files[place]);
    scan_reads_free(&self.reads);
    return status;
}
