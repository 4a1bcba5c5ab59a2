#include "engine/base/utf8.h"
#include "formats/sources/merged_rows.h"

struct rewrite {
    struct output opening_catcher;
    struct buffer opening; /* what the sink writes before any row */
    struct merged_rows *rows;
    struct sink sink;
    struct summary *summaries;
    struct buffer part;
    struct arena scratch;
};

static int catch_opening(struct output *output, struct text bytes, struct error *err)
{
    struct rewrite *rewrite = (struct rewrite *)output;
    buffer_append_text(&rewrite->opening, bytes);
    return buffer_check(&rewrite->opening, err);
}

static int summarize(void *context, const struct cells *cells, struct error *err)
{
    struct rewrite *rewrite = context;
    for (uint32_t column = 0; column < cells->columns; column++)
        if (summary_add_vector(
                &rewrite->summaries[column],
                vector_of_cells(cells_column(cells, column), cells->rows, &rewrite->scratch),
                cells->rows, rewrite->sink.type->summary_parts, &rewrite->scratch, err) < 0)
            return error_status(err);
    arena_reset(&rewrite->scratch);
    return 0;
}

static int encode(void *context, const struct cells *cells, struct error *err)
{
    struct rewrite *rewrite = context;
    struct sink *sink = &rewrite->sink;
    rewrite->part.size = 0;
    arena_reset(&rewrite->scratch);
    if (sink_encode_cells(sink, cells, &rewrite->part, &rewrite->scratch, err) < 0 ||
        buffer_check(&rewrite->part, err) < 0)
        return error_status(err);
    if (!rewrite->part.size)
        return 0;
    return sink->type->append ? sink->type->append(sink, buffer_text(&rewrite->part), err)
                              : output_write_buffer(sink->output, &rewrite->part, err);
}

static int encode_to_end(struct rewrite *rewrite, enum merged_part part, struct error *err)
{
    struct sink *sink = &rewrite->sink;
    if (merged_rows_walk(rewrite->rows, part, encode, rewrite, err) < 0)
        return error_status(err);
    return sink->type->commit ? sink->type->commit(sink, err) : 0;
}

static int study(struct rewrite *rewrite, enum merged_part part, struct error *err)
{
    struct sink *sink = &rewrite->sink;
    const struct sink_type *own = sink->type;
    if (!own->needs_summaries)
        return 0;
    sink->summaries = rewrite->summaries;
    if (merged_rows_walk(rewrite->rows, part, summarize, rewrite, err) < 0)
        return error_status(err);
    const struct sink_type *survey = own->survey ? own->survey(sink) : NULL;
    if (!survey)
        return 0;
    sink->type = survey;
    int status =
        survey->begin(sink, err) < 0 ? error_status(err) : encode_to_end(rewrite, part, err);
    sink->type = own;
    return status;
}

static bool is_trimming(char c)
{
    return is_space(c) || c == '"';
}

/* A file that opens otherwise has a separator, a title or a wrapper that the sink would lose. */
static int check_opening(struct rewrite *rewrite, struct error *err)
{
    /* JSON opens only with its first row: as an array that is closed later, or as an object. */
    struct text opening = rewrite->opening.size ? buffer_text(&rewrite->opening)
                                                : text_of(rewrite->sink.type->commit ? "[" : "{");
    SCOPED_BUFFER head = {0};
    if (input_append(rewrite->rows->input, &head, 3 * opening.size + KIB, 0, err) < 0)
        return error_status(err);
    size_t at = utf8_mark_size(buffer_text(&head));
    for (size_t i = 0; i < opening.size; i++) {
        while (at < head.size && is_trimming(head.data[at]))
            at++;
        if (!is_trimming(opening.data[i]) &&
            (at == head.size || head.data[at++] != opening.data[i]))
            return error_set(err, EINVAL,
                             "%s cannot be added to: it does not start with \"%s\", as the new "
                             "rows need; write to another file, or say mode = replace",
                             rewrite->rows->merge->old.path, excerpt_of(opening).text);
    }
    return 0;
}

static int copy_old_bytes(struct rewrite *rewrite, struct output *output, struct error *err)
{
    struct buffer *block = &rewrite->part;
    char last = '\n';
    if (merged_rows_walk(rewrite->rows, MERGED_OLD, NULL, NULL, err) < 0)
        return error_status(err);
    for (uint64_t offset = 0;; offset += block->size) {
        block->size = 0;
        if (input_append(rewrite->rows->input, block, MIB, offset, err) < 0)
            return error_status(err);
        if (!block->size)
            return last == '\n' ? 0 : output->write(output, text_of("\n"), err);
        if (output_write_buffer(output, block, err) < 0)
            return error_status(err);
        last = block->data[block->size - 1];
    }
}

static int rewrite_file(struct rewrite *rewrite, struct output *output, struct error *err)
{
    struct merged_rows *rows = rewrite->rows;
    struct sink *sink = &rewrite->sink;
    bool has_old_text = sink->type->is_text && names_count(&rows->file_schema.columns);
    /* Where nothing closes the rows, as in CSV and JSON Lines, the old bytes stay as they are. */
    bool keeps_bytes = has_old_text && !rows->is_matched && !sink->type->commit;
    enum merged_part part = keeps_bytes ? MERGED_NEW : MERGED_ALL;
    if (study(rewrite, part, err) < 0 || sink->type->begin(sink, err) < 0 ||
        (has_old_text && check_opening(rewrite, err) < 0) ||
        (keeps_bytes ? copy_old_bytes(rewrite, output, err)
                     : output_write_buffer(output, &rewrite->opening, err)) < 0)
        return error_status(err);
    sink->output = output;
    if (encode_to_end(rewrite, part, err) < 0)
        return error_status(err);
    if (rows->input && input_verify(rows->input, &(struct error){0}) != 0)
        return error_set(err, EIO, "%s changed while rows were being added; run the stage again",
                         rows->merge->old.path);
    return 0;
}

int file_merge_write(const struct file_merge *merge, struct output *output, struct error *err)
{
    SCOPED_MERGED_ROWS rows = {0};
    if (merged_rows_open(&rows, merge, err) < 0)
        return error_status(err);
    /* Whoever reads the file relies on its schema. */
    SCOPED_BUFFER schema = {0};
    if (rows.input && merge->old.format->sink_settings &&
        merge->old.format->sink_settings(rows.input, &schema, err) < 0)
        return error_status(err);
    uint32_t width = names_count(&rows.columns);
    struct rewrite rewrite = {
        .opening_catcher = {catch_opening},
        .rows = &rows,
        .sink = {.type = merge->sink,
                 .output = &rewrite.opening_catcher,
                 .width = width,
                 .names = BUFFER_ITEMS(&rows.columns.strings, const char *),
                 .scratch_folder = merge->new.scratch_folder,
                 .settings = schema.data ? schema.data : merge->order->schema},
        .summaries = ARENA_NEW(&rows.arena, struct summary, width + 1)};
    if (!rewrite.summaries)
        return error_no_memory(err);
    int status = rewrite_file(&rewrite, output, err);
    if (merge->sink->release)
        merge->sink->release(&rewrite.sink);
    for (uint32_t column = 0; column < width; column++)
        summary_free(&rewrite.summaries[column]);
    buffer_free(&rewrite.opening);
    buffer_free(&rewrite.part);
    arena_free(&rewrite.scratch);
    return status;
}
