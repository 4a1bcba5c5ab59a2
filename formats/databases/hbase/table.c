/* Turns a table's cells into rows. */
#include "formats/databases/hbase/table.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/io/row_buffer.h"
#include "engine/values/binary.h"
#include "formats/databases/hbase/scanner.h"

enum { HEAD_CELLS = 4096 };
/* An offset orders a row: its region, and below that its number there. */
enum { ROW_NUMBER_BITS = 40 };

/* Which cells of a column are bytes rather than text. */
enum content { BYTES_UNLESS_PLAIN, BYTES_UNLESS_UTF8, BYTES_ALWAYS };

struct cell_reader {
    struct hbase_scan base;
    struct key_table columns; /* as HBase spells them; an id is the place in the schema */
    struct file_schema *head; /* while probing */
    struct scan *scan;        /* otherwise */
    struct buffer contents;   /* a byte of enum content for each column */
    struct buffer name;
    struct row_buffer rows;
    size_t row_bytes;
    uint64_t row_number;
};

static void reader_free(struct cell_reader *self)
{
    key_table_free(&self->columns);
    buffer_free(&self->contents);
    buffer_free(&self->name);
    row_buffer_free(&self->rows);
}

#define SCOPED_READER __attribute__((cleanup(reader_free))) struct cell_reader

static int pass_key(struct hbase_scan *base, struct text key)
{
    return 0;
}

static int pass_row(struct hbase_scan *base)
{
    return 0;
}

static bool marks_empty_row(struct text column)
{
    const char *colon = memchr(column.data, ':', column.size);
    return colon &&
           text_is(text_between(colon + 1, column.data + column.size), EMPTY_ROW_QUALIFIER);
}

static int take_names(struct hbase_scan *base, struct protobuf *row)
{
    struct cell_reader *self = (struct cell_reader *)base;
    while (protobuf_seek(row, ROW_CELL)) {
        struct text column = protobuf_find(row->bytes, CELL_COLUMN);
        uint32_t known = self->columns.count, id = key_table_add(&self->columns, column);
        if (id < known || marks_empty_row(column))
            continue;
        if (known > LIMIT_COLUMNS)
            return error_set(base->err, EINVAL, "%s/%s: " TOO_MANY_COLUMNS,
                             base->hbase->source.name, base->table);
        self->name.size = 0;
        hbase_name_append(&self->name, column);
        if (id == KEY_ABSENT || self->name.failed)
            return error_no_memory(base->err);
        struct text name = buffer_text(&self->name);
        int status = self->head ? names_add(&self->head->columns, name, base->err)
                                : self->scan->discover(self->scan, name);
        if (self->head ? status < 0 : status != 0)
            return status;
    }
    return 0;
}

static struct hbase_scan survey_of(const struct hbase_table *table, struct error *err)
{
    return (struct hbase_scan){.hbase = table->hbase,
                               .table = table->name,
                               .detail = DETAIL_COLUMNS,
                               .err = err,
                               .begin_row = pass_key,
                               .take_cells = take_names,
                               .end_row = pass_row};
}

/* The syntax is the table's list of columns of bytes, which is empty unless siftfs made it. */
static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    const struct hbase_table *table = (struct hbase_table *)input_stream(input);
    SCOPED_HTTP_REPLY schema = {0};
    SCOPED_READER self = {.base = survey_of(table, err), .head = file_schema};
    self.base.most_cells = HEAD_CELLS;
    if (hbase_get_schema(table->hbase, table->name, &schema, err) < 0 ||
        names_add(&file_schema->columns, text_of(KEY_COLUMN), err) < 0 ||
        hbase_scan_run(&self.base) < 0)
        return error_status(err);
    buffer_append_text(&file_schema->syntax,
                       hbase_attribute(buffer_text(&schema.body), BYTES_ATTRIBUTE));
    buffer_fill(&file_schema->dialects, (char)dialect_of_late_column(options),
                names_count(&file_schema->columns));
    file_schema->splittable = file_schema->open_ended = true;
    *offset = 0;
    return 0;
}

/* Java programs store numbers as bytes, which often pass for UTF-8 but for their zeros. */
static void set_cell(struct cell_reader *self, uint32_t column, struct text bytes)
{
    enum content content = (enum content)self->contents.data[column];
    struct arena *arena = &self->rows.arena;
    struct value *cell = row_buffer_next(&self->rows) + column;
    if (content == BYTES_ALWAYS || utf8_valid_prefix(bytes) < bytes.size ||
        (content == BYTES_UNLESS_PLAIN && memchr(bytes.data, 0, bytes.size)))
        *cell = binary_value(bytes, arena);
    else
        *cell = value_copy(value_of_bytes(VALUE_TEXT, bytes,
                                          (uint8_t)self->scan->file_schema->dialects.data[column]),
                           arena);
}

static bool is_wanted(const struct scan *scan, uint32_t column)
{
    return !scan->wanted || scan->wanted[column];
}

static int begin_row(struct hbase_scan *base, struct text key)
{
    struct cell_reader *self = (struct cell_reader *)base;
    memset(row_buffer_next(&self->rows), 0, self->rows.width * sizeof(struct value));
    self->row_bytes = 0;
    if (is_wanted(self->scan, 0))
        set_cell(self, 0, key);
    return 0;
}

static int take_values(struct hbase_scan *base, struct protobuf *row)
{
    struct cell_reader *self = (struct cell_reader *)base;
    while (protobuf_seek(row, ROW_CELL)) {
        struct protobuf cell = protobuf_of(row->bytes);
        if (!protobuf_seek(&cell, CELL_COLUMN))
            return hbase_garbled(base->hbase, base->table, base->err);
        uint32_t column = key_table_find(&self->columns, cell.bytes);
        if (column == KEY_ABSENT || !is_wanted(self->scan, column))
            continue;
        struct text bytes =
            protobuf_seek(&cell, CELL_VALUE) ? cell.bytes : (struct text){cell.at, 0};
        row->is_broken |= cell.is_broken;
        if ((self->row_bytes += bytes.size) > LIMIT_RECORD_BYTES)
            return self->scan->refuse(self->scan, self->row_number + 1, TOO_LONG_RECORD);
        set_cell(self, column, bytes);
    }
    return 0;
}

static int end_row(struct hbase_scan *base)
{
    struct cell_reader *self = (struct cell_reader *)base;
    return row_buffer_keep(&self->rows, (struct origin){.offset = ++self->row_number})
               ? row_buffer_emit(&self->rows, self->scan)
               : 0;
}

static int learn_columns(struct cell_reader *self)
{
    const struct file_schema *file_schema = self->scan->file_schema;
    const struct buffer *list = &file_schema->syntax;
    for (uint32_t column = 0; column < names_count(&file_schema->columns); column++) {
        self->name.size = 0;
        hbase_column_append(&self->name, names_at(&file_schema->columns, column));
        if (self->name.failed || key_table_add(&self->columns, buffer_text(&self->name)) != column)
            return error_no_memory(self->base.err);
        int is_listed =
            hbase_is_listed(buffer_text(list), buffer_text(&self->name), self->base.err);
        if (is_listed < 0)
            return is_listed;
        enum content content = !list->size ? BYTES_UNLESS_PLAIN
                               : is_listed ? BYTES_ALWAYS
                                           : BYTES_UNLESS_UTF8;
        buffer_append_byte(&self->contents, (char)content);
    }
    return buffer_check(&self->contents, self->base.err);
}

/* A scanner that names columns leaves out the rows that lack them, so it is all values or none. */
static int prepare_rows(struct cell_reader *self)
{
    uint32_t width = names_count(&self->scan->file_schema->columns);
    self->base.detail = DETAIL_KEYS;
    for (uint32_t column = 1; column < width; column++)
        self->base.detail = is_wanted(self->scan, column) ? DETAIL_VALUES : self->base.detail;
    self->base.begin_row = begin_row;
    self->base.take_cells = take_values;
    self->base.end_row = end_row;
    return row_buffer_init(&self->rows, width, self->base.err);
}

struct key_range {
    struct text start, end; /* an empty end is the table's */
};

static struct key_range narrowed(struct key_range range, struct text start, struct text end)
{
    bool ends_sooner = end.size && (!range.end.size || text_compare(end, range.end) < 0);
    return (struct key_range){text_compare(start, range.start) > 0 ? start : range.start,
                              ends_sooner ? end : range.end};
}

/* A key of bytes compares as it prints, so a range that holds such prints may hold any key. */
static struct key_range wanted_keys(struct conditions conditions, struct arena *arena)
{
    const struct text open = text_of("");
    struct key_range range = {open, open};
    for (uint32_t i = 0; i < conditions.count; i++) {
        const struct condition *each = &conditions.items[i];
        if (each->column != 0 || each->value.type != VALUE_STRING)
            continue;
        struct text key = value_bytes(each->value);
        struct text next_key = {arena_copy(arena, key), key.size + 1};
        range = narrowed(range, each->passes & PASSES_LESS ? open : key,
                         each->passes & PASSES_GREATER || !next_key.data ? open : next_key);
    }
    bool lacks_prints = text_compare(range.start, text_of("\\y")) >= 0 ||
                        (range.end.size && text_compare(range.end, text_of("\\x")) <= 0);
    return lacks_prints ? range : (struct key_range){open, open};
}

static int scan_region(struct cell_reader *self, size_t region, struct key_range wanted)
{
    const struct hbase_table *table = (struct hbase_table *)input_stream(self->scan->input);
    const struct text *starts = BUFFER_ITEMS(&table->starts, struct text);
    bool is_last = region + 1 == BUFFER_COUNT(&table->starts, struct text);
    wanted = narrowed(wanted, starts[region], is_last ? text_of("") : starts[region + 1]);
    if (wanted.end.size && text_compare(wanted.start, wanted.end) >= 0)
        return 0;
    self->base.start = wanted.start;
    self->base.end = wanted.end;
    self->row_number = OFFSET_PLACELESS | region << ROW_NUMBER_BITS;
    return hbase_scan_run(&self->base);
}

static int scan_regions(struct scan *scan)
{
    const struct hbase_table *table = (struct hbase_table *)input_stream(scan->input);
    size_t count = BUFFER_COUNT(&table->starts, struct text);
    uint64_t size = input_file(scan->input)->identity.size;
    uint64_t spacing = MIN(REGION_BYTES, size / count);
    struct split *split = scan->split;
    split->started_at = split->begin;
    split->stopped_at = MIN(split->end, size);

    SCOPED_READER self = {.base = survey_of(table, scan->err), .scan = scan};
    size_t region = (split->begin + spacing - 1) / spacing;
    if (region >= count || region * spacing >= split->end)
        return 0;
    if (learn_columns(&self) < 0 || (!scan->discover && prepare_rows(&self) < 0))
        return error_status(scan->err);
    SCOPED_ARENA arena = {0};
    struct key_range wanted = wanted_keys(scan->conditions, &arena);
    int status = 0;
    for (; status == 0 && region < count && region * spacing < split->end; region++)
        status = scan_region(&self, region, wanted);
    return status ? status : row_buffer_emit(&self.rows, scan);
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "hbase, scanned by region");
}

const struct format hbase_format = {.name = "hbase",
                                    .offset_unit = "row",
                                    .probe = probe,
                                    .describe = describe,
                                    .scan = scan_regions};
