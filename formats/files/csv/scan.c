/* Reads a split: regular records a block at a time through the index, and the others one by one. */
#include "engine/base/utf8.h"
#include "formats/files/csv/fields.h"
#include "formats/files/csv/footer.h"
#include "formats/files/csv/irregular.h"
#include "formats/files/grid/ranges.h"

enum { SPAN_AFTER_IRREGULAR = 256, LONGEST_SPAN = 1 << 20, GUESS_LOOKAHEAD = 4096 };

struct csv_reader {
    struct scan *scan;
    const struct syntax *syntax;
    struct window window;
    indexer *find_ends;
    struct buffer ends;
    struct index index;
    struct fields fields;
    struct irregular irregular;
    bool checks_quotes; /* the block may have a quote that swallows lines */
    size_t span;        /* how much to index at a time */
    /* A line that starts like this may be blank, a comment, or the header again. */
    bool is_odd_start[256];
    uint64_t header_start, header_mask;
};

ALWAYS_INLINE bool starts_oddly(const struct csv_reader *reader, const char *line)
{
    return (UNLIKELY(reader->is_odd_start[(uint8_t)*line]) &&
            (*line != reader->syntax->separator || reader->is_odd_start[(uint8_t)line[1]])) ||
           (load_u64(line) & reader->header_mask) == reader->header_start;
}

/* A line of the usual number of fields whose start or end calls for a closer look. */
ALWAYS_INLINE bool is_odd(const struct csv_reader *reader, const char *block, const uint32_t *ends)
{
    const struct syntax *syntax = reader->syntax;
    bool odd = starts_oddly(reader, block + (uint32_t)(ends[-1] + 1));
    if (UNLIKELY(syntax->usual_fields > syntax->layout.width)) {
        uint32_t end = ends[syntax->usual_fields - 1],
                 spare = syntax->usual_fields - syntax->layout.width;
        odd |= end - (block[end - 1] == '\r') - ends[syntax->layout.width - 1] != spare;
    }
    return odd;
}

/* Whether an odd line is an ordinary record all the same, as one that starts with a space is. */
static bool is_ordinary(const struct csv_reader *reader, const char *block, const uint32_t *ends)
{
    const struct syntax *syntax = reader->syntax;
    struct record line = {.text = text_between(block + (uint32_t)(ends[-1] + 1),
                                               block + ends[syntax->usual_fields - 1])};
    line.text.size -= line.text.size && line.text.data[line.text.size - 1] == '\r';
    struct text header = syntax_header(reader->scan->file_schema);
    return syntax->usual_fields == syntax->layout.width && !record_may_be_no_row(&line, syntax) &&
           !(header.size && line.text.size >= header.size && line.text.size <= header.size + 3 &&
             !memcmp(line.text.data + line.text.size - header.size, header.data, header.size));
}

/* Emits the rows gathered, which end just before the index's place `next`. */
static int flush(struct csv_reader *reader, uint32_t next)
{
    struct fields *fields = &reader->fields;
    uint32_t end = reader->index.ends[(int64_t)next - 1] + 1;
    int status = fields->batch.count
                     ? footer_emit(reader->scan, &fields->batch, &reader->irregular.ahead.base,
                                   fields->block_offset + end)
                     : 0;
    fields->batch.count = 0;
    return status;
}

/*
 * If every line ends where the usual number of fields would have it, and there are no more line
 * ends than those, then every line has that number.
 */
static bool is_uniform(const struct csv_reader *reader, const char *block)
{
    const struct index *index = &reader->index;
    uint32_t width = reader->syntax->usual_fields;
    if ((uint64_t)index->lines * width > index->count)
        return false;
    const uint32_t *ends = index->ends, *last = ends + (size_t)index->lines * width;
    char line_end = reader->syntax->line_end;
    if (width > reader->syntax->layout.width) {
        while (ends < last && block[ends[width - 1]] == line_end && !is_odd(reader, block, ends))
            ends += width;
        return ends == last;
    }
    for (const char *line = block; ends < last; line++, ends += width) {
        if (UNLIKELY(starts_oddly(reader, line)))
            return false;
        line = block + ends[width - 1];
        if (UNLIKELY(*line != line_end))
            return false;
    }
    return true;
}

static int take_uniform_lines(struct csv_reader *reader)
{
    uint32_t width = reader->syntax->usual_fields, next = 0;
    int status = 0;
    reader->fields.stride = width;
    for (uint32_t left = reader->index.lines; left && status == 0;) {
        uint32_t count = MIN(left, BATCH_ROWS);
        for (uint32_t row = 0; row < count; row++)
            reader->fields.firsts[row] = next + row * width;
        reader->fields.batch.count = count;
        next += count * width;
        left -= count;
        status = flush(reader, next);
    }
    window_advance(&reader->window, reader->index.ends[next - 1] + 1);
    return status;
}

static bool is_regular(const struct csv_reader *reader, const char *block, uint32_t first,
                       uint32_t last)
{
    const uint32_t *ends = reader->index.ends + first;
    uint32_t begin = ends[-1] + 1, size = reader->index.ends[last] - begin;
    return last + 1 - first == reader->syntax->usual_fields &&
           (!is_odd(reader, block, ends) || is_ordinary(reader, block, ends)) &&
           !(reader->checks_quotes && memchr(block + begin, reader->syntax->line_end, size));
}

/* Whether the index shows what irregular_gap_matters() would find: one row, and a blank line. */
static bool is_double_spaced(const struct csv_reader *reader, const char *block, uint32_t blank,
                             size_t valid)
{
    const struct syntax *syntax = reader->syntax;
    const uint32_t *ends = reader->index.ends + blank, width = syntax->usual_fields;
    if (blank + width + 1 >= reader->index.count || ends[width + 1] >= valid)
        return false;
    for (uint32_t field = 1; field <= width + 1; field++)
        if ((block[ends[field]] == syntax->line_end) != (field >= width))
            return false;
    const char *row = block + ends[0] + 1, *end = block + ends[width];
    return ends[width + 1] - ends[width] == 1U + (end[1] == '\r' && syntax->line_end == '\n') &&
           ends[width] - ends[width - 1] > 1U + (end[-1] == '\r') && !starts_oddly(reader, row) &&
           text_has_digit(text_between(row, end));
}

/* Takes the lines that start before `stop` and end before `valid`, one at a time. */
static int take_lines(struct csv_reader *reader, const char *block, size_t stop, size_t valid)
{
    const uint32_t *ends = reader->index.ends;
    struct fields *fields = &reader->fields;
    uint32_t first = 0, line_start = 0;
    fields->stride = 0;
    int status = 0;
    for (uint32_t at = 0;
         at < reader->index.count && ends[at] < valid && line_start < stop && !status; at++) {
        if (block[ends[at]] != reader->syntax->line_end)
            continue;
        uint32_t size = ends[at] + 1 - line_start;
        uint64_t next = reader->window.offset + size;
        if (is_regular(reader, block, first, at)) {
            fields->firsts[fields->batch.count++] = first;
            status = fields->batch.count == BATCH_ROWS ? flush(reader, at + 1) : 0;
        } else if (size > 2 || !is_space(block[line_start]) || reader->syntax->keeps_blank ||
                   (!is_double_spaced(reader, block, at, valid) &&
                    irregular_gap_matters(&reader->irregular, &reader->window, size))) {
            /* The whole line is at hand, so this reads nothing and leaves the block in place. */
            struct window line = reader->window;
            line.bytes.size = line.used + size;
            line.at_end = true;
            if ((status = flush(reader, first)) == 0)
                status = irregular_read(&reader->irregular, &line);
            /* The index is wrong past a comment with a quote, or past a section's header. */
            if (status == 0 && line.offset != next) {
                window_seek(&reader->window, line.offset);
                return 0;
            }
        }
        window_advance(&reader->window, size);
        line_start += size;
        first = at + 1;
    }
    return status ? status : flush(reader, first);
}

static int index_span(struct csv_reader *reader, struct text block)
{
    reader->ends.size = 0;
    if (!buffer_reserve(&reader->ends, (block.size + 80) * sizeof(uint32_t)))
        return error_no_memory(reader->scan->err);
    reader->index.ends = BUFFER_ITEMS(&reader->ends, uint32_t) + 1;
    reader->index.ends[-1] = UINT32_MAX;
    reader->find_ends(block, reader->syntax->separator, reader->syntax->line_end, &reader->index);
    reader->checks_quotes = reader->syntax->doubts_quotes && reader->index.has_quoted_line_ends;
    reader->fields.block = block.data;
    reader->fields.block_offset = reader->window.offset;
    return 0;
}

/* Moves on by at least one record, or else widens the span. */
static int take_span(struct csv_reader *reader)
{
    struct window *window = &reader->window;
    const struct index *index = &reader->index;
    struct text block = window_text(window);
    uint64_t offset = window->offset, stop = reader->scan->split->end - offset;
    block.size = MIN(block.size, reader->span);
    /* Past the split's end, only the line that crosses it is wanted. */
    if (stop < block.size && stop > SPAN_AFTER_IRREGULAR &&
        reader->span <= reader->scan->block_bytes)
        block.size = stop;
    if (index_span(reader, block) < 0)
        return -ENOMEM;
    size_t valid = index->regular;
    const char *backslash = index->has_high_bytes ? memchr(block.data, '\\', valid) : NULL;
    bool has_escape = backslash && reader->syntax->has_backslash_escapes;
    reader->fields.may_have_nulls = backslash || reader->scan->options->nulls;
    if (index->has_high_bytes)
        valid = utf8_valid_prefix(
            text_between(block.data, has_escape ? backslash : block.data + valid));
    /* Where CR alone ends lines, the index would take the LF of a CR LF for a blank one. */
    if (reader->syntax->line_end == '\r' && valid && block.data[valid - 1] == '\r')
        valid -= valid == window_text(window).size || block.data[valid] == '\n';
    bool is_sound = !index->count || index->ends[index->count - 1] < valid;
    int status = index->lines && is_sound && !reader->checks_quotes && block.size <= stop &&
                         is_uniform(reader, block.data)
                     ? take_uniform_lines(reader)
                     : take_lines(reader, block.data, stop, valid);
    if (status || window->offset != offset) {
        reader->span = MAX(reader->span, MIN(reader->span * 2, reader->scan->block_bytes));
        return status;
    }
    bool is_cut_short = valid + 4 > block.size && index->regular == block.size && !has_escape &&
                        !(window->at_end && block.size == window_text(window).size);
    if (is_cut_short && reader->span < LONGEST_SPAN) {
        reader->span *= 2;
        return 0;
    }
    /* Indexing far ahead is wasted if the next record is irregular too. */
    reader->span = MIN(SPAN_AFTER_IRREGULAR, reader->scan->block_bytes);
    return irregular_read(&reader->irregular, window);
}

/* If the first quote in `text` looks like one that closes a field, returns its offset; else 0. */
static size_t find_closing_quote(struct text text, char separator)
{
    const char *end = text.data + text.size, *after = text.data, *quote;
    do {
        if (!(quote = memchr(after, '"', (size_t)(end - after))))
            return 0;
        for (after = quote; after < end && *after == '"';)
            after++;
    } while ((after - quote) % 2 == 0);
    bool starts_field = quote == text.data || quote[-1] == separator || is_space(quote[-1]);
    bool ends_field = after < end && (*after == separator || *after == '\n' || *after == '\r');
    return ends_field && !starts_field ? (size_t)(after - text.data) : 0;
}

/* Moves to where a record most likely starts: after a line end, unless that seems to be in quotes.
 */
static int guess_start(struct csv_reader *reader)
{
    struct window *window = &reader->window;
    struct error *err = reader->scan->err;
    for (int line = 0; line < 2; line++) {
        if (window_skip_line_before(window, reader->scan->split->end, err) < 0 ||
            window_fill(window, GUESS_LOOKAHEAD, err) < 0)
            return error_status(err);
        struct text ahead = window_text(window);
        ahead.size = MIN(ahead.size, GUESS_LOOKAHEAD);
        size_t closed_at = line || !reader->syntax->has_quotes
                               ? 0
                               : find_closing_quote(ahead, reader->syntax->separator);
        if (!closed_at)
            break;
        window_advance(window, closed_at);
    }
    return 0;
}

static void learn_odd_starts(struct csv_reader *reader)
{
    struct text header = syntax_header(reader->scan->file_schema);
    const char starts[] = {reader->syntax->separator, ' ', '\t', '\r', '\n', '\v', '\f', '\xef'};
    for (size_t i = 0; i < sizeof starts; i++)
        reader->is_odd_start[(uint8_t)starts[i]] = true;
    reader->is_odd_start[(uint8_t)reader->syntax->comment] |= reader->syntax->comment != 0;
    reader->is_odd_start['-'] |= reader->syntax->rule_hash != 0;
    reader->is_odd_start['('] |= reader->syntax->layout.width == 1;
    reader->header_mask = load_prefix(&(uint64_t){UINT64_MAX}, header.size);
    reader->header_start = header.size ? load_prefix(header.data, header.size) : 1;
}

static int scan_rows(struct scan *scan)
{
    struct split *split = scan->split;
    struct csv_reader reader = {
        .scan = scan,
        .syntax = syntax_of(scan->file_schema),
        .window = {.input = scan->input, .offset = split->begin - !split->exact},
        .find_ends = index_choose(),
        .fields = {.batch.ops = &fields_ops,
                   .syntax = syntax_of(scan->file_schema),
                   .options = scan->options,
                   .dialects = (const uint8_t *)scan->file_schema->dialects.data,
                   .index = &reader.index},
        .index.ignores_quotes = !syntax_of(scan->file_schema)->has_quotes,
        .irregular = irregular_of(scan),
        .span = scan->block_bytes};
    struct window *window = &reader.window;
    learn_odd_starts(&reader);
    int status = split->exact ? 0 : guess_start(&reader);
    split->started_at = status ? OFFSET_UNKNOWN : window->offset;
    while (status == 0 && reader.syntax->layout.width && window->offset < split->end) {
        if (window_text(window).size < (reader.syntax->is_aligned ? 1 : reader.span))
            status = window_fill(window, MAX(reader.span, scan->block_bytes), scan->err);
        if (status || !window_text(window).size)
            break;
        status = reader.syntax->is_aligned ? irregular_read(&reader.irregular, window)
                                           : take_span(&reader);
    }
    split->stopped_at = window->offset;
    split->outlasts_growth = scan->options->footer <= 0 && !reader.irregular.has_met_end &&
                             window_follows_whole_line(window);
    if (status == GUESS_ABANDONED)
        split->started_at = OFFSET_UNKNOWN;
    window_free(window);
    buffer_free(&reader.ends);
    irregular_free(&reader.irregular);
    return status;
}

int csv_scan(struct scan *scan)
{
    return ranges_scan(scan, scan_rows);
}
