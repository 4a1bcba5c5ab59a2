/* One object on each line, with every key: alone for JSON Lines, inside an array for JSON. */
#include "engine/values/nested.h"
#include "engine/vectors/narrow.h"
#include "formats/files/gaps.h"
#include "formats/files/json/json.h"
#include "formats/files/pieces.h"

#include <math.h>
#include <stdlib.h>

struct json_writer {
    struct gaps gaps; /* with the quotes that strings need */
    bool has_rows;
};

/* A column's values, without their quotes. */
struct printed_column {
    struct piece texts;
    uint8_t *is_bare; /* for each row, whether it is no string; NULL if all are strings */
};

static int begin(struct sink *sink, struct error *err)
{
    struct json_writer *writer = sink->state = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    struct buffer *gaps = &writer->gaps.bytes;
    bool in_array = sink->type == &json_sink;
    buffer_append_text(gaps, text_of(in_array ? ",\n{" : "{"));
    for (uint32_t column = 0; column < sink->width; column++) {
        buffer_fill(gaps, ',', column > 0);
        nested_append_string(gaps, text_of(sink->names[column]));
        buffer_append_text(gaps, text_of(":\""));
        gaps_end(&writer->gaps);
        buffer_append_byte(gaps, '"');
    }
    buffer_append_text(gaps, text_of(in_array ? "}" : "}\n"));
    gaps_end(&writer->gaps);
    return buffer_check(gaps, err);
}

static bool is_string(enum value_type type)
{
    return type == VALUE_DATE || type == VALUE_TIME ||
           (type >= VALUE_TEXT && type != VALUE_WIDE && type != VALUE_NESTED);
}

static void escape(struct printed_column *printed, uint32_t rows, struct arena *arena)
{
    static const struct special_bytes special = {{'"', '\\', '"', '"', '"'}};
    if (!piece_has_special(printed->texts, 0, rows, &special))
        return;
    struct piece texts = printed->texts = piece_copy(printed->texts, rows, arena);
    for (uint32_t row = 0; texts.texts && row < rows; row++)
        if (!printed->is_bare || !printed->is_bare[row])
            piece_set(texts, row,
                      nested_escape((struct text){texts.texts[row], texts.sizes[row]}, arena));
}

static void mark_bare(struct printed_column *printed, const struct vector *vector, uint32_t rows,
                      struct arena *arena)
{
    static const char null[SLACK_BYTES] = "null";
    if ((is_string(vector->type) && !vector->flags) ||
        !(printed->is_bare = arena_alloc(arena, rows)))
        return;
    memset(printed->is_bare, !is_string(vector->type), rows);
    if (!vector->flags || !(printed->texts = piece_copy(printed->texts, rows, arena)).texts)
        return;
    for (uint32_t row = 0; row < rows; row++) {
        if (vector->flags[row])
            printed->is_bare[row] = !is_string(vector_cell(vector, row).type);
        if (vector->flags[row] == ROW_MISSING)
            piece_set(printed->texts, row, (struct text){null, strlen(null)});
    }
}

static int check_finite(const struct vector *vector, uint32_t rows, const char *name,
                        struct error *err)
{
    for (uint32_t row = 0; (vector->type == VALUE_DOUBLE || vector->cells) && row < rows; row++) {
        struct value value = vector_cell(vector, row);
        if (value.type == VALUE_DOUBLE && !isfinite(value.real))
            return error_set(err, EINVAL,
                             "column \"%s\" holds %s, which JSON has no number for; concat() "
                             "makes text of it",
                             excerpt_of(text_of(name)).text,
                             isnan(value.real) ? "NaN" : "an infinity");
    }
    return 0;
}

static bool narrows(const struct summary *summary)
{
    enum column_type type = summary_type(summary);
    return type >= COLUMN_BOOL && type <= COLUMN_DOUBLE;
}

static bool writes_alike(const struct summary *a, const struct summary *b)
{
    return narrows(a) == narrows(b);
}

static int encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                  struct error *err)
{
    SCOPED_ARENA arena = {0};
    size_t width = columns->count;
    uint32_t rows = columns->rows;
    struct piece *pieces = ARENA_NEW(&arena, struct piece, 2 * width + 1);
    if (!pieces)
        return error_no_memory(err);
    const uint8_t *was_bare = NULL;
    for (size_t column = 0; column < width; column++) {
        const struct vector *given = columns->items[column];
        bool is_verbatim = false;
        const struct vector *vector = narrows(&sink->summaries[column])
                                          ? vector_narrow(given, rows, &is_verbatim, &arena)
                                          : given;
        if (check_finite(vector, rows, sink->names[column], err) < 0)
            return error_status(err);
        struct printed_column printed = {
            .texts = piece_printed(is_verbatim ? given : vector, rows, &arena)};
        mark_bare(&printed, vector, rows, &arena);
        if (vector_is_text(vector) || vector->type == VALUE_BYTES || vector->cells)
            escape(&printed, rows, &arena);
        pieces[2 * column] = piece_between(gap_before(sink->state, column), was_bare,
                                           printed.is_bare, 1, rows, &arena);
        pieces[2 * column + 1] = printed.texts;
        was_bare = printed.is_bare;
    }
    pieces[2 * width] =
        piece_between(gap_before(sink->state, width), was_bare, NULL, 0, rows, &arena);
    return pieces_join(pieces, 2 * width + 1, rows, &arena, part, err);
}

/* Every row was encoded with a comma in front, which for the first becomes the bracket. */
static int append_to_array(struct sink *sink, struct text part, struct error *err)
{
    struct json_writer *writer = sink->state;
    if (!writer->has_rows && part.size) {
        writer->has_rows = true;
        part = (struct text){part.data + 1, part.size - 1};
        if (sink->output->write(sink->output, text_of("["), err) < 0)
            return error_status(err);
    }
    return sink->output->write(sink->output, part, err);
}

static int close_array(struct sink *sink, struct error *err)
{
    const struct json_writer *writer = sink->state;
    return sink->output->write(sink->output, text_of(writer->has_rows ? "\n]\n" : "[]\n"), err);
}

const struct sink_type json_sink = {.extension = "json",
                                    .is_text = true,
                                    .needs_summaries = true,
                                    .begin = begin,
                                    .encode_columns = encode,
                                    .append = append_to_array,
                                    .commit = close_array,
                                    .release = gaps_release,
                                    .writes_alike = writes_alike};

const struct sink_type jsonl_sink = {.extension = "jsonl",
                                     .is_text = true,
                                     .needs_summaries = true,
                                     .begin = begin,
                                     .encode_columns = encode,
                                     .release = gaps_release,
                                     .writes_alike = writes_alike};
