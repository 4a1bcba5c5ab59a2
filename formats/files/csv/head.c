#include "formats/files/csv/head.h"

#include "engine/base/utf8.h"
#include "formats/files/csv/aligned.h"

const char ROW_NAME_BYTES[SLACK_BYTES] = "row_name";

static const struct value *split(struct sample *base, uint32_t row)
{
    struct csv_sample *sample = (struct csv_sample *)base;
    return record_cells(&sample->records[row], &sample->syntax, sample->options, base->arena);
}

/* Lists the places, in characters, of unquoted separators. Returns how many have padding. */
static uint32_t find_separators(struct text line, char separator, struct buffer *places,
                                uint32_t *followed)
{
    uint32_t padded = 0, place = 0;
    bool quoted = false;
    for (size_t at = 0; at + 1 < line.size; place += (line.data[at++] & 0xc0) != 0x80) {
        quoted ^= line.data[at] == '"';
        if (quoted || line.data[at] != separator)
            continue;
        buffer_append(places, &place, sizeof place);
        padded += line.data[at + 1] == ' ' || (at && line.data[at - 1] == ' ');
    }
    *followed = padded + (line.size && (*line.data == ' ' || line.data[line.size - 1] == ' '));
    return padded;
}

/* Every separator of the header has a space beside it; or some do, and the next row's line up. */
static bool is_padded(const struct csv_sample *sample)
{
    const struct record *header = &sample->records[sample->base.header];
    char separator = sample->syntax.separator;
    if (separator == ' ' || !memchr(header->text.data, ' ', header->text.size))
        return false;
    SCOPED_BUFFER own = {0};
    SCOPED_BUFFER below = {0};
    uint32_t spaces, padded = find_separators(header->text, separator, &own, &spaces);
    if (padded && padded == BUFFER_COUNT(&own, uint32_t))
        return true;
    bool lines_up = own.size && spaces && sample->base.header + 1 < sample->base.count;
    for (uint32_t row = sample->base.header + 1;
         lines_up && row < MIN(sample->base.count, sample->base.header + 4); row++) {
        below.size = 0;
        find_separators(sample->records[row].text, separator, &below, &spaces);
        lines_up = !below.size || text_equal(buffer_text(&own), buffer_text(&below));
    }
    sample->base.arena->failed |= own.failed || below.failed;
    return lines_up;
}

/* Dashes, as a database's client puts them below each name. */
static bool is_rule(struct text line, struct text header, char separator)
{
    for (size_t at = 0; at < line.size; at++)
        if (line.data[at] != separator && !is_one_of(line.data[at], "-+: "))
            return false;
    return *line.data == '-' && memmem(line.data, line.size, "--", 2) &&
           (utf8_length(line) >= utf8_length(utf8_trim(header)) || separator == '|');
}

static void drop_rule(struct csv_sample *sample)
{
    struct sample *base = &sample->base;
    uint32_t row = base->header + 1;
    if (row >= base->count || sample->options->header == 0 ||
        !is_rule(sample->records[row].text, sample->records[row - 1].text,
                 sample->syntax.separator))
        return;
    sample->syntax.rule_hash = record_hash(&sample->records[row]);
    base->rows[row - 1].end = base->rows[row].end;
    for (base->count--; row < base->count; row++) {
        base->rows[row] = base->rows[row + 1];
        sample->records[row] = sample->records[row + 1];
    }
    uint32_t header = base->header;
    sample_find_header(base, false);
    base->header = header;
}

static void divide(struct csv_sample *sample, const struct head *head)
{
    struct sample *base = &sample->base;
    struct text text = window_text(&head->window);
    uint64_t offset = head->window.offset;
    bool at_end = head->window.at_end, after_gap = false;
    struct record record;
    base->count = 0;
    sample->syntax.comment = 0;
    while (base->count < SAMPLE_ROWS && text.size && offset < head->end &&
           record_find(text, at_end, &sample->syntax, &record)) {
        bool is_gap = record_is_gap(&record, &sample->syntax) || record_is_row_count(&record);
        if (!is_gap) {
            sample->records[base->count] = record;
            base->rows[base->count++] = grid_row_of(&record, offset, after_gap);
        }
        after_gap = is_gap;
        offset += record.size;
        text_take(&text, record.size);
        sample->syntax.comment = head->comment;
    }
    sample->syntax.comment = head->comment;
    base->is_complete = at_end || base->count == SAMPLE_ROWS || offset >= head->end;
    sample_find_header(base, head->finds_titles);
    drop_rule(sample);
}

static void learn_alignment(struct csv_sample *sample)
{
    struct sample *base = &sample->base;
    struct text lines[SAMPLE_ROWS], header = sample->records[base->header].text;
    uint32_t count = 0;
    for (uint32_t row = base->header + 1;
         row < base->count && !(count && base->rows[row].after_gap); row++)
        lines[count++] = sample->records[row].text;
    const struct value *names = aligned_learn(header, lines, count, &sample->syntax, base->arena);
    for (uint32_t row = base->header; names && row < base->count; row++) {
        struct record *record = &sample->records[row];
        struct grid_row *own = &base->rows[row];
        record->fields = row == base->header ? sample->syntax.most_fields
                                             : aligned_split(record->text, &sample->syntax, NULL,
                                                             &record->overflows);
        own->fields = own->cell_count = record->fields;
        own->cells = row == base->header ? names : NULL;
        base->usual_fields = sample->syntax.most_fields;
    }
}

static void take(struct csv_sample *sample, const struct head *head, char separator,
                 struct arena *arena)
{
    const struct read_options *options = head->options;
    sample->base.arena = arena;
    sample->base.split = split;
    sample->options = options;
    sample->syntax = (struct syntax){
        .separator = separator,
        .has_quotes = options->quoting ? options->quoting == QUOTING_DOUBLE : !options->is_aligned,
        .has_backslash_escapes = options->has_backslash_escapes,
        .is_aligned = options->is_aligned};
    divide(sample, head);
    if (sample->base.count && options->is_aligned)
        learn_alignment(sample);
    if (sample->base.count && is_padded(sample)) {
        sample->syntax.padded = true;
        divide(sample, head);
    }
}

bool sample_trails_separators(struct sample *sample, uint32_t width)
{
    uint32_t trailing = 0;
    for (uint32_t row = sample->header + 1; row < sample->count; row++) {
        const struct value *cells =
            sample->rows[row].fields == sample->usual_fields ? sample_cells(sample, row) : NULL;
        for (uint32_t column = width; cells && column < sample->usual_fields; column++)
            if (cells[column].type != VALUE_MISSING)
                return false;
        trailing += cells != NULL;
    }
    return trailing * 2 >= sample->count - sample->header;
}

bool sample_has_row_names(struct csv_sample *sample)
{
    struct sample *base = &sample->base;
    const struct record *header = &sample->records[base->header];
    uint32_t first = base->header + 1;
    bool is_quoted = *header->text.data == '"';
    /* One long row is as likely to be a fault, and a lone name may head numbers with commas. */
    if (base->count < first + (is_quoted ? 1 : 2) || (header->fields < 2 && !is_quoted))
        return false;
    for (uint32_t row = first; row < base->count; row++) {
        if (base->rows[row].fields != header->fields + 1)
            return false;
        for (uint32_t above = first; above < row; above++)
            if (text_equal(sample_text(base, row, 0), sample_text(base, above, 0)))
                return false;
    }
    return !sample_trails_separators(base, header->fields);
}

/* Higher for the separator that explains the rows better; 0 if it does not divide the header. */
static uint32_t score(struct csv_sample *csv)
{
    struct sample *sample = &csv->base;
    const struct grid_row *header = &sample->rows[sample->header];
    if (!sample->count || header->fields < 2 || header->is_broken)
        return 0;
    uint32_t agreeing = sample_rows_with_fields(sample, header->fields);
    /* Rows may end with a separator that the header lacks, or the other way round. */
    if (sample->usual_fields == header->fields + 1 &&
        (!sample_text(sample, sample->count - 1, header->fields).size || sample_has_row_names(csv)))
        agreeing += sample_rows_with_fields(sample, sample->usual_fields);
    if (!sample_text(sample, sample->header, header->fields - 1).size)
        agreeing += sample_rows_with_fields(sample, header->fields - 1);
    return agreeing * 2 + !sample->header;
}

/* The share of cells that are numbers or times, to break a tie. */
static double measure_share(struct sample *sample)
{
    uint32_t cells = 0, measures = 0;
    for (uint32_t row = sample->header + 1; row < sample->count; row++) {
        for (uint32_t column = 0; column < MIN(sample->rows[row].fields, LIMIT_COLUMNS); column++) {
            cells++;
            measures += sample_kind(sample, row, column) >= CELL_NUMBER;
        }
    }
    return cells ? (double)measures / cells : 0;
}

static void choose_separator(struct csv_sample *best, const struct head *head, struct arena *arena)
{
    struct text text = window_text(&head->window);
    char given = head->given_separator, usual = head->usual_separator;
    take(best, head, (char)(given ? given : usual), arena);
    uint32_t best_score = given ? 0 : score(best);
    for (const char *separator = given ? "" : ",|;\t"; *separator; separator++) {
        if (*separator == usual || !memchr(text.data, *separator, MIN(text.size, 4 * KIB)))
            continue;
        struct csv_sample other;
        take(&other, head, *separator, arena);
        uint32_t own = score(&other);
        /* Commas are common inside fields, so on a tie another separator is likelier. */
        if (own > best_score || (own && own == best_score && best->syntax.separator != '\t' &&
                                 measure_share(&other.base) >= measure_share(&best->base))) {
            *best = other;
            best_score = own;
        }
    }
}

int head_take_sample(struct head *head, struct csv_sample *out, struct arena *arena,
                     struct error *err)
{
    for (;;) {
        if (window_fill(&head->window, 4 * KIB, err) < 0)
            return error_status(err);
        size_t size = window_text(&head->window).size;
        arena_reset(arena);
        choose_separator(out, head, arena);
        if (arena->failed)
            return error_no_memory(err);
        if (out->base.is_complete || (size >= HEAD_BYTES && out->base.count))
            return 0;
        if (size > LIMIT_RECORD_BYTES + 2)
            return error_set(
                err, EINVAL, "%s",
                record_fault_text(&(struct record){.fault = RECORD_TOO_LONG}, &out->syntax));
        if (window_grow(&head->window, err) < 0)
            return error_status(err);
    }
}
