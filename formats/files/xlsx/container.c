#include "formats/files/xlsx/part.h"
#include "formats/files/xlsx/rows.h"
#include "formats/files/xlsx/styles.h"
#include "formats/files/xlsx/xlsx.h"

#include <stdlib.h>

/* A sheet with no value may be larger, but then only its reading shows that. */
enum { MOST_EMPTY_BYTES = 256 << 10 };

/* What is named .xlsx is often another kind of file. */
static int explain_failure(const struct open_archive *archive, struct error *err)
{
    char start[16 + SLACK_BYTES] = {0};
    struct stream *stream = archive->stream;
    ssize_t got = stream && err->code == EINVAL
                      ? stream->read_at(stream, start, 16, 0, &(struct error){0})
                      : -1;
    if (got < 0 || STARTS_WITH(start, "PK"))
        return error_status(err);
    *err = (struct error){0};
    return STARTS_WITH(start, "\xd0\xcf\x11\xe0")
               ? error_set(err, EINVAL,
                           "this workbook has a password, or is in the format of Excel 97; save it "
                           "as .xlsx, with no password")
               : error_set(err, EINVAL, "this is no workbook, though its name says so");
}

static int name_workbook(const char *path, struct error *err)
{
    if (err->code == EINVAL && strncmp(err->message, path, strlen(path)) != 0)
        error_prefix(err, "%s: ", path);
    return error_status(err);
}

static int enter(const struct contained *place, struct workbook *out, struct error *err)
{
    int status = archive_enter(place, &out->archive, err) < 0 ? explain_failure(&out->archive, err)
                                                              : workbook_read(out, err);
    return status < 0 ? name_workbook(place->path, err) : 0;
}

static struct store_entry entry_of(const struct workbook *workbook, const struct sheet_entry *sheet)
{
    struct store_entry entry = archive_file_entry(workbook->archive.directory, sheet->member);
    entry.kind = ENTRY_FILE;
    entry.format = &xlsx_format;
    return entry;
}

static int absent(const char *path, const char *name, struct error *err)
{
    return error_set(err, ENOENT, "%s has no sheet \"%s\"", path, excerpt_of(text_of(name)).text);
}

static int stat_sheet(const struct contained *place, struct store_entry *out, struct error *err)
{
    SCOPED_WORKBOOK workbook = {0};
    if (enter(place, &workbook, err) < 0)
        return error_status(err);
    const struct sheet_entry *sheet = workbook_find_sheet(&workbook, place->inner);
    if (!sheet)
        return absent(place->path, place->inner, err);
    *out = entry_of(&workbook, sheet);
    return 0;
}

/* What is wrong with a sheet is for its reading to say. */
static int is_empty(const struct workbook *workbook, const struct sheet_entry *sheet,
                    struct error *err)
{
    SCOPED_PART part = {0};
    struct error failure = {0};
    if (sheet->member->size > MOST_EMPTY_BYTES)
        return false;
    int found = part_open(&part, &workbook->archive, sheet->member, &failure);
    SCOPED_SHEET_ROWS rows = sheet_rows_of(part.markup.window.input, 4 * KIB, &failure);
    found = found < 0 ? found : sheet_rows_begin(&rows);
    while (found >= 0 && (found = sheet_rows_next(&rows)) > 0 && !rows.cell_count)
        continue;
    return found < 0 && failure.code != EINVAL ? error_copy(err, &failure) : !found;
}

static int list(const struct contained *place, store_visitor *visit, void *context,
                struct error *err)
{
    SCOPED_WORKBOOK workbook = {0};
    if (*place->inner)
        return error_set(err, ENOENT, "%s is not a folder", place->whole_path);
    int status = enter(place, &workbook, err);
    size_t count = BUFFER_COUNT(&workbook.sheets, struct sheet_entry);
    for (size_t i = 0; i < count && status == 0; i++) {
        const struct sheet_entry *sheet = BUFFER_ITEMS(&workbook.sheets, struct sheet_entry) + i;
        struct store_entry entry = entry_of(&workbook, sheet);
        int empty = count > 1 ? is_empty(&workbook, sheet, err) : 0;
        entry.is_empty = empty > 0;
        status = empty < 0 ? empty : visit(context, sheet->name, &entry);
    }
    return status;
}

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    struct stream *xml = ((struct sheet *)stream)->xml;
    return xml->read_at(xml, to, size, offset, err);
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    struct stream *xml = ((struct sheet *)stream)->xml;
    return xml->identify(xml, out, err);
}

static void close_sheet(struct stream *stream)
{
    struct sheet *sheet = (struct sheet *)stream;
    stream_close(&sheet->xml);
    shared_strings_free(sheet->strings);
    buffer_free(&sheet->styles);
    workbook_free(&sheet->workbook);
    free(sheet);
}

static int reopen(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err);

/* Takes over the workbook. */
static int open_in(struct workbook *workbook, const char *path, struct stream **out,
                   struct error *err)
{
    const char *book = workbook->archive.directory->path;
    const struct sheet_entry *entry = workbook_find_sheet(workbook, path_base(path));
    struct sheet *sheet = entry ? malloc(sizeof *sheet) : NULL;
    if (!sheet)
        return entry ? error_no_memory(err) : absent(book, path_base(path), err);
    *sheet = (struct sheet){{read_at, identify, close_sheet,
                             .reopen = workbook->archive.stream->reopen ? reopen : NULL},
                            .workbook = *workbook};
    *workbook = (struct workbook){0};
    if (part_check_size(&sheet->workbook.archive, entry->member, err) < 0 ||
        archive_open_member(&sheet->workbook.archive, entry->member, path, &sheet->xml, err) < 0 ||
        styles_read(&sheet->workbook, &sheet->styles, err) < 0 ||
        !(sheet->strings = shared_strings_new(&sheet->workbook, err))) {
        name_workbook(book, err);
        close_sheet(&sheet->base);
        return error_status(err);
    }
    *out = &sheet->base;
    return 0;
}

static int reopen(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err)
{
    SCOPED_WORKBOOK workbook = {0};
    return archive_reenter(&((struct sheet *)stream)->workbook.archive, &workbook.archive, err) <
                       0 ||
                   workbook_read(&workbook, err) < 0
               ? error_status(err)
               : open_in(&workbook, path, out, err);
}

static int open_sheet(const struct contained *place, struct stream **out, struct error *err)
{
    SCOPED_WORKBOOK workbook = {0};
    if (!*place->inner || strchr(place->inner, '/'))
        return absent(place->path, place->inner, err);
    return enter(place, &workbook, err) < 0 ? error_status(err)
                                            : open_in(&workbook, place->whole_path, out, err);
}

struct sheet *sheet_of(struct input *input, struct error *err)
{
    if (input_stream(input)->close == close_sheet)
        return (struct sheet *)input_stream(input);
    error_record(err, EINVAL,
                 "%s: a workbook opens only if its name ends in .xlsx, and it lies in no archive",
                 input_file(input)->path);
    return NULL;
}

const struct container workbook_container = {.extensions = {"xlsx", "xlsm"},
                                             .format = &xlsx_format,
                                             .stat = stat_sheet,
                                             .list = list,
                                             .open = open_sheet};
