#include "formats/files/text/fields.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/text/logfmt.h"

static struct text cut_fixed(struct text line, const struct fixed_field *field, bool is_ascii)
{
    size_t before = field->first - 1, width = field->last - before;
    if (!is_ascii) {
        line = utf8_skip(line, before);
        return utf8_trim(text_between(line.data, utf8_skip(line, width).data));
    }
    const char *begin = line.data + MIN(before, line.size);
    const char *end = line.data + MIN(before + width, line.size);
    while (begin < end && is_space(*begin))
        begin++;
    while (begin < end && is_space(end[-1]))
        end--;
    return text_between(begin, end);
}

static const struct vector *load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena)
{
    const struct line_fields *self = (struct line_fields *)batch;
    const struct read_options *options = self->scan->options;
    enum text_cut cut = self->cut;
    const struct text *texts = cut <= CUT_FIXED ? self->rows : self->texts[column];
    struct vector *vector = texts ? vector_new(VALUE_TEXT, rows.count, arena) : NULL;
    if (!vector)
        return &VECTOR_MISSING;
    vector->dialect = (uint8_t)self->scan->file_schema->dialects.data[column];
    for (uint32_t i = 0; i < rows.count; i++) {
        struct text text = texts[rows.rows[i]];
        if (cut == CUT_FIXED)
            text = cut_fixed(text, self->fixed[column], self->is_ascii);
        vector->texts[i] = text.data;
        vector->sizes[i] = (uint32_t)text.size;
        if ((!text.size && cut != CUT_NONE && !(cut == CUT_LOGFMT && text.data)) ||
            UNLIKELY(read_options_is_null(options, text)))
            vector_set_irregular(vector, i, value_missing());
    }
    return vector;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct line_fields *self = (struct line_fields *)batch;
    return (struct origin){.offset =
                               self->block_offset + (uint64_t)(self->rows[row].data - self->block)};
}

int line_fields_init(struct line_fields *self, struct scan *scan)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    const struct read_options *options = scan->options;
    struct arena *arena = &self->setup;
    self->batch.ops = &ops;
    self->scan = scan;
    self->cut = text_syntax_of(scan->file_schema)->cut;
    self->width = names_count(&scan->file_schema->columns);
    self->capacity = batch_rows_for(self->width);
    self->texts = ARENA_NEW(arena, struct text *, self->width + 1);
    self->wanted = ARENA_NEW(arena, uint32_t, self->width);
    self->fixed = ARENA_NEW(arena, const struct fixed_field *, self->width);
    self->groups = ARENA_NEW(arena, uint32_t, self->width);
    const struct fixed_field *field = options->fixed;
    for (uint32_t column = 0, group = 0; column < self->width && !arena->failed; column++) {
        self->fixed[column] = field;
        field = field ? field->next : NULL;
        while (options->pattern && !regex_group_name(options->pattern, ++group))
            continue;
        self->groups[column] = group;
        if (self->cut <= CUT_FIXED || scan->discover || (scan->wanted && !scan->wanted[column]))
            continue;
        self->texts[column] = arena_alloc(arena, self->capacity * sizeof(struct text));
        self->wanted[self->wanted_count++] = column;
    }
    return arena->failed ? error_no_memory(scan->err) : 0;
}

void line_fields_free(struct line_fields *self)
{
    matcher_free(&self->matcher);
    key_table_free(&self->late_keys);
    arena_free(&self->arena);
    arena_free(&self->setup);
}

static int cut_by_pattern(struct line_fields *self, struct text line, struct error *fault)
{
    const struct regex *pattern = self->scan->options->pattern;
    int found = self->is_ascii ? matcher_find_ascii(&self->matcher, pattern, line, 0, fault)
                               : matcher_find(&self->matcher, pattern, line, 0, fault);
    if (found < 0)
        return fault->code == EINVAL ? LINE_IS_BAD : error_copy(self->scan->err, fault);
    for (uint32_t i = 0; found && i < self->wanted_count; i++)
        self->texts[self->wanted[i]][self->batch.count] =
            matcher_group(&self->matcher, line, self->groups[self->wanted[i]]);
    return found ? LINE_FITS : LINE_DOES_NOT_FIT;
}

static int cut_log_line(struct line_fields *self, struct text line)
{
    struct text fields[MOST_LOG_COLUMNS];
    if (!text_cut_log(self->cut)->split(line, fields, &self->arena))
        return LINE_DOES_NOT_FIT;
    for (uint32_t i = 0; i < self->wanted_count; i++)
        self->texts[self->wanted[i]][self->batch.count] = fields[self->wanted[i]];
    return LINE_FITS;
}

/* The line fits, and has a key that the schema lacks. */
static int meet_late_keys(struct line_fields *self, struct text line)
{
    struct scan *scan = self->scan;
    struct logfmt_pair pair;
    int status = 0;
    for (bool is_first = true; status == 0 && logfmt_take(&line, is_first, &pair) == LOGFMT_PAIR;
         is_first = false) {
        if (key_table_find(&scan->file_schema->columns.exact, pair.key) != KEY_ABSENT ||
            key_table_find(&self->late_keys, pair.key) != KEY_ABSENT)
            continue;
        if (scan_watches(scan, pair.key, &self->arena))
            return scan->found_late(scan);
        if (!scan->discover)
            continue;
        if (self->width + self->late_keys.count >= LIMIT_COLUMNS)
            return error_set(scan->err, EINVAL, "%s: " TOO_MANY_COLUMNS,
                             input_file(scan->input)->path);
        status = key_table_add(&self->late_keys, pair.key) == KEY_ABSENT
                     ? error_no_memory(scan->err)
                     : scan->discover(scan, pair.key);
    }
    return MIN(status, 0);
}

static int cut_logfmt(struct line_fields *self, struct text line, struct error *fault)
{
    const struct key_table *columns = &self->scan->file_schema->columns.exact;
    struct text rest = line, repeated = {0};
    struct logfmt_pair pair;
    enum logfmt_step step;
    bool has_late_key = false;
    for (uint32_t i = 0; i < self->wanted_count; i++)
        self->texts[self->wanted[i]][self->batch.count] = (struct text){0};
    while ((step = logfmt_take(&rest, rest.data == line.data, &pair)) == LOGFMT_PAIR) {
        uint32_t column = key_table_find(columns, pair.key);
        has_late_key |= column == KEY_ABSENT;
        self->last_column = MIN(column, self->width);
        if (!self->texts[self->last_column])
            continue;
        struct text *field = &self->texts[column][self->batch.count];
        struct text value = logfmt_decode(pair.value, &self->arena);
        repeated = field->data && !text_equal(*field, value) ? pair.key : repeated;
        *field = value;
    }
    if (step == LOGFMT_BAD)
        return LINE_DOES_NOT_FIT;
    if (repeated.data) {
        error_record(fault, EINVAL, "the key \"%s\" has two different values",
                     excerpt_of(repeated).text);
        return LINE_IS_BAD;
    }
    return has_late_key ? meet_late_keys(self, line) : LINE_FITS;
}

int line_fields_cut(struct line_fields *self, struct text line, struct error *fault)
{
    self->last_column = self->width - 1;
    if (!self->is_ascii && utf8_valid_prefix(line) < line.size) {
        error_record(fault, EINVAL, NOT_UTF8);
        return LINE_IS_BAD;
    }
    return self->cut <= CUT_FIXED     ? LINE_FITS
           : self->cut == CUT_PATTERN ? cut_by_pattern(self, line, fault)
           : self->cut == CUT_LOGFMT  ? cut_logfmt(self, line, fault)
                                      : cut_log_line(self, line);
}

void line_fields_extend(struct line_fields *self, uint32_t row, uint32_t column, struct text more)
{
    struct text *field = self->texts[column] ? &self->texts[column][row] : NULL;
    char *joined = field ? arena_alloc(&self->arena, field->size + more.size) : NULL, *to = joined;
    if (!joined)
        return;
    to = field->size ? mempcpy(to, field->data, field->size) : to;
    for (size_t at = 0; at < more.size; at++) {
        bool is_return = more.data[at] == '\r';
        if (is_return && text_syntax_of(self->scan->file_schema)->line_end == '\r')
            *to++ = '\n';
        else if (!is_return || more.data[at + 1] != '\n')
            *to++ = more.data[at];
    }
    *field = text_between(joined, to);
}

void line_fields_explain(const struct line_fields *self, struct text line, struct error *fault)
{
    const struct log_type *log = text_cut_log(self->cut);
    error_record(fault, EINVAL, "the line \"%s\" does not match %s%s", excerpt_of(line).text,
                 log                        ? log->description
                 : self->cut == CUT_PATTERN ? "the pattern"
                                            : "logfmt's key=value pairs",
                 self->scan->options->is_multiline
                     ? ""
                     : "; read:multiline=yes adds such lines to the record above");
}
