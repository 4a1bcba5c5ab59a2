#include "formats/files/grid/sample.h"

#include "engine/base/limits.h"
#include "engine/values/number.h"

enum { MOST_TITLE_ROWS = 24, MOST_UNITS_ROWS = 4 };

const struct value *sample_cells(struct sample *sample, uint32_t row)
{
    struct grid_row *own = &sample->rows[row];
    if (!own->cells && !own->is_broken && sample->split && own->fields <= 2 * LIMIT_COLUMNS)
        own->cells = sample->split(sample, row);
    return own->cells;
}

static struct value cell_at(struct sample *sample, uint32_t row, uint32_t column)
{
    const struct value *cells = sample_cells(sample, row);
    return cells && column < sample->rows[row].cell_count ? cells[column] : value_missing();
}

struct text sample_text(struct sample *sample, uint32_t row, uint32_t column)
{
    return cell_text_of(cell_at(sample, row, column), sample->arena);
}

enum cell_kind sample_kind(struct sample *sample, uint32_t row, uint32_t column)
{
    return cell_kind_of(cell_at(sample, row, column), sample->arena);
}

static uint32_t cells_in(const struct sample *sample, uint32_t row)
{
    return MIN(sample->rows[row].cell_count, LIMIT_COLUMNS);
}

/* What the cells below a row hold, if most agree; else words. */
static enum cell_kind kind_below(struct sample *sample, uint32_t row, uint32_t column)
{
    uint32_t counts[CELL_TIME + 1] = {0};
    while (++row < sample->count)
        if (sample->rows[row].fields == sample->usual_fields)
            counts[sample_kind(sample, row, column)]++;
    enum cell_kind most = counts[CELL_TIME] > counts[CELL_NUMBER] ? CELL_TIME : CELL_NUMBER;
    return counts[most] > counts[CELL_WORDS] ? most : counts[CELL_WORDS] ? CELL_WORDS : CELL_EMPTY;
}

static uint32_t filled_cells(struct sample *sample, uint32_t row)
{
    uint32_t filled = 0;
    for (uint32_t column = 0; column < cells_in(sample, row); column++)
        filled += sample_text(sample, row, column).size > 0;
    return filled;
}

/* The cell as an integer, or -1. */
static int64_t cell_integer(struct sample *sample, uint32_t row, uint32_t column)
{
    struct value value;
    bool is_number = number_read(sample_text(sample, row, column), DIALECT_POINT, sample->arena,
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
    if (is_percentage(sample_text(sample, row, column)))
        return row + 1 == sample->count || !is_percentage(sample_text(sample, row + 1, column));
    int64_t number = cell_integer(sample, row, column);
    if (is_year(number))
        return row + 1 == sample->count || !is_year(cell_integer(sample, row + 1, column));
    return number == ordinal && (ordinal || cell_integer(sample, row, column + 1) == 1);
}

struct row_votes sample_vote(struct sample *sample, uint32_t row)
{
    struct row_votes votes = {0};
    int64_t ordinal = 0;
    for (uint32_t column = 0; column < cells_in(sample, row); column++) {
        enum cell_kind own = sample_kind(sample, row, column);
        enum cell_kind below = own == CELL_EMPTY ? own : kind_below(sample, row, column);
        bool is_name = own == CELL_NUMBER && is_numeric_name(sample, row, column, ordinal);
        ordinal += own == CELL_NUMBER;
        if (own >= CELL_NUMBER && !is_name && (own == below || below == CELL_EMPTY)) {
            votes.data++;
            votes.has_time |= own == CELL_TIME && below == CELL_TIME;
        } else if (below >= CELL_NUMBER) {
            *(own == CELL_MARKER ? &votes.markers : &votes.names) += 1;
        }
    }
    return votes;
}

static uint64_t row_hash(struct sample *sample, uint32_t row)
{
    const struct value *cells = sample_cells(sample, row);
    return cells ? cells_hash(cells, sample->rows[row].cell_count, sample->arena) : 0;
}

static bool repeats_below(struct sample *sample, uint32_t row)
{
    for (uint32_t below = row + 1; below < sample->count; below++) {
        if (row_hash(sample, below) == row_hash(sample, row))
            continue;
        for (uint32_t column = 0; column < cells_in(sample, row); column++)
            if (text_equal(sample_text(sample, row, column), sample_text(sample, below, column)) &&
                sample_kind(sample, row, column) == CELL_WORDS)
                return true;
    }
    return false;
}

static bool has_only_words(struct sample *sample, uint32_t row)
{
    for (uint32_t column = 0; column < cells_in(sample, row); column++)
        if (sample_kind(sample, row, column) != CELL_WORDS &&
            sample_kind(sample, row, column) != CELL_EMPTY)
            return false;
    return true;
}

int sample_settle_header(struct sample *sample, const struct read_options *options,
                         struct layout *layout, struct error *err)
{
    layout->title_rows = sample->header;
    layout->has_header = options->header != 0;
    if (options->header != SETTING_OPEN || has_only_words(sample, sample->header))
        return 0;
    struct row_votes votes = sample_vote(sample, sample->header);
    layout->has_header = votes.names || (!votes.data && !votes.markers);
    if (layout->has_header || votes.has_time || votes.markers ||
        repeats_below(sample, sample->header))
        return 0;
    return error_set(err, EINVAL,
                     "the first row looks like data, not names; say read:header=no or "
                     "read:header=yes");
}

/* Whether the row is clearly not one of the table's, whose header has `names` names. */
static bool may_be_title(struct sample *sample, uint32_t row, uint32_t names, bool set_apart)
{
    uint32_t filled = filled_cells(sample, row);
    if (sample->rows[row].fields != sample->usual_fields)
        return filled < names || set_apart || row == 0;
    return filled < names ? filled * 2 <= names + 1 && sample_text(sample, row, 0).size
                          : set_apart && names == 2;
}

/* How many columns the rows from `first` to the next gap reach. A wider table may pad them. */
static uint32_t columns_reached(struct sample *sample, uint32_t first)
{
    uint32_t reached = 0;
    for (uint32_t row = first;
         row < sample->count && (row <= first + 1 || !sample->rows[row].after_gap); row++)
        for (uint32_t column = reached; column < MIN(cells_in(sample, row), sample->usual_fields);
             column++)
            reached = sample_text(sample, row, column).size ? column + 1 : reached;
    return reached;
}

static bool is_header_below_titles(struct sample *sample, uint32_t header)
{
    const struct grid_row *rows = sample->rows;
    uint32_t names = filled_cells(sample, header);
    if (rows[header].fields != sample->usual_fields || names < 2)
        return false;
    bool set_apart = false, only_phrases = true;
    for (uint32_t row = header; row-- > 0;) {
        set_apart |=
            rows[row + 1].after_gap && !(header + 1 < sample->count && rows[header + 1].after_gap);
        if (!may_be_title(sample, row, names, set_apart))
            return false;
        struct text first = sample_text(sample, row, 0);
        only_phrases &= filled_cells(sample, row) == 1 &&
                        (set_apart || rows[row].fields > 2 || memchr(first.data, ' ', first.size));
    }
    if (names * 2 <= columns_reached(sample, header))
        return false;
    struct row_votes votes = sample_vote(sample, header);
    return !votes.data && (votes.names || only_phrases);
}

/* The rows from `first` up to the next gap. */
static struct sample block_at(const struct sample *sample, uint32_t first)
{
    struct sample block = {.arena = sample->arena};
    for (uint32_t row = first;
         row < sample->count && (row == first || !sample->rows[row].after_gap); row++) {
        sample_cells((struct sample *)sample, row);
        block.rows[block.count++] = sample->rows[row];
    }
    sample_find_header(&block, true);
    return block;
}

/* Notes give a label and its value, as in "Account:,12345". */
static bool is_note(struct sample *sample, uint32_t row)
{
    struct text label = sample_text(sample, row, 0);
    return label.size && label.data[label.size - 1] == ':';
}

static bool has_names_over_measures(struct sample *block)
{
    struct row_votes votes = sample_vote(block, block->header);
    return votes.names && !votes.data && !is_note(block, block->header);
}

/* The notes above a table may be more than its rows, and so have the usual number of fields. */
static bool is_header_after_gap(struct sample *sample, uint32_t row)
{
    uint32_t usual_fields = sample->usual_fields;
    sample->usual_fields = sample->rows[row].fields;
    if (is_header_below_titles(sample, row))
        return true;
    sample->usual_fields = usual_fields;
    return false;
}

static uint32_t find_header(struct sample *sample)
{
    /* Two full rows of one width are a table, whatever follows. */
    if (sample->count < 2 ||
        (sample->rows[0].fields == sample->rows[1].fields && filled_cells(sample, 0) > 2 &&
         filled_cells(sample, 1) > 2 && filled_cells(sample, 0) * 2 > sample->rows[0].fields + 1))
        return 0;
    for (uint32_t row = 1, first = 0; row < MIN(sample->count, MOST_TITLE_ROWS + 1); row++) {
        if (sample->rows[row].after_gap) {
            struct sample above = block_at(sample, first);
            if (has_names_over_measures(&above))
                return first + above.header;
            first = row;
        }
        if (is_header_below_titles(sample, row) ||
            (sample->rows[row].after_gap && is_header_after_gap(sample, row)))
            return row;
    }
    return 0;
}

uint32_t sample_rows_with_fields(const struct sample *sample, uint32_t fields)
{
    uint32_t count = 0;
    for (uint32_t row = 0; row < sample->count; row++)
        count += sample->rows[row].fields == fields && !sample->rows[row].is_broken;
    return count;
}

/* The commonest number of fields above one; among equals, the last seen. */
static uint32_t find_usual_fields(const struct sample *sample)
{
    uint32_t usual = 1, best = 0;
    for (uint32_t row = 0; row < sample->count; row++) {
        uint32_t fields = sample->rows[row].fields;
        uint32_t count =
            fields > 1 && fields != usual ? sample_rows_with_fields(sample, fields) : 0;
        if (count && count >= best) {
            usual = fields;
            best = count;
        }
    }
    return usual;
}

void sample_find_header(struct sample *sample, bool finds_titles)
{
    sample->usual_fields = find_usual_fields(sample);
    sample->header = finds_titles ? find_header(sample) : 0;
}

static uint32_t first_filled(struct sample *sample, uint32_t row)
{
    uint32_t column = 0;
    while (column < sample->rows[row].cell_count && !sample_text(sample, row, column).size)
        column++;
    return column;
}

/* As if a spreadsheet had saved the rows, but with no empty columns at their left. */
static void square_up(struct sample *sample)
{
    uint32_t left = UINT32_MAX, width = 1;
    for (uint32_t row = 0; row < sample->count; row++)
        if (filled_cells(sample, row) > 1)
            left = MIN(left, first_filled(sample, row));
    for (uint32_t row = 0; row < sample->count; row++) {
        struct grid_row *own = &sample->rows[row];
        uint32_t empty = first_filled(sample, row);
        empty = MIN(empty, left);
        own->cells += empty;
        own->cell_count -= empty;
        width = MAX(width, own->cell_count);
    }
    for (uint32_t row = 0; row < sample->count; row++)
        sample->rows[row].fields = width;
}

int sample_read(struct sample *sample, struct grid *grid, uint64_t end, bool until_gap,
                struct arena *arena)
{
    *sample = (struct sample){.arena = arena, .is_complete = true};
    int found = 0;
    for (struct grid_row *row = sample->rows;
         sample->count < SAMPLE_ROWS && (sample->count < 3 || arena->used_bytes < 8 * MIB) &&
         (found = grid->next(grid, row, arena)) > 0 && row->offset < end &&
         !(until_gap && sample->count && row->after_gap);
         row++)
        sample->count++;
    if (found < 0)
        return found;
    if (grid->is_ragged)
        square_up(sample);
    return arena->failed ? error_no_memory(grid->err) : 0;
}

/* Whether the column has only numbers or times below the row `last`. */
static bool has_measures_below(struct sample *sample, uint32_t last, uint32_t column)
{
    uint32_t measures = 0;
    for (uint32_t row = last + 1; row < sample->count && !(measures && sample->rows[row].after_gap);
         row++) {
        enum cell_kind kind = sample_kind(sample, row, column);
        if (kind == CELL_WORDS && row_hash(sample, row) != row_hash(sample, sample->header) &&
            row_hash(sample, row) != row_hash(sample, last))
            return false;
        /* Among codes such as 007, one with a letter is nothing odd. */
        if (kind == CELL_NUMBER && number_has_leading_zero(sample_text(sample, row, column)))
            return false;
        measures += kind >= CELL_NUMBER;
    }
    return measures;
}

static bool has_measure(struct sample *sample, uint32_t row)
{
    for (uint32_t column = 0; column < cells_in(sample, row); column++)
        if (sample_kind(sample, row, column) >= CELL_NUMBER)
            return true;
    return false;
}

/* Whether each row from the header down to `last` has a word above numbers or times. */
static bool are_units(struct sample *sample, uint32_t last)
{
    bool has_word = true;
    for (uint32_t row = sample->header + 1; row <= last && has_word; row++) {
        has_word = false;
        for (uint32_t column = 0; column < cells_in(sample, row) && !has_word; column++)
            has_word = sample_kind(sample, row, column) == CELL_WORDS &&
                       has_measures_below(sample, last, column);
    }
    return has_word;
}

uint32_t sample_count_units(struct sample *sample)
{
    uint32_t last = sample->header;
    while (last < sample->header + MOST_UNITS_ROWS && last + 2 < sample->count &&
           !has_measure(sample, last + 1) &&
           row_hash(sample, last + 1) != row_hash(sample, sample->header))
        last++;
    return are_units(sample, last) ? last - sample->header : 0;
}

struct table_shape sample_shape(struct sample *sample)
{
    /* A few rows tell as much as all, and the next table may be among the later ones. */
    struct sample top = *sample;
    top.count = MIN(sample->count, sample->header + 9);
    for (uint32_t row = sample->header; row < top.count; row++) {
        top.rows[row].cells = sample_cells(sample, row);
        top.count = row > sample->header + 1 && top.rows[row].after_gap ? row : top.count;
    }
    top.split = NULL;
    top.usual_fields = top.rows[top.count - 1].fields;
    struct table_shape shape = {row_hash(sample, sample->header), 0,
                                sample->rows[sample->header].fields};
    for (uint32_t column = 0; column < MIN(top.usual_fields, SHAPE_COLUMNS); column++)
        shape.measures |= (uint64_t)(kind_below(&top, top.header, column) >= CELL_NUMBER) << column;
    return shape;
}

bool sample_starts_table(struct sample *sample, const struct table_shape *above)
{
    uint32_t header = sample->header, words = 0, digits = 0;
    if (!sample->count || !sample_cells(sample, header))
        return false;
    for (uint32_t column = 0; column < MIN(cells_in(sample, header), SHAPE_COLUMNS); column++) {
        words += above->measures >> column & 1 && sample_kind(sample, header, column) == CELL_WORDS;
        digits += text_has_digit(sample_text(sample, header, column));
    }
    if (sample->count == 1)
        return words > 1 && !digits;
    if (has_names_over_measures(sample))
        return true;
    uint32_t fields = sample->rows[header].fields;
    bool has_own_width = fields != above->fields && fields > 1 && header + 1 < sample->count &&
                         sample->rows[header + 1].fields == fields &&
                         filled_cells(sample, header) == fields;
    return !has_measure(sample, header) && (words || has_own_width);
}

bool sample_is_title(struct sample *sample, uint32_t fields)
{
    for (uint32_t row = 0; row < sample->count; row++)
        if (!is_note(sample, row) &&
            (filled_cells(sample, row) > 1 || fields == 1 || has_measure(sample, row)))
            return false;
    return sample->count < SAMPLE_ROWS;
}
