/* Reads a split a block of lines at a time. Fixed fields are cut only when they are asked for. */
#include "formats/files/text/lines.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/dialect.h"

/* A named group, and what it matched in each row. */
struct capture {
    uint32_t group;
    struct text *texts;
};

struct lines {
    struct batch batch;
    struct scan *scan;
    struct text_syntax syntax;
    uint32_t width, capacity;
    struct window window;
    const char *block;
    uint64_t block_offset;
    bool is_ascii; /* the block is, so that a position is an offset */
    struct text rows[BATCH_ROWS];

    const struct fixed_field **fields; /* for each column */
    struct capture *captures;          /* the same */
    uint32_t *wanted, wanted_count;    /* the columns whose groups are kept */
    struct matcher matcher;

    struct window ahead; /* stays a footer's length in front */
    bool in_footer;
};

static struct text without_return(struct text line)
{
    line.size -= line.size && line.data[line.size - 1] == '\r';
    return line;
}

int line_take(struct window *window, char line_end, struct text *out, struct error *err)
{
    for (;;) {
        struct text text = window_text(window);
        const char *end = text.size ? memchr(text.data, line_end, text.size) : NULL;
        if (end || window->at_end || text.size > LIMIT_RECORD_BYTES) {
            *out = end ? text_between(text.data, end) : text;
            window_advance(window, out->size + (end != NULL));
            *out = without_return(*out);
            return text.size > 0;
        }
        if (window_grow(window, err) < 0)
            return error_status(err);
    }
}

static struct text cut_field(struct text line, const struct fixed_field *field, bool is_ascii)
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
    const struct lines *lines = (struct lines *)batch;
    enum text_cut cut = lines->syntax.cut;
    const struct text *texts = cut == CUT_PATTERN ? lines->captures[column].texts : lines->rows;
    struct vector *vector = texts ? vector_new(VALUE_TEXT, rows.count, arena) : NULL;
    if (!vector)
        return &VECTOR_MISSING;
    vector->dialect = (uint8_t)lines->scan->file_schema->dialects.data[column];
    for (uint32_t i = 0; i < rows.count; i++) {
        struct text text = texts[rows.rows[i]];
        if (cut == CUT_FIXED)
            text = cut_field(text, lines->fields[column], lines->is_ascii);
        vector->texts[i] = text.data;
        vector->sizes[i] = (uint32_t)text.size;
        if (!text.size && cut != CUT_NONE)
            vector_set_irregular(vector, i, value_missing());
    }
    return vector;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct lines *lines = (struct lines *)batch;
    return (struct origin){.offset = lines->block_offset +
                                     (uint64_t)(lines->rows[row].data - lines->block)};
}

static int flush(struct lines *lines)
{
    int status = lines->batch.count ? lines->scan->emit(lines->scan, &lines->batch) : 0;
    lines->batch.count = 0;
    return status;
}

static bool is_blank(struct text line)
{
    for (size_t at = 0; at < line.size; at++)
        if (!is_space(line.data[at]))
            return false;
    return true;
}

/* Moves the look-ahead past lines that are not blank. If they run out, the footer has begun. */
static int look_ahead(struct lines *lines, int count)
{
    while (count && !lines->in_footer) {
        struct text line = {0};
        int found = line_take(&lines->ahead, lines->syntax.line_end, &line, lines->scan->err);
        if (found < 0)
            return found;
        lines->in_footer = !found;
        count -= !is_blank(line);
    }
    return 0;
}

/* Returns 1 if the line matches, and keeps its groups for the next row. */
static int match_line(struct lines *lines, struct text line, struct error *err)
{
    const struct regex *pattern = lines->scan->options->pattern;
    int found = lines->is_ascii ? matcher_find_ascii(&lines->matcher, pattern, line, 0, err)
                                : matcher_find(&lines->matcher, pattern, line, 0, err);
    for (uint32_t i = 0; found > 0 && i < lines->wanted_count; i++) {
        const struct capture *capture = &lines->captures[lines->wanted[i]];
        capture->texts[lines->batch.count] = matcher_group(&lines->matcher, line, capture->group);
    }
    return found;
}

static int reject(struct lines *lines, const char *reason, bool has_end)
{
    struct scan *scan = lines->scan;
    int status = flush(lines);
    bool unfinished = !has_end && (!reason || input_is_recent(scan->input));
    return status ? status
                  : scan->reject(scan, lines->window.offset,
                                 unfinished ? "the last line is still being written" : reason,
                                 unfinished);
}

static int reject_mismatch(struct lines *lines, struct text line, bool has_end)
{
    struct error why = {0};
    if (match_line(lines, line, &why) < 0 && why.code != EINVAL)
        return error_copy(lines->scan->err, &why);
    error_record(&why, EINVAL, "the line \"%s\" does not match the pattern", excerpt_of(line).text);
    return reject(lines, why.message, has_end);
}

/* The line is at the window's offset. */
static int take_line(struct lines *lines, struct text line, bool has_end, struct error *scratch)
{
    if (lines->in_footer || (lines->syntax.cut != CUT_NONE && is_blank(line)))
        return 0;
    if (!has_end && input_grew(lines->scan->input))
        return reject(lines, NULL, has_end);
    if (!lines->is_ascii && utf8_valid_prefix(line) < line.size)
        return reject(lines, NOT_UTF8, has_end);
    if (lines->syntax.cut == CUT_PATTERN && match_line(lines, line, scratch) <= 0)
        return reject_mismatch(lines, line, has_end);
    lines->rows[lines->batch.count++] = line;
    return lines->batch.count == lines->capacity ? flush(lines) : 0;
}

/* The block holds whole lines. */
static int take_block(struct lines *lines, struct text block)
{
    struct scan *scan = lines->scan;
    struct error scratch = {0};
    lines->block = block.data;
    lines->block_offset = lines->window.offset;
    lines->is_ascii = utf8_is_ascii(block);
    int status = 0;
    for (const char *at = block.data, *stop = at + block.size;
         status == 0 && at < stop && lines->window.offset < scan->split->end;) {
        const char *end = memchr(at, lines->syntax.line_end, (size_t)(stop - at));
        struct text line = text_between(at, end ? end : stop);
        size_t size = line.size + (end != NULL);
        line = without_return(line);
        if (UNLIKELY(line.size > LIMIT_RECORD_BYTES))
            return (status = flush(lines))
                       ? status
                       : scan->refuse(scan, lines->window.offset, TOO_LONG_RECORD);
        status = take_line(lines, line, end != NULL, &scratch);
        if (scan->options->footer > 0 && status == 0 && !is_blank(line))
            status = look_ahead(lines, 1);
        window_advance(&lines->window, size);
        at += size;
    }
    return status ? status : flush(lines);
}

static int take_blocks(struct lines *lines)
{
    struct scan *scan = lines->scan;
    struct window *window = &lines->window;
    lines->ahead = (struct window){.input = scan->input, .offset = window->offset};
    int status = scan->options->footer > 0 ? look_ahead(lines, scan->options->footer + 1) : 0;
    while (status == 0 && window->offset < scan->split->end) {
        if (window_fill(window, scan->block_bytes, scan->err) < 0)
            return error_status(scan->err);
        struct text block = window_text(window);
        if (!block.size)
            break;
        const char *last = memrchr(block.data, lines->syntax.line_end, block.size);
        if (last)
            status = take_block(lines, text_between(block.data, last + 1));
        else if (window->at_end || block.size > LIMIT_RECORD_BYTES + 1)
            status = take_block(lines, block);
        else
            status = window_grow(window, scan->err);
    }
    return status;
}

/* Moves to the first line that starts in the split. Returns 0 if none does. */
static int find_start(struct lines *lines)
{
    struct window *window = &lines->window;
    while (window->offset < lines->scan->split->end) {
        if (window_fill(window, lines->scan->block_bytes, lines->scan->err) < 0)
            return error_status(lines->scan->err);
        struct text text = window_text(window);
        const char *end = text.size ? memchr(text.data, lines->syntax.line_end, text.size) : NULL;
        window_advance(window, end ? (size_t)(end + 1 - text.data) : text.size);
        if (end || window->at_end)
            return 1;
    }
    return 0;
}

static bool prepare_columns(struct lines *lines, struct arena *arena)
{
    const struct read_options *options = lines->scan->options;
    lines->fields = ARENA_NEW(arena, const struct fixed_field *, lines->width);
    lines->captures = ARENA_NEW(arena, struct capture, lines->width);
    lines->wanted = ARENA_NEW(arena, uint32_t, lines->width);
    if (arena->failed)
        return false;
    uint32_t column = 0;
    for (const struct fixed_field *field = options->fixed; field; field = field->next)
        lines->fields[column++] = field;
    for (uint32_t group = 1; options->pattern && column < lines->width; group++) {
        if (!regex_group_name(options->pattern, group))
            continue;
        if (!lines->scan->wanted || lines->scan->wanted[column]) {
            lines->captures[column] =
                (struct capture){group, arena_alloc(arena, lines->capacity * sizeof(struct text))};
            lines->wanted[lines->wanted_count++] = column;
        }
        column++;
    }
    return !arena->failed;
}

int lines_scan(struct scan *scan)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    struct split *split = scan->split;
    uint32_t width = names_count(&scan->file_schema->columns);
    SCOPED_ARENA arena = {0};
    struct lines lines = {.batch.ops = &ops,
                          .scan = scan,
                          .syntax = *text_syntax_of(scan->file_schema),
                          .width = width,
                          .capacity = batch_rows_for(width),
                          .window = {.input = scan->input, .offset = split->begin - !split->exact}};
    if (!prepare_columns(&lines, &arena))
        return error_no_memory(scan->err);
    int status = split->exact ? 1 : find_start(&lines);
    split->started_at = status > 0 ? lines.window.offset : OFFSET_UNKNOWN;
    if (status > 0)
        status = take_blocks(&lines);
    split->stopped_at = lines.window.offset;
    split->outlasts_growth = scan->options->footer <= 0 && window_follows_whole_line(&lines.window);
    window_free(&lines.window);
    window_free(&lines.ahead);
    matcher_free(&lines.matcher);
    return status;
}
