/* each = COLUMN. The rows are sorted by that column's text, so one file is open at a time. */
#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "engine/jobs/output/stage_output.h"

void part_name_append(struct buffer *name, struct text text)
{
    bool is_utf8 = utf8_valid_prefix(text) == text.size;
    if (!text.size)
        buffer_append_text(name, text_of("(empty)"));
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        /* A name that starts with . or _ would be passed over when its folder is queried. */
        if (byte < ' ' || strchr("/\\%\x7f", byte) || (byte > 0x7f && !is_utf8) ||
            (!at && strchr("._(", byte)))
            percent_append_byte(name, (char)byte);
        else
            buffer_append_byte(name, (char)byte);
    }
}

struct splitter {
    struct stage_output *stage_output;
    uint32_t column;
    struct buffer part; /* the name of the one being written, and its NUL */
    struct file_output file;
    struct rows_writer writer;
};

static struct splitter *splitter_of(const struct sink *sink)
{
    return *(struct splitter *const *)sink->settings;
}

static int begin(struct sink *sink, struct error *err)
{
    struct splitter *splitter = splitter_of(sink);
    const char *each = splitter->stage_output->stage->work.stage->values[KEY_EACH];
    SCOPED_NAMES names = {0};
    for (uint32_t column = 0; column < sink->width; column++)
        if (names_add(&names, text_of(sink->names[column]), err) < 0)
            return error_status(err);
    int column = names_find(&names, text_of(each));
    splitter->column = (uint32_t)column;
    return column < 0 ? error_set(err, EINVAL, "each: no column \"%s\"", each) : 0;
}

static bool have_same_text(struct value a, struct value b)
{
    struct value_room rooms[2];
    return (a.type == VALUE_MISSING) == (b.type == VALUE_MISSING) &&
           text_equal(value_text(a, &rooms[0]), value_text(b, &rooms[1]));
}

/* For each run of rows that share a value: the part's name, a NUL and the encoded rows. */
static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct value *values = cells_column(cells, splitter_of(sink)->column);
    for (uint32_t first = 0, end = 0; first < cells->rows; first = end) {
        while (end < cells->rows && have_same_text(values[first], values[end]))
            end++;
        struct value_room room;
        if (values[first].type == VALUE_MISSING)
            buffer_append_text(part, text_of("(missing)"));
        else
            part_name_append(part, value_text(values[first], &room));
        buffer_append_byte(part, '\0');
        struct cells run = {cells->values + first, end - first, cells->columns, cells->stride};
        if (rows_batch_encode_cells(&run, part, err) < 0)
            return error_status(err);
    }
    return 0;
}

static int end_part(struct sink *sink, struct error *err)
{
    struct splitter *splitter = splitter_of(sink);
    if (!splitter->part.size)
        return 0;
    if (rows_writer_finish(&splitter->writer, err) < 0)
        return error_status(err);
    /* Only a write that is to be resumed reads the parts after a crash. */
    if (splitter->stage_output->stage->work.stage->source)
        return sync_batch_add(&splitter->stage_output->sync_batch, &splitter->file, err);
    file_output_close(&splitter->file);
    return 0;
}

static int begin_part(struct sink *sink, const char *name, struct error *err)
{
    struct splitter *splitter = splitter_of(sink);
    splitter->part.size = 0;
    buffer_append(&splitter->part, name, strlen(name) + 1);
    if (strlen(name) > NAME_MAX)
        return error_set(err, EINVAL, "each: the value \"%s\" is too long to name a file",
                         excerpt_of(text_of(name)).text);
    struct path path = path_of("%s/parts/%s", splitter->stage_output->folder.text, name);
    if (buffer_check(&splitter->part, err) < 0 ||
        file_output_open(&splitter->file, path.text, err) < 0)
        return error_status(err);
    return rows_writer_begin(&splitter->writer, &splitter->file.base.output, sink->names,
                             sink->width, err);
}

static int append(struct sink *sink, struct text runs, struct error *err)
{
    struct splitter *splitter = splitter_of(sink);
    for (const char *name = runs.data; name < runs.data + runs.size;) {
        const char *block = name + strlen(name) + 1;
        if (!text_equal(buffer_text(&splitter->part), text_between(name, block)) &&
            (end_part(sink, err) < 0 || begin_part(sink, name, err) < 0))
            return error_status(err);
        name = block + rows_batch_size(block);
        if (rows_writer_append(&splitter->writer, text_between(block, name), err) < 0)
            return error_status(err);
    }
    return 0;
}

int stage_output_split(struct stage_output *stage_output, struct error *err)
{
    static const struct sink_type sink = {.extension = "parts",
                                          .begin = begin,
                                          .encode = encode,
                                          .append = append,
                                          .commit = end_part};
    struct work *work = &stage_output->stage->work;
    struct splitter splitter = {.stage_output = stage_output, .file = FILE_OUTPUT_CLOSED},
                    *shared = &splitter;
    SCOPED_BUFFER column = {0};
    step_append_column(&column, work->stage->values[KEY_EACH]);
    if (buffer_check(&column, err) < 0)
        return error_status(err);
    /* The letter makes every key sort as text, which keeps 1 and 1.0 apart. */
    struct path query =
        path_of("%s/sort:missing(%s),concat('k',%s)", stage_output_source(stage_output, NULL).text,
                column.data, column.data);
    work_note(work, "splitting by %s", work->stage->values[KEY_EACH]);
    struct memory_output unused = memory_output_into(&column);
    int status =
        work_query(work, query.text, (struct leaf){.sink = &sink, .sink_settings = &shared},
                   &unused.base, err);
    rows_writer_free(&splitter.writer);
    file_output_close(&splitter.file);
    buffer_free(&splitter.part);
    return status;
}
