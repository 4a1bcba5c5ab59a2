#include "formats/files/grid/probe.h"
#include "formats/files/xlsx/sheet_grid.h"
#include "formats/files/xlsx/xlsx.h"

/* A cell takes several times the bytes that it would in delimited text. */
enum { SHEET_HEAD_BYTES = 4 * HEAD_BYTES };

struct sheet_probe {
    struct grid_probe base;
    struct sheet_grid grid;
    struct sample sample;
    uint64_t section_end;
    struct arena arena;
};

static int take_sample(struct sheet_probe *self, bool finds_titles)
{
    if (sample_read(&self->sample, &self->grid.base, self->section_end, false, &self->arena) < 0)
        return error_status(self->grid.base.err);
    sample_find_header(&self->sample, finds_titles);
    return 0;
}

static int resample(struct grid_probe *probe, struct range section)
{
    struct sheet_probe *self = (struct sheet_probe *)probe;
    probe->grid->seek(probe->grid, section.begin);
    self->section_end = section.end;
    return take_sample(self, false);
}

/* The columns are those from the first to the last that the head has a value in. */
static int find_columns(struct sheet_probe *self, uint64_t offset, struct sheet_syntax *syntax)
{
    struct sheet_rows *rows = &self->grid.rows;
    uint64_t end = MIN(self->section_end, offset + 2 * (uint64_t)SHEET_HEAD_BYTES);
    uint32_t first = SHEET_MOST_COLUMNS, last = 0;
    int found;
    sheet_rows_seek(rows, offset, 0);
    while ((found = sheet_rows_next(rows)) > 0 && rows->offset < end) {
        first = rows->cell_count ? MIN(first, rows->cells->column) : first;
        last = rows->cell_count ? MAX(last, rows->cells[rows->cell_count - 1].column) : last;
    }
    syntax->first_column = MIN(first, last);
    syntax->layout.width = last + 1 - MIN(first, last);
    return MIN(found, 0);
}

static int write_syntax(struct grid_probe *probe, struct layout *layout, struct grid_row *header)
{
    struct sheet_probe *self = (struct sheet_probe *)probe;
    struct grid *grid = probe->grid;
    struct sheet_syntax syntax = {.layout = *layout,
                                  .workbook = input_file(probe->input)->identity};
    uint64_t number = 0;
    grid->seek(grid, header->offset);
    if (layout->has_header) {
        if (grid->next(grid, header, &self->arena) < 0)
            return error_status(grid->err);
        syntax.name_count = self->grid.rows.cell_count;
        syntax.first_name_hash =
            cells_hash(header->cells + self->grid.rows.cells->column, 1, &self->arena);
        if (grid->number(grid, header->offset, &number) < 0)
            return error_status(grid->err);
    }
    syntax.header_end = header->end;
    syntax.header_number = (uint32_t)number;
    if (find_columns(self, header->offset, &syntax) < 0)
        return error_status(grid->err);
    header->cells += layout->has_header ? syntax.first_column : 0;
    header->cell_count -= layout->has_header ? syntax.first_column : 0;
    buffer_append(&probe->file_schema->syntax, &syntax, sizeof syntax);
    return 0;
}

static int pass_skipped_rows(struct sheet_rows *rows, int count)
{
    int found = sheet_rows_begin(rows);
    if (found < 0 || count <= 0)
        return found;
    while ((found = sheet_rows_next(rows)) > 0 && rows->number <= (uint32_t)count)
        continue;
    if (found > 0)
        sheet_rows_seek(rows, rows->offset, 0);
    return MIN(found, 0);
}

static int probe_sheet(struct sheet_probe *self, uint64_t *offset, struct error *err)
{
    const struct read_options *options = self->base.options;
    struct sheet_rows *rows = &self->grid.rows;
    int status = pass_skipped_rows(rows, options->skip);
    self->base.start = rows->markup.window.offset;
    if (status == 0)
        status = take_sample(self, options->skip == SETTING_OPEN && options->header != 0);
    *offset = rows->offset;
    if (status < 0 || self->sample.count)
        return status < 0 ? status : grid_probe(&self->base, offset);
    buffer_fill(&self->base.file_schema->syntax, 0, sizeof(struct sheet_syntax));
    return 0;
}

static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    struct sheet *sheet = sheet_of(input, err);
    if (!sheet)
        return error_status(err);
    struct sheet_probe self = {.base = {input, options, file_schema, &self.grid.base, &self.sample,
                                        .head_bytes = SHEET_HEAD_BYTES, .usual_mark = DIALECT_POINT,
                                        .resample = resample, .write_syntax = write_syntax,
                                        .scan = sheet_scan},
                               .grid = sheet_grid_of(sheet, input, options, err),
                               .section_end = UINT64_MAX};
    int status = probe_sheet(&self, offset, err);
    sheet_rows_free(&self.grid.rows);
    arena_free(&self.arena);
    return status;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    const struct sheet_syntax *syntax = sheet_syntax_of(file_schema);
    buffer_printf(out, "a sheet from column %s",
                  column_letters((uint32_t)syntax->first_column).text);
    layout_describe(&syntax->layout, out);
}

const struct format xlsx_format = {.name = "xlsx",
                                   .typed_times = TIMES_ARE_LOCAL,
                                   .offset_unit = "row",
                                   .settings = GRID_SETTINGS,
                                   .caches_columns = true,
                                   .probe = probe,
                                   .describe = describe,
                                   .scan = sheet_scan,
                                   .renumber = sheet_renumber};
