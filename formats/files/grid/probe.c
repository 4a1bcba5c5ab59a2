#include "formats/files/grid/probe.h"

#include "engine/base/limits.h"
#include "engine/values/dialect.h"
#include "formats/files/grid/tables.h"
#include "formats/files/grid/totals.h"

/* A scan of the head that notes what each column holds. */
struct survey {
    struct scan scan;
    struct split split;
    struct read_options lenient;
    struct dialect_votes *votes;
    bool *is_used;
    struct arena arena;
    uint64_t good, bad, first_bad;
    bool seeks_totals, may_have_totals, was_refused;
};

struct settling {
    struct grid_probe *probe;
    struct survey survey;
    struct buffer ranges;
    uint64_t data_offset;
    uint64_t *fault_offset;
    struct error *err;
};

static int survey_batch(struct scan *scan, struct batch *batch)
{
    struct survey *survey = (struct survey *)scan;
    uint32_t width = layout_of(scan->file_schema)->width;
    struct value values[BATCH_ROWS];
    for (uint32_t column = 0; column < width; column++) {
        if (dialect_is_decided(&survey->votes[column]))
            continue;
        batch_load_cells(batch, column, selection_of_all(batch->count), values, &survey->arena);
        uint32_t used = 0, typed = 0;
        for (uint32_t row = 0; row < batch->count; row++) {
            used |= values[row].type;
            typed += value_is_number(values[row]) || value_is_time(values[row]);
        }
        survey->is_used[column] |= used != VALUE_MISSING;
        survey->votes[column].measures += typed;
        dialect_vote(&survey->votes[column], values, batch->count, &survey->arena);
    }
    if (survey->seeks_totals && !survey->may_have_totals && width > 1)
        survey->may_have_totals = totals_may_be_in(batch, width, survey->votes, &survey->arena);
    survey->good += batch->count;
    arena_reset(&survey->arena);
    return survey->arena.failed ? error_no_memory(scan->err) : 0;
}

/* What is wrong with a record is for the real scan to say, in its turn. */
static int count_bad(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    struct survey *survey = (struct survey *)scan;
    survey->first_bad = survey->first_bad || scan->options->skip_bad ? survey->first_bad : offset;
    survey->bad += !unfinished;
    return 0;
}

static int give_up(struct scan *scan, uint64_t offset, const char *reason)
{
    ((struct survey *)scan)->was_refused = true;
    return 1;
}

static struct text column_name(const struct grid_row *header, uint32_t column, struct arena *arena)
{
    return cell_text_of(column < header->cell_count ? header->cells[column] : value_missing(),
                        arena);
}

static int settle_columns(struct settling *self, const struct grid_row *header)
{
    struct survey *survey = &self->survey;
    struct file_schema *file_schema = self->probe->file_schema;
    struct layout *layout = layout_of(file_schema);
    struct arena *arena = self->probe->sample->arena;
    while (layout->width > 1 && !column_name(header, layout->width - 1, arena).size &&
           !survey->is_used[layout->width - 1])
        layout->width--;
    file_schema->dialects.size = layout->width;
    dialect_settle(survey->votes, layout->width, self->probe->options->dialect,
                   self->probe->usual_mark, (uint8_t *)file_schema->dialects.data);
    layout->header_is_no_data = false;
    for (uint32_t column = 0; column < layout->width; column++) {
        struct text name = column_name(header, column, arena);
        bool holds_measures = survey->votes[column].measures > survey->votes[column].words;
        layout->has_measures |= holds_measures;
        layout->header_is_no_data |=
            holds_measures && text_read(name, 0, arena, &(struct value){0}) == READ_OTHER;
        if (grid_name_column(&file_schema->columns, name, self->err) < 0)
            return error_status(self->err);
    }
    return arena->failed ? error_no_memory(self->err) : 0;
}

static int survey_head(struct settling *self, const struct grid_row *header)
{
    const struct grid_probe *probe = self->probe;
    struct survey *survey = &self->survey;
    uint32_t width = layout_of(probe->file_schema)->width;
    *survey = (struct survey){
        .scan = {.input = probe->input,
                 .file_schema = probe->file_schema,
                 .options = &survey->lenient,
                 .split = &survey->split,
                 .block_bytes = 64 * KIB,
                 .err = self->err,
                 .emit = survey_batch,
                 .reject = count_bad,
                 .refuse = give_up},
        .split = {self->data_offset, self->data_offset + probe->head_bytes, .exact = true},
        .lenient = *probe->options,
        .votes = ARENA_NEW(probe->sample->arena, struct dialect_votes, width),
        .is_used = ARENA_NEW(probe->sample->arena, bool, width),
        .seeks_totals = !probe->options->totals && probe->options->footer != 0};
    survey->lenient.pad_short = true;
    survey->lenient.quoting = QUOTING_DOUBLE;
    for (uint32_t column = 0; column < width; column++)
        buffer_append_byte(
            &probe->file_schema->dialects,
            column < SHAPE_COLUMNS && probe->shape.measures >> column & 1 ? 0 : DIALECT_WORDS);
    if (probe->sample->arena->failed || probe->file_schema->dialects.failed)
        return error_no_memory(self->err);
    int status = probe->scan(&survey->scan);
    arena_free(&survey->arena);
    survey->bad += survey->scan.padded_records * !probe->options->pad_short;
    probe->file_schema->is_mostly_bad = survey->bad > survey->good - survey->scan.padded_records;
    return status < 0 ? status : settle_columns(self, header);
}

static int cut_out(struct settling *self, const struct buffer *cuts)
{
    if (!self->ranges.size)
        buffer_append(&self->ranges, &(struct range){0, UINT64_MAX}, sizeof(struct range));
    ranges_cut(&self->ranges, cuts);
    return ranges_store(self->probe->file_schema, &self->ranges, self->err);
}

/* Reads all the rows, and keeps where the last few start. */
static int cut_footer(struct settling *self, uint64_t footer)
{
    struct grid *grid = self->probe->grid;
    const struct range whole = {self->data_offset, UINT64_MAX};
    const struct range *range =
        self->ranges.size ? BUFFER_ITEMS(&self->ranges, struct range) : &whole;
    SCOPED_BUFFER latest = {0};
    SCOPED_BUFFER cuts = {0};
    uint64_t count = 0;
    int found = buffer_reserve(&latest, footer * sizeof count) ? 0 : error_no_memory(self->err);
    for (size_t i = 0; i < MAX(BUFFER_COUNT(&self->ranges, struct range), 1) && found >= 0; i++) {
        grid->seek(grid, MAX(range[i].begin, self->data_offset));
        for (struct grid_row row;
             (found = grid->next(grid, &row, NULL)) > 0 && row.offset < range[i].end;)
            BUFFER_ITEMS(&latest, uint64_t)[count++ % footer] = row.offset;
    }
    if (found < 0)
        return found;
    uint64_t begin = count < footer ? 0 : BUFFER_ITEMS(&latest, uint64_t)[count % footer];
    buffer_append(&cuts, &(struct range){begin, UINT64_MAX}, sizeof(struct range));
    return cut_out(self, &cuts);
}

static int settle_totals(struct settling *self)
{
    const struct grid_probe *probe = self->probe;
    const struct read_options *options = probe->options;
    struct survey *survey = &self->survey;
    struct layout *layout = layout_of(probe->file_schema);
    uint64_t head_end = self->data_offset + probe->head_bytes;
    /* To pick a table, the whole file has been read anyway. */
    bool reads_all = options->totals == LINES_SKIP || (survey->seeks_totals && layout->table);
    bool is_whole = reads_all || !input_reaches(probe->input, head_end);
    layout->checks_last_rows = !is_whole && survey->seeks_totals && layout->has_measures &&
                               options->footer == SETTING_OPEN && layout->width > 1;
    if (!reads_all && !survey->may_have_totals)
        return 0;
    struct totals totals = {0};
    survey->split =
        (struct split){self->data_offset, reads_all ? UINT64_MAX : head_end, .exact = true};
    int status = totals_find(&survey->scan, probe->scan, is_whole, &totals, self->fault_offset);
    if (status == 0 && totals.rows.size && options->totals == LINES_SKIP) {
        layout->totals_rows = (uint32_t)BUFFER_COUNT(&totals.rows, struct range);
        status = cut_out(self, &totals.rows);
    } else if (status == 0 && totals.rows.size) {
        *self->fault_offset = BUFFER_ITEMS(&totals.rows, struct range)->begin;
        status = error_set(self->err, EINVAL, "%s", totals_reason(totals.is_only_last_row));
    }
    buffer_free(&totals.rows);
    return status;
}

static int pass_units(struct settling *self, struct layout *layout)
{
    struct grid_probe *probe = self->probe;
    struct sample *sample = probe->sample;
    uint32_t count = layout->has_header && probe->options->units == SETTING_OPEN
                         ? sample_count_units(sample)
                         : 0;
    if (count) {
        *self->fault_offset = sample->rows[sample->header + 1].offset;
        return error_set(self->err, EINVAL,
                         "%s text where the rest have numbers, as a row of units does; "
                         "read:units=%u leaves %s out, and read:units=0 keeps %s",
                         count > 1 ? "the first rows have" : "the first row has", count,
                         count > 1 ? "them" : "it", count > 1 ? "them" : "it");
    }
    layout->units_rows = (uint32_t)MAX(probe->options->units, 0);
    probe->grid->seek(probe->grid, self->data_offset);
    for (struct grid_row row; count < layout->units_rows; count++) {
        int found = probe->grid->next(probe->grid, &row, NULL);
        if (found <= 0)
            return found;
        self->data_offset = row.end;
    }
    return 0;
}

static int settle(struct settling *self)
{
    struct grid_probe *probe = self->probe;
    const struct read_options *options = probe->options;
    struct sample *sample = probe->sample;
    struct grid_row header = sample->rows[sample->header];
    struct table_shape shape = probe->shape = sample_shape(sample);
    struct layout layout = {.header_hash = shape.header_hash,
                            .has_measures = shape.measures != 0,
                            .header_fields = shape.fields,
                            .table = (uint32_t)MAX(options->table, 0),
                            .checks_tables = !options->table,
                            .header_is_no_data =
                                true /* so that repeats have no say in the survey */};
    *self->fault_offset = header.offset;
    if (header.fields > LIMIT_COLUMNS + 1)
        return error_set(self->err, EINVAL, TOO_MANY_COLUMNS);
    if (sample_settle_header(sample, options, &layout, self->err) < 0)
        return error_status(self->err);
    self->data_offset = layout.has_header ? header.end
                        : sample->header  ? header.offset
                                          : probe->start;
    header.cells = sample_cells(sample, sample->header);
    header.cell_count = layout.has_header && header.cells ? header.cell_count : 0;
    if (pass_units(self, &layout) < 0 || probe->write_syntax(probe, &layout, &header) < 0 ||
        buffer_check(&probe->file_schema->syntax, self->err) < 0 ||
        ranges_store(probe->file_schema, &self->ranges, self->err) < 0)
        return error_status(self->err);
    /* A scan of delimited text finds its own footer, unless it has ranges. */
    bool cuts_footer = options->footer > 0 && (self->ranges.size || options->totals == LINES_SKIP ||
                                               probe->grid->is_ragged);
    if ((cuts_footer && cut_footer(self, (uint64_t)options->footer) < 0) ||
        survey_head(self, &header) < 0)
        return error_status(self->err);
    return settle_totals(self);
}

static int pick_table(struct settling *self)
{
    struct grid_probe *probe = self->probe;
    *self->fault_offset = probe->sample->rows[probe->sample->header].offset;
    if (tables_pick(probe->grid, probe->sample, (uint32_t)probe->options->table, &self->ranges) < 0)
        return error_status(self->err);
    struct range first = *BUFFER_ITEMS(&self->ranges, struct range);
    probe->start = first.begin;
    if (probe->resample(probe, first) < 0)
        return error_status(self->err);
    return probe->sample->count ? 0 : error_set(self->err, EINVAL, "the table has no rows");
}

int grid_probe(struct grid_probe *probe, uint64_t *offset)
{
    struct error *err = probe->grid->err;
    struct settling self = {.probe = probe, .fault_offset = offset, .err = err};
    int status =
        probe->options->table > 0 && pick_table(&self) < 0 ? error_status(err) : settle(&self);
    buffer_free(&self.ranges);
    /* Another table explains any other fault, and the columns that a query may fail to find. */
    bool has_fault =
        status == -EINVAL || (status == 0 && (self.survey.bad || self.survey.was_refused));
    if (has_fault && !probe->options->table) {
        struct error fault = *err;
        *err = (struct error){0};
        if (tables_refuse_several(probe->grid, probe->sample, probe->start + probe->head_bytes,
                                  self.survey.first_bad ?: UINT64_MAX, offset) < 0)
            return error_status(err);
        *err = fault;
    }
    probe->file_schema->splittable = true;
    *offset = status < 0 ? *offset : self.data_offset;
    return status;
}

void layout_describe(const struct layout *layout, struct buffer *out)
{
    const struct {
        const char *name;
        uint32_t number;
    } facts[] = {{"table", layout->table},
                 {"title rows", layout->title_rows},
                 {"rows of units", layout->units_rows},
                 {"rows of totals left out", layout->totals_rows}};
    buffer_printf(out, ", %s header, %u columns", layout->has_header ? "a" : "no", layout->width);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i].number)
            buffer_printf(out, ", %s: %u", facts[i].name, facts[i].number);
}
