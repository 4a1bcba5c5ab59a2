/*
 * An input is the parts of a workbook, with a form feed between them, which are put in a zip here.
 * A part that the input leaves out is a usual one.
 */
#include "formats/stores/archive/zip_writer.h"
#include "tests/fuzz/fuzz.h"

#define RELATION(type, target) "<Relationship Id='" type "' Type='/" type "' Target='" target "'/>"

static const struct {
    const char *name, *start, *usual, *end;
} PARTS[] = {
    {"xl/sheet.xml", "<worksheet><sheetData>", "", "</sheetData></worksheet>"},
    {"xl/strings.xml", "<sst>", "<si><t>a</t></si><si><t>Total</t></si>", "</sst>"},
    {"xl/styles.xml", "<styleSheet>",
     "<cellXfs><xf numFmtId='0'/><xf numFmtId='14'/><xf numFmtId='46'/></cellXfs>",
     "</styleSheet>"},
    {"xl/workbook.xml", "<workbook xmlns:r='r'>",
     "<sheets><sheet name='s' r:id='worksheet'/></sheets>", "</workbook>"},
    {"xl/_rels/workbook.xml.rels", "<Relationships>",
     RELATION("worksheet", "sheet.xml") RELATION("sharedStrings", "strings.xml")
         RELATION("styles", "styles.xml"),
     "</Relationships>"},
    {"_rels/.rels", "<Relationships>", RELATION("officeDocument", "xl/workbook.xml"),
     "</Relationships>"},
};

struct collector {
    struct output base;
    struct buffer *bytes;
};

static int collect(struct output *output, struct text bytes, struct error *err)
{
    buffer_append_text(((struct collector *)output)->bytes, bytes);
    return 0;
}

static void add_workbook(struct text input, struct buffer *out)
{
    struct collector collector = {{collect}, out};
    struct zip_writer zip = {.stored = &collector.base};
    struct error err = {0};
    const char *at = input.data, *end = at + input.size;
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        const char *stop = memchr(at, '\f', (size_t)(end - at)) ?: end;
        struct text body = stop > at ? text_between(at, stop) : text_of(PARTS[i].usual);
        CHECK(!zip_writer_begin(&zip, PARTS[i].name, &err) &&
                  !zip_writer_write(&zip, text_of(PARTS[i].start), &err) &&
                  !zip_writer_write(&zip, body, &err) &&
                  !zip_writer_write(&zip, text_of(PARTS[i].end), &err),
              "%s", err.message);
        at = MIN(stop + 1, end);
    }
    CHECK(!zip_writer_finish(&zip, &err), "%s", err.message);
    zip_writer_free(&zip);
    rig_clear();
    rig_add("f.xlsx", buffer_text(out), NULL);
}

/*
 * A row that the end of a block cuts goes to libxml2, which also refuses faults in markup that
 * holds no value.
 */
static void check_same(const char *path, const struct answer *usual, enum way way)
{
    SCOPED_ANSWER answer = rig_ask((struct question){.path = path, .way = way});
    if (!strstr(answer.err.message, "the XML is malformed") &&
        !strstr(answer.err.message, "a part is not UTF-8"))
        answers_check_same(path, usual, &answer);
}

/* A tab after the name of a row or a string leaves it to libxml2, which must find the same. */
static void check_with_library(const char *path, struct text input, const struct answer *usual)
{
    SCOPED_BUFFER spaced = {0};
    for (size_t at = 0; at < input.size; at++) {
        bool follows_name = (at >= 4 && !memcmp(input.data + at - 4, "<row", 4)) ||
                            (at >= 3 && !memcmp(input.data + at - 3, "<si", 3));
        if (follows_name && (input.data[at] == ' ' || input.data[at] == '>'))
            buffer_append(&spaced, "\t", 1);
        buffer_append(&spaced, input.data + at, 1);
    }
    if (spaced.size == input.size || memmem(input.data, input.size, "CDATA", 5))
        return;
    SCOPED_BUFFER workbook = {0};
    add_workbook(buffer_text(&spaced), &workbook);
    check_same(path, usual, WAY_USUAL);
}

static const char *const PATHS[] = {
    "f.xlsx/out.csv",
    "f.xlsx/read:header=no,table=all,totals=keep/out.jsonl",
    "f.xlsx/read:bad=skip,totals=skip,blank=keep/out.csv",
    "f.xlsx/s/read:bad=skip,table=2/count",
    "f.xlsx/read:bad=skip,header=no/out.xlsx",
};

static void run(struct text input, unsigned variant)
{
    SCOPED_BUFFER workbook = {0};
    add_workbook(input, &workbook);
    SCOPED_ANSWER answer = rig_ask((struct question){.path = PATHS[variant]});
    check_same(PATHS[variant], &answer, WAY_SPLIT);
    check_same(PATHS[variant], &answer, WAY_TWIN);
    check_with_library(PATHS[variant], input, &answer);
    if (answer.err.code || strcmp(path_base(PATHS[variant]), "out.xlsx") != 0)
        return;
    rig_clear();
    rig_add("f.xlsx", buffer_text(&answer.bytes), NULL);
    SCOPED_ANSWER again = rig_ask((struct question){.path = PATHS[1]});
    CHECK(!again.err.code, "out.xlsx cannot be read: %s", again.err.message);
}

const struct target xlsx_target = {"xlsx", run, COUNT_OF(PATHS)};
