#include "formats/files/grid/totals.h"

#include "engine/base/waiting.h"
#include "engine/values/number.h"
#include "formats/files/grid/totals_label.h"

#include <math.h>

enum {
    LABEL_COLUMNS = 3, /* that are searched for labels in a file that seems clean */
    MOST_COLUMNS = 64, /* that are looked at */
    MOST_LEVELS = 32,  /* how many candidates back a sum may start */
    MOST_NOTES = 8,    /* rows with no number, below the last totals */
    MANY_ROWS = 100,   /* which no one row is likely to outweigh */
};

const char *totals_reason(bool is_last_row)
{
    return is_last_row ? "the last row looks like totals; read:totals=skip or read:footer=1 leaves "
                         "it out, and read:totals=keep or read:footer=0 keeps it"
                       : "the row looks like the totals of other rows; " TOTALS_WAYS_OUT;
}

/* One row, as far as totals go. */
struct row_facts {
    double numbers[MOST_COLUMNS];       /* NaN where there is none */
    double half_units[MOST_COLUMNS];    /* of each one's last place */
    uint32_t number_count, other_count; /* the others are neither numbers, labels nor empty */
    enum totals_label label;
    bool starts_empty;
};

/* Only its size matters, so a mark that the file leaves open may go either way. */
static bool read_number(struct value cell, struct arena *arena, struct value *out)
{
    *out = cell;
    if (!value_is_text(cell))
        return value_is_number(cell);
    if (!cell.size || !text_may_be_measure(value_bytes(cell)))
        return false;
    unsigned dialect = cell.dialect | (cell.dialect & DIALECT_MARK ? 0 : DIALECT_COMMA);
    return number_read_short(cell, out) ||
           number_read(value_bytes(cell), dialect, arena, out) == READ_OK;
}

static bool is_empty(struct value cell)
{
    return cell.type == VALUE_MISSING || (value_is_text(cell) && !cell.size);
}

static void begin_row(struct row_facts *row)
{
    row->number_count = row->other_count = 0;
    row->label = LABEL_OTHER;
    row->starts_empty = false;
}

static void read_cell(struct row_facts *row, uint32_t column, struct value cell,
                      struct arena *arena)
{
    struct value number;
    row->starts_empty = column ? row->starts_empty : is_empty(cell);
    row->numbers[column] = NAN;
    if (read_number(cell, arena, &number)) {
        row->numbers[column] = number_to_double(number);
        row->half_units[column] =
            number.type == VALUE_DECIMAL ? 0.5 / (double)POWERS_OF_TEN[number.scale] : 0;
        row->number_count++;
    } else if (value_is_text(cell) && !text_is_marker(value_bytes(cell))) {
        enum totals_label label = totals_label_of(value_bytes(cell));
        row->other_count += !label;
        row->label = MAX(row->label, label);
    } else {
        row->other_count += !value_is_text(cell) && cell.type != VALUE_MISSING;
    }
}

/* Stops early at a row that has both a number and some other value. */
static void glance_at_row(struct batch *batch, uint16_t row, uint32_t width, struct row_facts *out,
                          struct arena *arena)
{
    begin_row(out);
    for (uint32_t column = 0; column < MIN(width, MOST_COLUMNS); column++) {
        struct value cell;
        batch_load_cells(batch, column, (struct selection){&row, 1}, &cell, arena);
        read_cell(out, column, cell, arena);
        if (out->number_count && out->other_count)
            return;
    }
}

static bool is_candidate(const struct row_facts *row)
{
    return row->number_count && (row->label || (row->starts_empty && !row->other_count));
}

bool totals_may_be_in(struct batch *batch, uint32_t width, const struct dialect_votes *votes,
                      struct arena *arena)
{
    struct row_facts facts;
    for (uint32_t column = 0; column < MIN(width, LABEL_COLUMNS); column++) {
        const struct vector *vector =
            batch_load_vector(batch, column, selection_of_all(batch->count), arena);
        if (votes[column].words && totals_label_is_in(vector, batch->count))
            return true;
        for (uint32_t row = 0; !column && row < batch->count; row++) {
            bool may_be_empty = vector_flag(vector, row) ||
                                (vector_is_text(vector) && !vector_text(vector, row).size);
            if (row + 1 < batch->count && !(may_be_empty && is_empty(vector_cell(vector, row))))
                continue;
            glance_at_row(batch, (uint16_t)row, width, &facts, arena);
            if (is_candidate(&facts))
                return true;
        }
    }
    return false;
}

static bool is_plainly_labelled(const struct row_facts *row)
{
    return row->label == LABEL_TOTAL && row->number_count && !row->other_count;
}

struct sums {
    double columns[MOST_COLUMNS];
    uint64_t rows;
};

static void sums_add(struct sums *sums, const struct row_facts *row, uint32_t width)
{
    for (uint32_t column = 0; column < width; column++)
        sums->columns[column] += isfinite(row->numbers[column]) ? row->numbers[column] : 0;
    sums->rows++;
}

/* Zeros, or one row's numbers, are equalled by chance. A sum of several rows seldom is. */
enum match { MATCH_NONE, MATCH_WEAK, MATCH_SUM, MATCH_CERTAIN };

/* A row whose label allows it to be totals. */
struct candidate {
    struct range range;
    enum match match;
    bool has_label;
};

/* A candidate that may yet be the sum of rows below it. */
struct pending {
    size_t place; /* from 1, among the candidates; or 0 */
    struct row_facts row;
    struct sums before;
};

struct finder {
    struct scan scan;
    uint64_t *fault_offset;
    uint32_t width;
    struct arena scratch;
    struct buffer candidates;
    bool last_is_open; /* the last candidate has no end yet */

    /* Of the rows that are no candidates; and of all that are no sums of rows above them. */
    struct sums plain, unmatched;
    struct sums levels[MOST_LEVELS][2]; /* those two, just past each of the latest candidates */
    double largest[MOST_COLUMNS];       /* of the plain rows */
    uint64_t counters; /* a bit for each column that has gone up by one in every row */
    double previous[MOST_COLUMNS];
    struct pending first, latest;
    uint64_t rows_since; /* the latest candidate */
    bool has_numbers_since;
};

static struct candidate *candidate_at(const struct finder *finder, size_t place)
{
    return BUFFER_ITEMS(&finder->candidates, struct candidate) + place - 1;
}

/* Beside its sums, a labelled row may have averages, and its sums may be of unrounded numbers. */
static enum match compare(const struct row_facts *row, const struct sums *from,
                          const struct sums *to, uint32_t width)
{
    uint64_t rows = to->rows - from->rows;
    uint32_t equal = 0, equal_zeros = 0;
    for (uint32_t column = 0; rows && column < width; column++) {
        double own = row->numbers[column], sum = to->columns[column] - from->columns[column];
        if (isnan(own))
            continue;
        double rounding = MIN(row->half_units[column] * (double)(rows + 1), fabs(own) / 500);
        double error = (fabs(own) + fabs(to->columns[column])) * 1e-12;
        if (fabs(own - sum) <= error + (row->label ? rounding : 0))
            *(own ? &equal : &equal_zeros) += 1;
    }
    bool all_equal = equal + equal_zeros == row->number_count;
    if (equal && rows > 1 && (all_equal || row->label))
        return MATCH_SUM;
    return all_equal && row->label ? MATCH_WEAK : MATCH_NONE;
}

static void settle(struct finder *finder, const struct pending *pending, const struct sums *sums)
{
    if (!pending->place)
        return;
    struct candidate *candidate = candidate_at(finder, pending->place);
    enum match match = compare(&pending->row, &pending->before, sums, finder->width);
    candidate->match = MAX(candidate->match, match);
}

static enum match match_above(const struct finder *finder, const struct row_facts *row)
{
    static const struct sums start[2];
    size_t levels = MIN(BUFFER_COUNT(&finder->candidates, struct candidate), MOST_LEVELS);
    enum match best = MATCH_NONE;
    for (size_t level = 0; level <= levels && best < MATCH_SUM; level++) {
        const struct sums *from = level < levels ? finder->levels[level] : start;
        enum match plain = compare(row, &from[0], &finder->plain, finder->width);
        enum match unmatched = compare(row, &from[1], &finder->unmatched, finder->width);
        best = MAX(best, MAX(plain, unmatched));
    }
    return best;
}

static void add_candidate(struct finder *finder, const struct row_facts *row, uint64_t offset)
{
    size_t count = BUFFER_COUNT(&finder->candidates, struct candidate);
    bool is_first_row = !finder->unmatched.rows;
    enum match match = match_above(finder, row);
    settle(finder, &finder->latest, &finder->plain);
    if (!match)
        sums_add(&finder->unmatched, row, finder->width);
    finder->levels[count % MOST_LEVELS][0] = finder->plain;
    finder->levels[count % MOST_LEVELS][1] = finder->unmatched;
    buffer_append(&finder->candidates, &(struct candidate){{offset, UINT64_MAX}, match, row->label},
                  sizeof(struct candidate));
    if (finder->candidates.failed)
        return;
    finder->latest = (struct pending){count + 1, *row, finder->plain};
    if (is_first_row)
        finder->first = finder->latest;
    finder->last_is_open = true;
    finder->rows_since = 0;
    finder->has_numbers_since = false;
}

static void meet_row(struct finder *finder, uint64_t offset)
{
    if (finder->last_is_open)
        candidate_at(finder, finder->latest.place)->range.end = offset;
    finder->last_is_open = false;
    finder->rows_since++;
}

static void take_row(struct finder *finder, const struct row_facts *row, uint64_t offset)
{
    meet_row(finder, offset);
    for (uint32_t column = 0; column < finder->width && finder->counters; column++) {
        bool counts =
            !finder->unmatched.rows || row->numbers[column] == finder->previous[column] + 1;
        finder->counters &= ~((uint64_t)!counts << column);
        finder->previous[column] = row->numbers[column];
    }
    /* Among rows that are numbered, one that has the next number is one more of them. */
    if (is_candidate(row) && (row->label || !finder->counters || !finder->unmatched.rows)) {
        add_candidate(finder, row, offset);
    } else if (row->number_count) {
        sums_add(&finder->plain, row, finder->width);
        sums_add(&finder->unmatched, row, finder->width);
        for (uint32_t column = 0; column < finder->width; column++)
            finder->largest[column] = fmax(finder->largest[column], fabs(row->numbers[column]));
        finder->has_numbers_since = true;
    }
}

static int take_batch(struct scan *scan, struct batch *batch)
{
    struct finder *finder = (struct finder *)scan;
    struct row_facts facts = {0};
    struct value *cells =
        arena_alloc(&finder->scratch, (size_t)finder->width * batch->count * sizeof *cells);
    for (uint32_t column = 0; cells && column < finder->width; column++)
        batch_load_cells(batch, column, selection_of_all(batch->count),
                         cells + (size_t)column * batch->count, &finder->scratch);
    for (uint32_t row = 0; row < batch->count && !finder->scratch.failed; row++) {
        begin_row(&facts);
        for (uint32_t column = 0; column < finder->width; column++)
            read_cell(&facts, column, cells[(size_t)column * batch->count + row], &finder->scratch);
        take_row(finder, &facts, batch->ops->origin(batch, (uint16_t)row).offset);
    }
    if (finder->scratch.failed || finder->candidates.failed)
        return error_no_memory(scan->err);
    arena_reset(&finder->scratch);
    return cancel_is_requested() ? error_cancelled(scan->err) : 0;
}

static int take_bad_row(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    meet_row((struct finder *)scan, offset);
    return 0;
}

/* Whether some number of the row is as large as its column's bound. */
static bool reaches(const struct row_facts *row, const double *bounds, uint32_t width)
{
    for (uint32_t column = 0; column < width; column++)
        if (fabs(row->numbers[column]) >= fabs(bounds[column]) && bounds[column])
            return true;
    return false;
}

/* At either end a plain label counts even if the sums differ, as when rows were left out. */
static void settle_ends(struct finder *finder, bool is_whole)
{
    const struct pending *first = &finder->first, *last = &finder->latest;
    settle(finder, last, &finder->plain);
    settle(finder, first, &finder->plain);
    if (first->place && is_plainly_labelled(&first->row) && finder->plain.rows >= MANY_ROWS &&
        reaches(&first->row, finder->plain.columns, finder->width))
        candidate_at(finder, first->place)->match = MATCH_CERTAIN;
    if (!is_whole || !last->place || finder->has_numbers_since || finder->rows_since > MOST_NOTES)
        return;
    struct candidate *candidate = candidate_at(finder, last->place);
    candidate->range.end = UINT64_MAX;
    if (is_plainly_labelled(&last->row) &&
        (candidate->match || reaches(&last->row, finder->largest, finder->width)))
        candidate->match = MATCH_CERTAIN;
}

/* Where most rows with a kind of label are no sums, the others are so by chance. */
static void pick_totals(const struct finder *finder, struct totals *out)
{
    size_t count = BUFFER_COUNT(&finder->candidates, struct candidate);
    size_t all[2] = {0}, matches[2] = {0}, sums[2] = {0}, last_picked = 0;
    for (size_t place = 1; place <= count; place++) {
        const struct candidate *candidate = candidate_at(finder, place);
        all[candidate->has_label]++;
        matches[candidate->has_label] += candidate->match != MATCH_NONE;
        sums[candidate->has_label] += candidate->match >= MATCH_SUM;
    }
    for (size_t place = 1; place <= count; place++) {
        const struct candidate *candidate = candidate_at(finder, place);
        bool kind = candidate->has_label,
             are_totals = sums[kind] && matches[kind] * 2 + kind > all[kind];
        if (candidate->match == MATCH_CERTAIN || (are_totals && candidate->match)) {
            buffer_append(&out->rows, &candidate->range, sizeof candidate->range);
            last_picked = place;
        }
    }
    out->is_only_last_row =
        BUFFER_COUNT(&out->rows, struct range) == 1 && last_picked == count && !finder->rows_since;
}

/* A scan of what is left after totals are cut out might not meet this again. */
static int give_up(struct scan *scan, uint64_t offset, const char *reason)
{
    if (scan->options->totals != LINES_SKIP)
        return 1;
    *((struct finder *)scan)->fault_offset = offset;
    return error_set(scan->err, EINVAL, "%s", reason);
}

int totals_find(const struct scan *scan, int (*scan_rows)(struct scan *scan), bool is_whole,
                struct totals *out, uint64_t *fault_offset)
{
    SCOPED_ARENA arena = {0};
    struct finder *finder = ARENA_NEW(&arena, struct finder, 1);
    if (!finder)
        return error_no_memory(scan->err);
    finder->scan = *scan;
    finder->fault_offset = fault_offset;
    finder->scan.emit = take_batch;
    finder->scan.reject = take_bad_row;
    finder->scan.refuse = give_up;
    finder->width = MIN(layout_of(scan->file_schema)->width, MOST_COLUMNS);
    finder->counters = UINT64_MAX >> (MOST_COLUMNS - MAX(finder->width, 1));
    int status = scan_rows(&finder->scan);
    if (status >= 0) {
        settle_ends(finder, is_whole && !status);
        pick_totals(finder, out);
        out->is_only_last_row &= is_whole;
    }
    buffer_free(&finder->candidates);
    arena_free(&finder->scratch);
    return status < 0 ? status : buffer_check(&out->rows, scan->err);
}

/* Returns how many rows follow the offset, if they are at most `most` and none has a number. */
static int count_notes(struct grid *ahead, uint64_t offset, int most, struct arena *arena)
{
    struct grid_row row;
    struct row_facts facts = {0};
    int count = 0, found;
    ahead->seek(ahead, offset);
    while (count <= most && (found = ahead->next(ahead, &row, arena)) != 0) {
        if (found < 0)
            return found;
        for (uint32_t column = 0; row.cells && column < MIN(row.cell_count, MOST_COLUMNS); column++)
            read_cell(&facts, column, row.cells[column], arena);
        count = facts.number_count ? most + 1 : count + 1;
    }
    return count;
}

int totals_emit(struct scan *scan, struct batch *batch, struct grid *ahead, uint64_t end_offset)
{
    const struct layout *layout = layout_of(scan->file_schema);
    if (!layout->checks_last_rows)
        return scan->emit(scan, batch);
    SCOPED_ARENA arena = {0};
    struct row_facts facts;
    uint16_t row = (uint16_t)batch->count;
    do
        glance_at_row(batch, --row, layout->width, &facts, &arena);
    while (row && !facts.number_count && batch->count - row <= MOST_NOTES);
    int in_batch = (int)batch->count - 1 - row, most = MOST_NOTES - in_batch;
    int notes =
        is_plainly_labelled(&facts) ? count_notes(ahead, end_offset, most, &arena) : most + 1;
    if (notes < 0 || arena.failed)
        return notes < 0 ? notes : error_no_memory(scan->err);
    if (notes > most)
        return scan->emit(scan, batch);
    uint64_t offset = batch->ops->origin(batch, row).offset;
    batch->count = row;
    int status = row ? scan->emit(scan, batch) : 0;
    return status ? status : scan->refuse(scan, offset, totals_reason(!(in_batch + notes)));
}
