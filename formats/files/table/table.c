#include "formats/files/table/table.h"

/* One long value must not widen every row; it runs over instead. */
enum { GAP = 2, WIDEST_PADDING = 200 };

struct column_form {
    uint32_t width;
    bool to_the_right;
};

static struct column_form form_of(const struct sink *sink, uint32_t column)
{
    const struct summary *summary = &sink->summaries[column];
    enum column_type type = summary_type(summary);
    uint32_t name_width = text_show(text_of(sink->names[column]), NULL);
    return (struct column_form){MIN(MAX(summary->width, name_width), WIDEST_PADDING),
                                type >= COLUMN_INTEGER && type <= COLUMN_DOUBLE};
}

/* `owed` is padding that is written only if something follows it on the line. */
static void put_cell(struct column_form form, struct text text, size_t *owed, struct buffer *out)
{
    uint32_t width = text_show(text, NULL), padding = form.width - MIN(width, form.width);
    *owed += form.to_the_right ? padding : 0;
    if (text.size) {
        buffer_fill(out, ' ', *owed);
        text_show(text, out);
        *owed = 0;
    }
    *owed += GAP + (form.to_the_right ? 0 : padding);
}

static int begin(struct sink *sink, struct error *err)
{
    struct buffer forms = {0};
    SCOPED_BUFFER text = {0};
    size_t owed = 0;
    for (uint32_t column = 0; column < sink->width; column++) {
        struct column_form form = form_of(sink, column);
        buffer_append(&forms, &form, sizeof form);
        put_cell(form, text_of(sink->names[column]), &owed, &text);
    }
    buffer_fill(&text, '\n', sink->width > 0);
    text.failed |= forms.failed;
    sink->state = forms.data;
    return output_write_buffer(sink->output, &text, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct column_form *forms = sink->state;
    for (uint32_t row = 0; row < cells->rows; row++) {
        size_t owed = 0;
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value_room room;
            put_cell(forms[column], value_text(cells_column(cells, column)[row], &room), &owed,
                     part);
        }
        buffer_append_byte(part, '\n');
    }
    return buffer_check(part, err);
}

static void release(struct sink *sink)
{
    buffer_free(&(struct buffer){.data = sink->state});
}

const struct sink_type table_sink = {.extension = "txt",
                                     .is_text = true,
                                     .needs_summaries = true,
                                     .keeps_markers = true,
                                     .summary_parts = SUMMARY_WIDTH,
                                     .begin = begin,
                                     .encode = encode,
                                     .release = release};
