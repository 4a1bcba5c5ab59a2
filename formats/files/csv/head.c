#include "formats/files/csv/head.h"

#include "engine/base/utf8.h"
#include "engine/values/number.h"

enum { MOST_TITLE_ROWS = 24 };
enum cell_kind { CELL_EMPTY, CELL_WORDS, CELL_NUMBER, CELL_TIME };

const struct value *sample_cells(struct sample *sample, uint32_t row)
{
    struct sample_row *own = &sample->rows[row];
    if (!own->cells && !own->record.fault && own->record.fields <= 2 * LIMIT_COLUMNS)
        own->cells = record_split(&own->record, &sample->syntax, sample->arena);
    return own->cells;
}

static struct text cell_text(struct sample *sample, uint32_t row, uint32_t column)
{
    const struct value *cells = sample_cells(sample, row);
    if (!cells || column >= sample->rows[row].record.fields || cells[column].type == VALUE_MISSING)
        return text_of("");
    return utf8_trim(value_bytes(cells[column]));
}

static enum cell_kind cell_kind(struct sample *sample, uint32_t row, uint32_t column)
{
    struct value value;
    struct text text = cell_text(sample, row, column);
    enum reading reading = text_read(text, 0, sample->arena, &value);
    if (reading == READ_MARKER || reading == READ_OTHER)
        return reading == READ_MARKER ? CELL_EMPTY : CELL_WORDS;
    return (reading == READ_OK ? value_is_time(value) : reading >= READ_OPEN_ORDER) ? CELL_TIME
                                                                                    : CELL_NUMBER;
}

/* What the cells below a row hold, if most agree; else words. */
static enum cell_kind kind_below(struct sample *sample, uint32_t row, uint32_t column)
{
    uint32_t counts[4] = {0};
    while (++row < sample->count)
        if (sample->rows[row].record.fields == sample->usual_fields)
            counts[cell_kind(sample, row, column)]++;
    enum cell_kind most = counts[CELL_TIME] > counts[CELL_NUMBER] ? CELL_TIME : CELL_NUMBER;
    return counts[most] > counts[CELL_WORDS] ? most : counts[CELL_WORDS] ? CELL_WORDS : CELL_EMPTY;
}

static uint32_t filled_cells(struct sample *sample, uint32_t row)
{
    uint32_t filled = 0;
    for (uint32_t column = 0; column < MIN(sample->rows[row].record.fields, 2 * LIMIT_COLUMNS);
         column++)
        filled += cell_text(sample, row, column).size > 0;
    return filled;
}

/* The cell as an integer, or -1. */
static int64_t cell_integer(struct sample *sample, uint32_t row, uint32_t column)
{
    struct value value;
    bool is_number = number_read(cell_text(sample, row, column), DIALECT_POINT, sample->arena,
                                 &value) == READ_OK;
    return is_number && value.type == VALUE_DECIMAL && !value.scale ? value.units : -1;
}

static bool is_year(int64_t number)
{
    return number >= 1800 && number <= 2200;
}

static bool is_percentage(struct text text)
{
    return text.size && text.data[text.size - 1] == '%';
}

/* Years and percentages over other numbers, and 0, 1, 2 ..., are names. */
static bool is_numeric_name(struct sample *sample, uint32_t row, uint32_t column, int64_t ordinal)
{
    if (is_percentage(cell_text(sample, row, column)))
        return row + 1 == sample->count || !is_percentage(cell_text(sample, row + 1, column));
    int64_t number = cell_integer(sample, row, column);
    if (is_year(number))
        return row + 1 == sample->count || !is_year(cell_integer(sample, row + 1, column));
    return number == ordinal && (ordinal || cell_integer(sample, row, column + 1) == 1);
}

struct row_evidence {
    uint32_t names; /* cells unlike the numbers or times below them */
    uint32_t data;  /* cells like them */
    bool has_time;
};

static struct row_evidence weigh_row(struct sample *sample, uint32_t row, bool even_if_only_words)
{
    struct row_evidence evidence = {0};
    int64_t ordinal = 0;
    uint32_t fields = MIN(sample->rows[row].record.fields, LIMIT_COLUMNS), measures = 0;
    for (uint32_t column = 0; column < fields; column++)
        measures += cell_kind(sample, row, column) >= CELL_NUMBER;
    for (uint32_t column = 0; column < fields && (measures || even_if_only_words); column++) {
        enum cell_kind own = cell_kind(sample, row, column),
                       below = kind_below(sample, row, column);
        bool is_name = own == CELL_NUMBER && is_numeric_name(sample, row, column, ordinal);
        ordinal += own == CELL_NUMBER;
        if (own >= CELL_NUMBER && !is_name && (own == below || below == CELL_EMPTY)) {
            evidence.data++;
            evidence.has_time |= own == CELL_TIME && below == CELL_TIME;
        } else if (own != CELL_EMPTY && below >= CELL_NUMBER) {
            evidence.names++;
        }
    }
    return evidence;
}

static bool repeats_below(struct sample *sample, uint32_t row)
{
    for (uint32_t column = 0; column < MIN(sample->rows[row].record.fields, LIMIT_COLUMNS);
         column++) {
        if (cell_kind(sample, row, column) != CELL_WORDS)
            continue;
        for (uint32_t below = row + 1; below < sample->count; below++)
            if (text_equal(cell_text(sample, row, column), cell_text(sample, below, column)) &&
                !text_equal(sample->rows[row].record.text, sample->rows[below].record.text))
                return true;
    }
    return false;
}

enum header_verdict sample_judge_header(struct sample *sample)
{
    struct row_evidence evidence = weigh_row(sample, sample->header, false);
    if (!evidence.data || evidence.names)
        return HEADER_NAMES;
    return evidence.has_time || repeats_below(sample, sample->header) ? HEADER_DATA : HEADER_UNSURE;
}

/* Whether the row is clearly not one of the table's, whose header has `names` names. */
static bool may_be_title(struct sample *sample, uint32_t row, uint32_t names, bool set_apart)
{
    uint32_t filled = filled_cells(sample, row);
    if (sample->rows[row].record.fields != sample->usual_fields)
        return filled < names || set_apart || row == 0;
    return filled < names ? filled * 2 <= names + 1 && cell_text(sample, row, 0).size
                          : set_apart && names == 2;
}

static bool is_header_below_titles(struct sample *sample, uint32_t header)
{
    const struct sample_row *rows = sample->rows;
    uint32_t names = filled_cells(sample, header);
    if (rows[header].record.fields != sample->usual_fields || names < 2 ||
        names * 2 <= sample->usual_fields)
        return false;
    bool set_apart = false, only_phrases = true;
    for (uint32_t row = header; row-- > 0;) {
        set_apart |= rows[row + 1].after_blank &&
                     !(header + 1 < sample->count && rows[header + 1].after_blank);
        if (!may_be_title(sample, row, names, set_apart))
            return false;
        struct text first = cell_text(sample, row, 0);
        only_phrases &=
            filled_cells(sample, row) == 1 &&
            (set_apart || rows[row].record.fields > 2 || memchr(first.data, ' ', first.size));
    }
    struct row_evidence evidence = weigh_row(sample, header, true);
    return !evidence.data && (evidence.names || only_phrases);
}

static uint32_t find_header(struct sample *sample)
{
    /* Two full rows of one width are a table, whatever follows. */
    if (sample->count < 2 || (sample->rows[0].record.fields == sample->rows[1].record.fields &&
                              filled_cells(sample, 0) > 2 && filled_cells(sample, 1) > 2 &&
                              filled_cells(sample, 0) * 2 > sample->rows[0].record.fields + 1))
        return 0;
    for (uint32_t row = 1; row < MIN(sample->count, MOST_TITLE_ROWS + 1); row++)
        if (is_header_below_titles(sample, row))
            return row;
    return 0;
}

static uint32_t rows_with_fields(const struct sample *sample, uint32_t fields)
{
    uint32_t count = 0;
    for (uint32_t row = 0; row < sample->count; row++)
        count += sample->rows[row].record.fields == fields && !sample->rows[row].record.fault;
    return count;
}

/* The commonest number of fields above one; among equals, the last seen. */
static uint32_t find_usual_fields(const struct sample *sample)
{
    uint32_t usual = 1, best = 0;
    for (uint32_t row = 0; row < sample->count; row++) {
        uint32_t fields = sample->rows[row].record.fields;
        uint32_t count = fields > 1 && fields != usual ? rows_with_fields(sample, fields) : 0;
        if (count && count >= best) {
            usual = fields;
            best = count;
        }
    }
    return usual;
}

/* Whether every separator outside quotes has a space after it. */
static bool is_padded(struct text header, char separator)
{
    bool quoted = false, any = false;
    for (size_t at = 0; at + 1 < header.size; at++) {
        quoted ^= header.data[at] == '"';
        if (!quoted && header.data[at] == separator && header.data[at + 1] != ' ')
            return false;
        any |= !quoted && header.data[at] == separator;
    }
    return any && separator != ' ';
}

static void divide(struct sample *sample, struct text text, bool at_end, bool find_titles)
{
    struct record record;
    bool after_blank = false;
    sample->count = 0;
    while (sample->count < SAMPLE_RECORDS && text.size &&
           record_find(text, at_end, &sample->syntax, &record)) {
        bool is_blank = record_is_blank(&record, &sample->syntax);
        if (!is_blank)
            sample->rows[sample->count++] = (struct sample_row){record, after_blank, NULL};
        after_blank = is_blank;
        text = (struct text){text.data + record.size, text.size - record.size};
    }
    sample->is_complete = at_end || sample->count == SAMPLE_RECORDS;
    sample->usual_fields = find_usual_fields(sample);
    sample->header = find_titles ? find_header(sample) : 0;
}

void sample_take(struct sample *sample, struct text text, bool at_end, char separator,
                 bool find_titles, struct arena *arena)
{
    sample->syntax = (struct syntax){.separator = separator};
    sample->arena = arena;
    divide(sample, text, at_end, find_titles);
    if (sample->count && is_padded(sample->rows[sample->header].record.text, separator)) {
        sample->syntax.padded = true;
        divide(sample, text, at_end, find_titles);
    }
}

uint32_t sample_score(struct sample *sample)
{
    if (!sample->count)
        return 0;
    const struct record *header = &sample->rows[sample->header].record;
    if (header->fields < 2 || header->fault)
        return 0;
    uint32_t agreeing = rows_with_fields(sample, header->fields);
    /* Rows may end with a separator that the header lacks, or the other way round. */
    if (sample->usual_fields == header->fields + 1 &&
        !cell_text(sample, sample->count - 1, header->fields).size)
        agreeing += rows_with_fields(sample, sample->usual_fields);
    if (!cell_text(sample, sample->header, header->fields - 1).size)
        agreeing += rows_with_fields(sample, header->fields - 1);
    return agreeing * 2 + !sample->header;
}

double sample_measure_share(struct sample *sample)
{
    uint32_t cells = 0, measures = 0;
    for (uint32_t row = sample->header + 1; row < sample->count; row++) {
        for (uint32_t column = 0; column < MIN(sample->rows[row].record.fields, LIMIT_COLUMNS);
             column++) {
            cells++;
            measures += cell_kind(sample, row, column) >= CELL_NUMBER;
        }
    }
    return cells ? (double)measures / cells : 0;
}
