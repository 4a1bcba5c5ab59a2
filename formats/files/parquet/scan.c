/*
 * A split stands for the same share of the file's rows as of its bytes, moved to the nearest place
 * where reading can start. A column's pages are read only when a batch is asked for that column.
 */
#include "formats/files/parquet/assemble.h"
#include "formats/files/parquet/fetch.h"
#include "formats/files/parquet/parquet.h"
#include "formats/files/parquet/prune.h"

#include <inttypes.h>

/* Each piece of a row group reads its dictionaries again, and the page that it starts in. */
enum { PIECE_ROWS = 1 << 17, MOST_PIECES = 8, BATCH_BYTES = 1 << 20 };

struct file_reader {
    struct batch batch;
    struct scan *scan;
    const struct footer *footer;
    struct schema schema;
    const struct node **columns;
    bool divides_groups;
    struct page_codecs codecs;
    struct error fault;
    struct buffer descriptions, fetched;
    struct arena arena;

    /* For each leaf. */
    const struct node **leaves;
    bool *is_wanted, *is_begun;
    struct leaf_reader **readers; /* made at the first need */
    struct column_chunk *chunks;
    const char **chunk_bytes;

    uint32_t group;
    uint64_t row; /* the batch's first, within the group */
};

static const struct group_entry *group_at(const struct file_reader *self, uint32_t group)
{
    return footer_groups(self->footer) + group;
}

/* The group that has the row, or for the end of the file the entry after the last. */
static uint32_t find_group(const struct file_reader *self, uint64_t row)
{
    uint32_t low = 0;
    for (uint32_t high = self->footer->group_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (group_at(self, middle + 1)->first_row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t row_for_offset(const struct file_reader *self, uint64_t offset)
{
    uint64_t total = group_at(self, self->footer->group_count)->first_row;
    if (!total || offset >= self->footer->file_size)
        return total;
    uint64_t row = (uint64_t)((uint128)total * offset / self->footer->file_size);
    const struct group_entry *group = group_at(self, find_group(self, row));
    uint64_t rows = group[1].first_row - group->first_row;
    uint64_t pieces = self->divides_groups ? MAX(MIN(rows / PIECE_ROWS, MOST_PIECES), 1) : 1;
    return group->first_row + ((row - group->first_row) * pieces + rows / 2) / rows * rows / pieces;
}

/* Gives the reader's fault its place. */
static int fail(struct file_reader *self, const struct node *node)
{
    if (self->fault.code != EINVAL || input_has_failed(self->scan->input))
        return error_copy(self->scan->err, &self->fault);
    return error_set(self->scan->err, EINVAL, "%s: row group %u%s%s%s: %s",
                     input_file(self->scan->input)->path, self->group + 1,
                     node ? ", column \"" : "",
                     node ? excerpt_of(node_name(&self->schema, node)).text : "", node ? "\"" : "",
                     self->fault.message);
}

static struct conversion conversion_of(const struct file_reader *self, const struct node *leaf)
{
    return (struct conversion){leaf, dialect_of_late_column(self->scan->options),
                               self->footer->has_old_calendar, node_name(&self->schema, leaf)};
}

static int read_leaf(struct file_reader *self, uint32_t leaf)
{
    struct leaf_reader **reader = &self->readers[leaf];
    if (!*reader) {
        if (!(*reader = ARENA_NEW(&self->arena, struct leaf_reader, 1)))
            return error_no_memory(&self->fault);
        (*reader)->conversion = conversion_of(self, self->leaves[leaf]);
        (*reader)->pages = (struct pages){self->scan->input, &self->codecs, .err = &self->fault};
    }
    if (!self->is_begun[leaf])
        leaf_begin(*reader, &self->chunks[leaf], self->chunk_bytes[leaf]);
    self->is_begun[leaf] = true;
    return leaf_read(*reader, self->row, self->batch.count);
}

static const struct vector *load_node(struct file_reader *self, const struct node *node,
                                      struct selection rows, struct arena *arena)
{
    for (uint32_t i = 0; i < node->leaf_count && !self->fault.code; i++)
        read_leaf(self, node->first_leaf + i);
    const struct vector *vector = self->fault.code ? NULL
                                  : node->kind == NODE_LEAF
                                      ? leaf_load(self->readers[node->first_leaf], &rows, arena)
                                      : assemble(&self->schema, node, self->readers, rows, arena);
    if (vector)
        return vector;
    error_record(&self->fault, EINVAL, DAMAGED_PAGE ": its levels do not agree with the others'");
    fail(self, node);
    return &VECTOR_MISSING;
}

static const struct vector *load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena)
{
    struct file_reader *self = (struct file_reader *)batch;
    return load_node(self, self->columns[column], rows, arena);
}

/* NULL unless just one field has that very name. */
static const struct node *find_field(const struct file_reader *self, const struct node *node,
                                     struct text name)
{
    const struct node *found = NULL;
    uint32_t count = 0;
    FOR_CHILDREN (field, node) {
        if (text_equal(node_name(&self->schema, field), name)) {
            found = field;
            count++;
        }
    }
    return node->kind == NODE_STRUCT && count == 1 ? found : NULL;
}

static const struct vector *load_field(struct batch *batch, uint32_t column,
                                       const struct text *names, uint32_t depth,
                                       struct selection rows, struct arena *arena)
{
    struct file_reader *self = (struct file_reader *)batch;
    const struct node *node = self->columns[column];
    for (uint32_t i = 0; node && i < depth; i++)
        node = find_field(self, node, names[i]);
    return node ? load_node(self, node, rows, arena) : NULL;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct file_reader *self = (struct file_reader *)batch;
    return (struct origin){.offset = group_at(self, self->group)->first_row + self->row + row + 1};
}

static bool may_pass(const struct file_reader *self)
{
    const struct conditions *conditions = &self->scan->conditions;
    for (uint32_t i = 0; i < conditions->count; i++) {
        const struct node *column = self->columns[conditions->items[i].column];
        struct conversion conversion = conversion_of(self, column);
        if (column->kind == NODE_LEAF &&
            !chunk_may_pass(&conversion, &self->chunks[column->first_leaf], &conditions->items[i]))
            return false;
    }
    return true;
}

/* Fewer where rows are long. */
static uint32_t batch_rows(const struct file_reader *self, uint64_t group_rows)
{
    uint128 bytes = 1;
    for (uint32_t leaf = 0; leaf < self->schema.nodes->leaf_count; leaf++)
        if (self->is_wanted[leaf])
            bytes += (uint128)self->chunks[leaf].plain_bytes +
                     (uint128)self->chunks[leaf].value_count * sizeof(int64_t);
    return (uint32_t)MAX(MIN((uint128)BATCH_BYTES * group_rows / bytes, BATCH_ROWS), 1);
}

/* The rows count from the group's start. */
static int read_group(struct file_reader *self, struct text description, uint64_t begin,
                      uint64_t end)
{
    struct scan *scan = self->scan;
    uint32_t leaf_count = self->schema.nodes->leaf_count;
    uint64_t rows =
        group_at(self, self->group + 1)->first_row - group_at(self, self->group)->first_row;
    const char *fault = footer_read_group(self->footer, description, rows, self->chunks);
    if (fault) {
        error_record(&self->fault, EINVAL, "%s", fault);
        return fail(self, NULL);
    }
    if (!may_pass(self))
        return 0;
    if (input_needs_fetching(scan->input) &&
        chunks_fetch(scan->input, self->chunks, self->is_wanted, leaf_count, &self->fetched,
                     self->chunk_bytes, &self->fault) < 0)
        return fail(self, NULL);
    memset(self->is_begun, false, leaf_count);
    uint32_t most = batch_rows(self, rows);
    int status = 0;
    for (self->row = begin; self->row < end && status == 0; self->row += self->batch.count) {
        self->batch.count = (uint32_t)MIN(end - self->row, most);
        status = scan->emit(scan, &self->batch);
        status = self->fault.code ? error_status(scan->err) : status;
    }
    return status;
}

static int read_rows(struct file_reader *self, uint64_t begin, uint64_t end)
{
    struct scan *scan = self->scan;
    uint32_t first = find_group(self, begin), last = find_group(self, end - 1);
    uint64_t offset = group_at(self, first)->offset,
             size = group_at(self, last + 1)->offset - offset;
    input_expect(scan->input, offset, offset + size);
    if (input_append(scan->input, &self->descriptions, size, offset, scan->err) < 0)
        return error_status(scan->err);
    int status = 0;
    struct text rest = buffer_text(&self->descriptions);
    for (self->group = first; self->group <= last && status == 0; self->group++) {
        const struct group_entry *group = group_at(self, self->group);
        struct text description = {rest.data, MIN(group[1].offset - group->offset, rest.size)};
        text_take(&rest, description.size);
        if (group[1].first_row > group->first_row)
            status = read_group(self, description, MAX(begin, group->first_row) - group->first_row,
                                MIN(end, group[1].first_row) - group->first_row);
    }
    return status;
}

static bool prepare(struct file_reader *self)
{
    const struct node *root = self->schema.nodes;
    struct arena *arena = &self->arena;
    self->columns = ARENA_NEW(arena, const struct node *, root->child_count);
    self->leaves = ARENA_NEW(arena, const struct node *, root->leaf_count);
    self->is_wanted = ARENA_NEW(arena, bool, root->leaf_count);
    self->is_begun = ARENA_NEW(arena, bool, root->leaf_count);
    self->chunks = ARENA_NEW(arena, struct column_chunk, root->leaf_count);
    self->chunk_bytes = ARENA_NEW(arena, const char *, root->leaf_count);
    self->readers = ARENA_NEW(arena, struct leaf_reader *, root->leaf_count);
    if (arena->failed)
        return false;
    /* To reach a row within a group, a repeated leaf's pages must all be decoded. */
    self->divides_groups = !input_needs_fetching(self->scan->input);
    uint32_t place = 0;
    FOR_CHILDREN (column, root) {
        bool is_wanted = !self->scan->wanted || self->scan->wanted[place];
        self->columns[place++] = column;
        for (const struct node *node = column; node < column + column->span; node++) {
            self->leaves[node->first_leaf] = node;
            self->is_wanted[node->first_leaf] = is_wanted;
            self->divides_groups &= !(is_wanted && node->repetition);
        }
    }
    return true;
}

static int scan_split(struct scan *scan)
{
    static const struct batch_ops ops = {
        .load_vector = load_vector, .load_field = load_field, .origin = origin};
    const struct footer *footer = footer_of(scan->file_schema);
    struct file_reader self = {{&ops, 0}, scan, footer, .schema = footer_schema(footer)};
    struct split *split = scan->split;
    int status = prepare(&self) ? 0 : error_no_memory(scan->err);
    uint64_t begin = row_for_offset(&self, split->begin), end = row_for_offset(&self, split->end);
    if (status == 0 && begin < end)
        status = read_rows(&self, begin, end);
    split->started_at = split->begin;
    split->stopped_at = MAX(split->begin, MIN(split->end, footer->file_size));
    for (uint32_t leaf = 0; self.readers && leaf < self.schema.nodes->leaf_count; leaf++)
        if (self.readers[leaf])
            leaf_free(self.readers[leaf]);
    page_codecs_free(&self.codecs);
    buffer_free(&self.descriptions);
    buffer_free(&self.fetched);
    arena_free(&self.arena);
    return status;
}

static uint64_t count_rows(const struct file_schema *file_schema)
{
    const struct footer *footer = footer_of(file_schema);
    return footer_groups(footer)[footer->group_count].first_row;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    const struct footer *footer = footer_of(file_schema);
    buffer_printf(out, "parquet, %" PRIu64 " rows in %u row group%s, %u columns",
                  count_rows(file_schema), footer->group_count, footer->group_count == 1 ? "" : "s",
                  names_count(&file_schema->columns));
}

const struct format parquet_format = {.name = "parquet",
                                      .typed_times = TIMES_ARE_EITHER,
                                      .extensions = {"parquet", "parq"},
                                      .offset_unit = "row",
                                      .is_columnar = true,
                                      .probe = footer_probe,
                                      .count_rows = count_rows,
                                      .describe = describe,
                                      .scan = scan_split,
                                      .sink_settings = footer_sink_settings};
