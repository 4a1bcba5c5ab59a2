/*
 * Splits a stage's rows by the text of some columns. Rows with one name come together, as they are
 * or else after a sort, so one file is open at a time.
 */
#include "engine/base/files.h"
#include "engine/base/percent.h"
#include "engine/jobs/output/stage_output.h"
#include "engine/query/partition.h"

/* The error with which rows that are not sorted are given up. */
enum { NAME_RETURNS = EALREADY, LIMIT_PARTITIONS = 100000 };

struct splitter {
    struct stage_output *stage_output;
    enum stage_key key;
    const char *const *columns;
    uint32_t count;
    struct buffer *folders; /* set just for `partition` */

    bool is_sorted;
    struct buffer places; /* uint32_t: of the columns among the rows' */
    struct key_table names;
    struct buffer name; /* of the part being written, and its NUL */
    struct file_output file;
    struct rows_writer writer;
};

static struct splitter *splitter_of(const struct sink *sink)
{
    return *(struct splitter *const *)sink->settings;
}

static const struct value *values_of(const struct splitter *self, const struct cells *cells,
                                     uint32_t column)
{
    return cells_column(cells, BUFFER_ITEMS(&self->places, uint32_t)[column]);
}

static int begin(struct sink *sink, struct error *err)
{
    struct splitter *self = splitter_of(sink);
    SCOPED_NAMES names = {0};
    for (uint32_t column = 0; column < sink->width; column++)
        if (names_add(&names, text_of(sink->names[column]), err) < 0)
            return error_status(err);
    self->places.size = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        int place = names_find(&names, text_of(self->columns[i]));
        if (place < 0)
            return error_set(err, EINVAL, "%s: no column \"%s\"", STAGE_KEYS[self->key],
                             self->columns[i]);
        buffer_append(&self->places, &place, sizeof place);
    }
    if (self->folders && self->count == sink->width)
        return error_set(err, EINVAL, "partition leaves no column for the files");
    return buffer_check(&self->places, err);
}

static bool have_same_text(struct value a, struct value b)
{
    struct value_room rooms[2];
    return (a.type == VALUE_MISSING) == (b.type == VALUE_MISSING) &&
           text_equal(value_text(a, &rooms[0]), value_text(b, &rooms[1]));
}

static bool have_same_name(const struct splitter *self, const struct cells *cells, uint32_t a,
                           uint32_t b)
{
    bool are_same = true;
    for (uint32_t i = 0; i < self->count && are_same; i++) {
        const struct value *values = values_of(self, cells, i);
        are_same = have_same_text(values[a], values[b]) &&
                   (!self->folders || values[a].dialect == values[b].dialect);
    }
    return are_same;
}

static int append_name(const struct splitter *self, const struct cells *cells, uint32_t row,
                       struct buffer *out, struct error *err)
{
    for (uint32_t i = 0; i < self->count; i++) {
        struct value value = values_of(self, cells, i)[row];
        buffer_fill(out, '/', i > 0);
        if (self->folders && partition_append(out, self->columns[i], value, err) < 0)
            return error_status(err);
        if (!self->folders && value.type == VALUE_MISSING)
            buffer_append_text(out, text_of("(missing)"));
        else if (!self->folders)
            percent_encode_file_name(out, value_text(value, &(struct value_room){0}), true, "");
    }
    buffer_append_byte(out, '\0');
    return 0;
}

/* For each run of rows that share a name: the name, a NUL and the encoded rows. */
static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct splitter *self = splitter_of(sink);
    for (uint32_t first = 0, end = 0; first < cells->rows; first = end) {
        while (end < cells->rows && have_same_name(self, cells, first, end))
            end++;
        for (uint32_t row = 0; !self->is_sorted && row < first; row++)
            if (have_same_name(self, cells, row, first))
                return error_set(err, NAME_RETURNS, "the rows need a sort");
        struct cells run = {cells->values + first, end - first, cells->columns, cells->stride};
        if (append_name(self, cells, first, part, err) < 0 ||
            rows_batch_encode_cells(&run, part, err) < 0)
            return error_status(err);
    }
    return 0;
}

static int end_part(struct sink *sink, struct error *err)
{
    struct splitter *self = splitter_of(sink);
    if (!self->name.size)
        return 0;
    if (rows_writer_finish(&self->writer, err) < 0)
        return error_status(err);
    /* Only a write that is to be resumed reads the parts of `each` after a crash. */
    if (!self->folders && self->stage_output->stage->work.stage->source)
        return sync_batch_add(&self->stage_output->sync_batch, &self->file, err);
    file_output_close(&self->file);
    return 0;
}

static struct path folder_of_parts(const struct splitter *self)
{
    return self->folders ? stage_output_scratch(self->stage_output, "parts").file
                         : path_of("%s/parts", self->stage_output->folder.text);
}

static int place_part(struct splitter *self, const char *name, struct path *out, struct error *err)
{
    if (!self->folders) {
        *out = path_join(folder_of_parts(self).text, name);
        return strlen(name) <= NAME_MAX
                   ? 0
                   : error_set(err, EINVAL, "each: the value \"%s\" is too long to name a file",
                               excerpt_of(text_of(name)).text);
    }
    size_t number = BUFFER_COUNT(self->folders, char *);
    if (number == LIMIT_PARTITIONS)
        return error_set(err, EINVAL, "the rows pass the limit of 100,000 partitions in one write");
    const char *folder = arena_copy(&self->stage_output->arena, text_of(name));
    buffer_append(self->folders, &folder, sizeof folder);
    *out = path_of("%s/%zu", folder_of_parts(self).text, number);
    return folder ? buffer_check(self->folders, err) : error_no_memory(err);
}

static int begin_part(struct sink *sink, const char *name, struct error *err)
{
    struct splitter *self = splitter_of(sink);
    struct path path;
    uint32_t known = self->names.count;
    self->name.size = 0;
    buffer_append(&self->name, name, strlen(name) + 1);
    if (self->name.failed || key_table_add(&self->names, buffer_text(&self->name)) == KEY_ABSENT)
        return error_no_memory(err);
    if (self->names.count == known && !self->is_sorted)
        return error_set(err, NAME_RETURNS, "the rows need a sort");
    if (place_part(self, name, &path, err) < 0 || file_output_open(&self->file, path.text, err) < 0)
        return error_status(err);
    return rows_writer_begin(&self->writer, &self->file.base.output, sink->names, sink->width, err);
}

static int append(struct sink *sink, struct text runs, struct error *err)
{
    struct splitter *self = splitter_of(sink);
    for (const char *name = runs.data; name < runs.data + runs.size;) {
        const char *block = name + strlen(name) + 1;
        if (!text_equal(buffer_text(&self->name), text_between(name, block)) &&
            (end_part(sink, err) < 0 || begin_part(sink, name, err) < 0))
            return error_status(err);
        name = block + rows_batch_size(block);
        if (rows_writer_append(&self->writer, text_between(block, name), err) < 0)
            return error_status(err);
    }
    return 0;
}

static int write_parts(struct splitter self, struct error *err)
{
    static const struct sink_type sink = {.extension = "parts",
                                          .begin = begin,
                                          .encode = encode,
                                          .append = append,
                                          .commit = end_part};
    struct splitter *shared = &self;
    SCOPED_BUFFER query = {0};
    self.file = FILE_OUTPUT_CLOSED;
    if (self.folders)
        self.folders->size = 0;
    buffer_printf(&query, "%s", stage_output_source(self.stage_output, NULL).text);
    /* The letter makes every key sort as text, which keeps 1 and 1.0 apart. */
    for (uint32_t i = 0; self.is_sorted && i < self.count; i++) {
        buffer_printf(&query, "%smissing(", i ? "," : "/sort:");
        step_append_column(&query, self.columns[i]);
        buffer_printf(&query, "),concat('k',");
        step_append_column(&query, self.columns[i]);
        buffer_printf(&query, ")");
    }
    struct memory_output unused = memory_output_into(&(struct buffer){0});
    folder_remove(folder_of_parts(&self).text);
    if (buffer_check(&query, err) == 0 && folder_make(folder_of_parts(&self).text, err) == 0)
        work_query(&self.stage_output->stage->work, query.data,
                   (struct leaf){.sink = &sink, .sink_settings = &shared}, &unused.base, err);
    rows_writer_free(&self.writer);
    file_output_close(&self.file);
    buffer_free(&self.name);
    buffer_free(&self.places);
    key_table_free(&self.names);
    return err->code ? error_status(err) : 0;
}

static int split(struct splitter self, struct error *err)
{
    struct work *work = &self.stage_output->stage->work;
    struct error failure = {0};
    work_note(work, "splitting by %s", work->stage->values[self.key]);
    if (write_parts(self, &failure) != -NAME_RETURNS)
        return failure.code ? error_copy(err, &failure) : 0;
    self.is_sorted = true;
    return write_parts(self, err);
}

int stage_output_split(struct stage_output *stage_output, struct error *err)
{
    const struct stage_spec *stage = stage_output->stage->work.stage;
    return split((struct splitter){stage_output, KEY_EACH, &stage->values[KEY_EACH], .count = 1},
                 err);
}

int stage_output_partition(struct stage_output *stage_output, struct buffer *folders,
                           struct error *err)
{
    const struct write_order *order = &stage_output->stage->work.stage->order;
    return split((struct splitter){stage_output, KEY_PARTITION, order->partitions,
                                   order->partition_count, .folders = folders},
                 err);
}
