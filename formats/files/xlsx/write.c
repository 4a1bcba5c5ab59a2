/* out.xlsx: one sheet, with a frozen header. Each row is a line of XML, to be counted. */
#include "engine/values/zone.h"
#include "engine/vectors/narrow.h"
#include "formats/files/xlsx/write_cells.h"
#include "formats/files/xlsx/xlsx.h"
#include "formats/stores/archive/zip_writer.h"

#include <stdlib.h>

#define DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n"
#define SCHEMAS "http://schemas.openxmlformats.org/"
#define MAIN "xmlns=\"" SCHEMAS "spreadsheetml/2006/main\""
#define LINK_TYPES SCHEMAS "officeDocument/2006/relationships"
#define LINKS(links)                                                                               \
    DECLARATION "<Relationships xmlns=\"" SCHEMAS "package/2006/relationships\">" links            \
                "</Relationships>"
#define LINK(id, type, target)                                                                     \
    "<Relationship Id=\"" id "\" Type=\"" LINK_TYPES "/" type "\" Target=\"" target "\"/>"
#define CONTENT(part, type)                                                                        \
    "<Override PartName=\"/xl/" part                                                               \
    "\" ContentType=\"application/vnd.openxmlformats-officedocument.spreadsheetml." type           \
    "+xml\"/>"

static const struct {
    const char *name, *xml;
} FIXED_PARTS[] = {
    {"[Content_Types].xml", DECLARATION
     "<Types xmlns=\"" SCHEMAS "package/2006/content-types\">"
     "<Default Extension=\"rels\" "
     "ContentType=\"application/vnd.openxmlformats-package.relationships+xml\"/>"
     "<Default Extension=\"xml\" ContentType=\"application/xml\"/>" CONTENT("workbook.xml",
                                                                            "sheet.main")
         CONTENT("worksheets/sheet1.xml", "worksheet") CONTENT("styles.xml", "styles") "</Types>"},
    {"_rels/.rels", LINKS(LINK("rId1", "officeDocument", "xl/workbook.xml"))},
    {"xl/workbook.xml", DECLARATION
     "<workbook " MAIN " xmlns:r=\"" LINK_TYPES "\"><bookViews><workbookView/></bookViews>"
     "<sheets><sheet name=\"result\" sheetId=\"1\" r:id=\"rId1\"/></sheets></workbook>"},
    {"xl/_rels/workbook.xml.rels", LINKS(LINK("rId1", "worksheet", "worksheets/sheet1.xml")
                                             LINK("rId2", "styles", "styles.xml"))},
    {"xl/styles.xml", DECLARATION
     "<styleSheet " MAIN "><numFmts>" NUMBER_FORMATS "</numFmts>"
     "<fonts><font><sz val=\"11\"/><name val=\"Calibri\"/></font>"
     "<font><b/><sz val=\"11\"/><name val=\"Calibri\"/></font></fonts>"
     "<fills><fill><patternFill patternType=\"none\"/></fill>"
     "<fill><patternFill patternType=\"gray125\"/></fill></fills>"
     "<borders><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
     "<cellStyleXfs><xf numFmtId=\"0\" fontId=\"0\" fillId=\"0\" borderId=\"0\"/></cellStyleXfs>"
     "<cellXfs>" CELL_STYLES "</cellXfs>"
     "<cellStyles><cellStyle name=\"Normal\" xfId=\"0\" "
     "builtinId=\"0\"/></cellStyles></styleSheet>"},
};

#define SHEET_OPENING                                                                              \
    DECLARATION                                                                                    \
    "<worksheet " MAIN "><sheetViews><sheetView workbookViewId=\"0\">"                             \
    "<pane ySplit=\"1\" topLeftCell=\"A2\" activePane=\"bottomLeft\" state=\"frozen\"/>"           \
    "</sheetView></sheetViews>"

/* Past this a zip needs its 64-bit form, which Excel takes only from itself. */
#define MOST_SHEET_BYTES (((uint64_t)4 << 30) - 16 * MIB)

struct workbook_writer {
    struct zip_writer zip;
    uint64_t rows, bytes;
};

static bool narrows(const struct summary *summary)
{
    return summary_type(summary) >= COLUMN_BOOL && summary_type(summary) <= COLUMN_TIME;
}

/* A date that does not fit shows as ####. */
static unsigned least_width(const struct summary *summary)
{
    return summary_type(summary) == COLUMN_TIME   ? 24
           : summary_type(summary) == COLUMN_TEXT ? 18
                                                  : 12;
}

static bool writes_alike(const struct summary *a, const struct summary *b)
{
    return narrows(a) == narrows(b) && least_width(a) == least_width(b);
}

static int too_long(const char *name, struct error *err)
{
    return error_set(err, EINVAL,
                     "column \"%s\" holds text of more than the 32,767 characters that a cell can; "
                     "substr() shortens it, and out.csv keeps it whole",
                     excerpt_of(text_of(name)).text);
}

static int write_opening(struct sink *sink, struct error *err)
{
    SCOPED_BUFFER xml = {0};
    SCOPED_ARENA arena = {0};
    buffer_printf(&xml, SHEET_OPENING "%s", sink->width ? "<cols>" : "");
    for (uint32_t column = 0; column < sink->width; column++) {
        unsigned width = text_show(text_of(sink->names[column]), NULL) + 2;
        buffer_printf(&xml, "<col min=\"%u\" max=\"%u\" width=\"%u\" customWidth=\"1\"/>",
                      column + 1, column + 1,
                      MAX(least_width(&sink->summaries[column]), MIN(width, 60)));
    }
    buffer_printf(&xml, "%s<sheetData><row>", sink->width ? "</cols>" : "");
    for (uint32_t column = 0; column < sink->width; column++) {
        const char *name = arena_copy(&arena, text_of(sink->names[column]));
        if (name && !cell_write_name(&xml, text_of(name)))
            return too_long(name, err);
    }
    buffer_printf(&xml, "</row>\n");
    return xml.failed || arena.failed
               ? error_no_memory(err)
               : zip_writer_write(&((struct workbook_writer *)sink->state)->zip, buffer_text(&xml),
                                  err);
}

static int begin(struct sink *sink, struct error *err)
{
    if (sink->width > SHEET_MOST_COLUMNS)
        return error_set(err, EINVAL, "the result has %u columns, and a sheet holds 16,384",
                         sink->width);
    struct workbook_writer *writer = sink->state = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    *writer = (struct workbook_writer){{.stored = sink->output, .pool = sink->pool}, .rows = 1};
    for (size_t i = 0; i < COUNT_OF(FIXED_PARTS); i++)
        if (zip_writer_begin(&writer->zip, FIXED_PARTS[i].name, err) < 0 ||
            zip_writer_write(&writer->zip, text_of(FIXED_PARTS[i].xml), err) < 0)
            return error_status(err);
    return zip_writer_begin(&writer->zip, "xl/worksheets/sheet1.xml", err) < 0
               ? error_status(err)
               : write_opening(sink, err);
}

/* A cell has no zone. */
static struct value on_local_clocks(const struct zone *zone, struct value value)
{
    if (zone && value.type == VALUE_TIME)
        value.seconds += zone_period_at(zone, value.seconds).offset;
    return value;
}

/* Readers pass over a row with no value, so its first cell gets empty text. */
static int encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                  struct error *err)
{
    SCOPED_ARENA arena = {0};
    const struct vector **items = ARENA_NEW(&arena, const struct vector *, columns->count);
    for (uint32_t column = 0; items && column < columns->count; column++)
        items[column] =
            narrows(&sink->summaries[column])
                ? vector_narrow(columns->items[column], columns->rows, &(bool){false}, &arena)
                : columns->items[column];
    for (uint32_t row = 0; row < columns->rows && !arena.failed; row++) {
        uint32_t filled = columns->count;
        while (filled && vector_cell(items[filled - 1], row).type == VALUE_MISSING)
            filled--;
        buffer_append_text(part, text_of("<row>"));
        if (!filled)
            cell_write(part, value_of_bytes(VALUE_STRING, (struct text){NO_TEXT, 0}, 0));
        for (uint32_t column = 0; column < filled; column++)
            if (!cell_write(part, on_local_clocks(sink->zone, vector_cell(items[column], row))))
                return too_long(sink->names[column], err);
        buffer_append_text(part, text_of("</row>\n"));
    }
    return arena.failed ? error_no_memory(err) : buffer_check(part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    struct workbook_writer *writer = sink->state;
    for (const char *at = part.data, *end = at + part.size;
         at < end && (at = memchr(at, '\n', (size_t)(end - at))); at++)
        writer->rows++;
    if (writer->rows > SHEET_MOST_ROWS)
        return error_set(err, EINVAL,
                         "the result has more than the 1,048,575 rows that a sheet holds below its "
                         "header; head: takes the first, and out.csv holds them all");
    if ((writer->bytes += part.size) > MOST_SHEET_BYTES)
        return error_set(
            err, EINVAL,
            "the sheet passes the limit of 4 GiB before compression; out.csv has none");
    return zip_writer_write(&writer->zip, part, err);
}

static int commit(struct sink *sink, struct error *err)
{
    struct workbook_writer *writer = sink->state;
    return zip_writer_write(&writer->zip, text_of("</sheetData></worksheet>"), err) < 0
               ? error_status(err)
               : zip_writer_finish(&writer->zip, err);
}

static void release(struct sink *sink)
{
    if (sink->state)
        zip_writer_free(&((struct workbook_writer *)sink->state)->zip);
    free(sink->state);
}

const struct sink_type xlsx_sink = {.extension = "xlsx",
                                    .needs_summaries = true,
                                    .begin = begin,
                                    .encode_columns = encode,
                                    .append = append,
                                    .commit = commit,
                                    .release = release,
                                    .writes_alike = writes_alike};
