/* Settles a file's syntax and columns from its head. */
#include "formats/files/grid/probe.h"
#include "engine/base/utf8.h"
#include "formats/files/csv/comments.h"

#include <strings.h>

/* So many records of several lines are no accident of stray quotes. */
enum { MANY_RECORDS = 8 };

struct csv_probe {
    struct grid_probe base;
    struct head head;
    struct csv_sample sample;
    struct csv_grid grid;
    struct arena arena;
};

/* Takes Excel's "sep=;" line, if the text starts with one. */
static int take_separator_line(struct window *window, char *separator, struct error *err)
{
    if (window_fill(window, 8, err) < 0)
        return error_status(err);
    struct text text = window_text(window);
    size_t quote = text.size && *text.data == '"', end = 5 + 2 * quote;
    if (text.size <= end || strncasecmp(text.data + quote, "sep=", 4) != 0)
        return 0;
    char named = text.data[quote + 4], after = text.data[end];
    if (named <= 0 || strchr("\"\r\n", named) || (after != '\r' && after != '\n' && after != named))
        return 0;
    if (!*separator)
        *separator = named;
    return window_skip_line(window, err);
}

static int take_first_sample(struct csv_probe *self, struct error *err)
{
    struct head *head = &self->head;
    if (window_begin_text(&head->window, err) < 0 ||
        take_separator_line(&head->window, &head->given_separator, err) < 0)
        return error_status(err);
    for (int line = 0; line < head->options->skip; line++)
        if (window_skip_line(&head->window, err) < 0)
            return error_status(err);
    return comments_take_sample(head, &self->sample, &self->arena, err);
}

/* What the grid needs to read on from the sample. */
static void adopt_sample(struct csv_probe *self)
{
    self->sample.syntax.usual_fields = self->sample.base.usual_fields;
    self->base.usual_mark = self->sample.syntax.separator == ';' ? 0 : DIALECT_POINT;
}

static int resample(struct grid_probe *probe, struct range section)
{
    struct csv_probe *self = (struct csv_probe *)probe;
    window_seek(&self->head.window, section.begin);
    self->head.end = section.end;
    self->head.finds_titles = false;
    if (head_take_sample(&self->head, &self->sample, &self->arena, probe->grid->err) < 0)
        return error_status(probe->grid->err);
    adopt_sample(self);
    return 0;
}

/* Whether the sample has quotes that would make no sense as ordinary characters. */
static bool shows_quoting(struct csv_sample *sample, uint64_t measures)
{
    uint32_t swallowing = 0;
    for (uint32_t row = sample->base.header; row < sample->base.count; row++) {
        const struct record *record = &sample->records[row];
        if (record->fault || !memchr(record->text.data, '"', record->text.size))
            continue;
        if (record_swallows_rows(record, &sample->syntax, measures)) {
            swallowing++;
            continue;
        }
        const struct value *cells = sample_cells(&sample->base, row);
        for (uint32_t column = 0; cells && column < record->fields; column++) {
            struct text text = value_bytes(cells[column]);
            if (text.size && (memchr(text.data, sample->syntax.separator, text.size) ||
                              memchr(text.data, sample->syntax.line_end, text.size)))
                return true;
        }
        if (row == sample->base.header && *record->text.data == '"')
            return true;
    }
    return swallowing >= MANY_RECORDS && swallowing * 2 > sample->base.count;
}

static int add_row_name(struct grid_row *header, struct arena *arena, struct error *err)
{
    struct value *names = ARENA_NEW(arena, struct value, header->cell_count + 1);
    if (!names)
        return error_no_memory(err);
    names[0] = value_of_bytes(VALUE_TEXT, ROW_NAME, 0);
    memcpy(names + 1, header->cells, header->cell_count * sizeof *names);
    header->cells = names;
    header->fields = ++header->cell_count;
    return 0;
}

static int write_syntax(struct grid_probe *probe, struct layout *layout, struct grid_row *header)
{
    struct csv_probe *self = (struct csv_probe *)probe;
    struct sample *sample = probe->sample;
    struct syntax *syntax = &self->sample.syntax;
    const struct record *first = &self->sample.records[sample->header];
    if (header->cell_count && sample_has_row_names(&self->sample) &&
        add_row_name(header, &self->arena, probe->grid->err) < 0)
        return -ENOMEM;
    syntax->layout = *layout;
    uint32_t width = syntax->layout.width = syntax->most_fields = header->fields;
    if (sample->usual_fields > width && sample_trails_separators(sample, width))
        syntax->most_fields = sample->usual_fields;
    syntax->usual_fields = sample->usual_fields <= syntax->most_fields && width > 1
                               ? MAX(sample->usual_fields, width)
                               : width;
    if (sample->header && first[-1].fields < width)
        syntax->title_hash = record_hash(&first[-1]);
    syntax->line_end = first->size && first->text.data[first->size - 1] == '\r' ? '\r' : '\n';
    syntax->keeps_blank = probe->options->blank == LINES_KEEP;
    syntax->doubts_quotes = syntax->has_quotes && !probe->options->quoting &&
                            !shows_quoting(&self->sample, probe->shape.measures);
    for (const struct record *each = first; each < self->sample.records + sample->count; each++)
        syntax->may_escape_line_ends |= each->text.data[each->text.size - 1] == '\\';
    syntax->header_size = layout->has_header ? (uint32_t)first->text.size : 0;
    buffer_append(&probe->file_schema->syntax, syntax, sizeof *syntax);
    buffer_append(&probe->file_schema->syntax, first->text.data, syntax->header_size);
    return 0;
}

static int check_first_row(const struct csv_sample *sample, struct error *err)
{
    const struct record *first = &sample->records[sample->base.header];
    if (sample->options->header == 0)
        return 0;
    if (utf8_valid_prefix(first->text) < first->text.size)
        return error_set(err, EINVAL, NOT_UTF8);
    return first->fault ? error_set(err, EINVAL, "in the header, %s",
                                    record_fault_text(first, &sample->syntax))
                        : 0;
}

static int probe_file(struct csv_probe *self, uint64_t *offset, struct error *err)
{
    const struct sample *sample = &self->sample.base;
    const struct read_options *options = self->head.options;
    *offset = 0;
    if (options->is_aligned && options->has_backslash_escapes)
        return error_set(err, EINVAL, "read:escape=backslash does not go with read:sep=spaces");
    if (take_first_sample(self, err) < 0)
        return error_status(err);
    self->base.start = self->head.window.offset;
    if (!sample->count) {
        *offset = self->base.start + window_text(&self->head.window).size;
        buffer_append(&self->base.file_schema->syntax, &self->sample.syntax, sizeof(struct syntax));
        return 0;
    }
    *offset = sample->rows[sample->header].offset;
    adopt_sample(self);
    return check_first_row(&self->sample, err) < 0 ? error_status(err)
                                                   : grid_probe(&self->base, offset);
}

int csv_probe(struct input *input, const struct read_options *options, char usual_separator,
              struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    struct csv_probe self = {
        .base = {input, options, file_schema, &self.grid.base, &self.sample.base,
                 .head_bytes = HEAD_BYTES, .resample = resample, .write_syntax = write_syntax,
                 .scan = csv_scan},
        .head = {{.input = input},
                 UINT64_MAX,
                 options,
                 options->separator,
                 usual_separator,
                 .finds_titles = options->skip == SETTING_OPEN && options->header != 0},
        .grid = csv_grid_of(input, &self.sample.syntax, options, err)};
    int status = probe_file(&self, offset, err);
    window_free(&self.head.window);
    window_free(&self.grid.window);
    arena_free(&self.arena);
    return status;
}
