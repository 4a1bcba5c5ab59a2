#include "formats/files/xlsx/workbook.h"

#include "engine/base/percent.h"
#include "formats/files/xlsx/part.h"

enum { MOST_SHEETS = 10000 };

/* Names of parts are the same in any letter case. */
static const struct member *find_part(const struct workbook *workbook, const char *path)
{
    const struct directory *directory = workbook->archive.directory;
    const struct member *member = path ? archive_find_file(directory, path) : NULL;
    for (const struct member *each = BUFFER_ITEMS(&directory->members, struct member);
         path && !member && each < directory_end(directory); each++)
        member = strcasecmp(each->path, path) ? NULL : each;
    return member;
}

/* The part that a relationship of the part at `source` names; or NULL. */
static const struct member *find_target(struct workbook *workbook, const char *source,
                                        const struct tree *links, uint32_t link)
{
    struct text target = tree_attribute(links, link, "Target");
    struct text folder = text_between(source, path_base(source));
    if (target.size && *target.data == '/' && text_take(&target, 1))
        folder.size = 0;
    while (target.size > 3 && (STARTS_WITH(target.data, "../") || STARTS_WITH(target.data, "./"))) {
        bool goes_up = target.data[1] == '.';
        const char *slash = goes_up && folder.size ? memrchr(source, '/', folder.size - 1) : NULL;
        folder.size = !goes_up ? folder.size : slash ? (size_t)(slash + 1 - source) : 0;
        text_take(&target, 2 + goes_up);
    }
    return find_part(workbook, arena_printf(&workbook->arena, "%.*s%.*s", (int)folder.size, source,
                                            (int)target.size, target.data));
}

static bool has_type(const struct tree *links, uint32_t link, const char *type)
{
    struct text whole = tree_attribute(links, link, "Type");
    const char *slash = memrchr(whole.data, '/', whole.size);
    return slash && text_is(text_between(slash + 1, whole.data + whole.size), type);
}

static int lacks(const char *what, struct error *err)
{
    return error_set(err, EINVAL, DAMAGED_WORKBOOK "it lacks %s", what);
}

/* Or NULL. */
static const struct member *find_of_type(struct workbook *workbook, const char *source,
                                         const struct tree *links, const char *type)
{
    uint32_t link = tree_child(links, TREE_ROOT, "Relationship");
    while (link && !has_type(links, link, type))
        link = tree_next(links, link, "Relationship");
    return link ? find_target(workbook, source, links, link) : NULL;
}

static int parse_links(struct workbook *workbook, const char *source, struct part *part,
                       const struct tree **out, struct error *err)
{
    const char *base = path_base(source);
    const struct member *member =
        find_part(workbook, arena_printf(&workbook->arena, "%.*s_rels/%s.rels",
                                         (int)(base - source), source, base));
    if (workbook->arena.failed)
        return error_no_memory(err);
    return member ? part_parse(part, &workbook->archive, member, out, err)
                  : error_set(err, EINVAL, "this zip archive is no workbook, or a damaged one");
}

/* Excel allows no slash in a name, but other programs may. */
static const char *name_in_path(struct text name, struct arena *arena)
{
    SCOPED_BUFFER encoded = {0};
    percent_encode(&encoded, name, text_is(name, ".") || text_is(name, "..") ? "." : "/");
    arena->failed |= encoded.failed;
    return arena_copy(arena, buffer_text(&encoded));
}

static int add_sheets(struct workbook *workbook, const char *source, const struct tree *book,
                      const struct tree *links, struct error *err)
{
    SCOPED_KEY_TABLE ids = {0};
    SCOPED_BUFFER by_id = {0};
    for (uint32_t link = tree_child(links, TREE_ROOT, "Relationship"); link;
         link = tree_next(links, link, "Relationship")) {
        uint32_t id = key_table_add(&ids, tree_attribute(links, link, "Id"));
        if (id == BUFFER_COUNT(&by_id, uint32_t))
            buffer_append(&by_id, &link, sizeof link);
        if (id == KEY_ABSENT || by_id.failed)
            return error_no_memory(err);
    }
    uint32_t sheets = tree_child(book, TREE_ROOT, "sheets"), count = 0;
    for (uint32_t sheet = tree_child(book, sheets, "sheet"); sheet;
         sheet = tree_next(book, sheet, "sheet")) {
        uint32_t id = key_table_find(&ids, tree_attribute(book, sheet, "id"));
        uint32_t link = id == KEY_ABSENT ? 0 : BUFFER_ITEMS(&by_id, uint32_t)[id];
        if (++count > MOST_SHEETS)
            return error_set(err, EINVAL, "the workbook passes the limit of 10,000 sheets");
        if ((link && !has_type(links, link, "worksheet")) ||
            !tree_attribute(book, sheet, "id").size)
            continue;
        struct text name =
            markup_decode(tree_attribute(book, sheet, "name"), false, &workbook->arena);
        struct sheet_entry entry = {name_in_path(name, &workbook->arena),
                                    link ? find_target(workbook, source, links, link) : NULL};
        if (workbook->arena.failed)
            return error_no_memory(err);
        if (!entry.member || !*entry.name || workbook_find_sheet(workbook, entry.name))
            return lacks(entry.member ? "a name of its own for a sheet" : "one of its sheets", err);
        buffer_append(&workbook->sheets, &entry, sizeof entry);
    }
    return buffer_check(&workbook->sheets, err);
}

static bool is_set(const struct tree *book, const char *element, const char *attribute)
{
    struct text value = tree_attribute(book, tree_child(book, TREE_ROOT, element), attribute);
    return text_is(value, "1") || text_is(value, "true");
}

int workbook_read(struct workbook *workbook, struct error *err)
{
    SCOPED_PART top_part = {0};
    SCOPED_PART book_part = {0};
    SCOPED_PART links_part = {0};
    const struct tree *top, *book, *links;
    if (parse_links(workbook, "", &top_part, &top, err) < 0)
        return error_status(err);
    const struct member *main = find_of_type(workbook, "", top, "officeDocument");
    if (!main)
        return workbook->arena.failed ? error_no_memory(err) : lacks("its list of sheets", err);
    if (name_has_extension(text_of(main->path), "bin"))
        return error_set(err, EINVAL, "this is a binary workbook; save it as .xlsx");
    if (part_parse(&book_part, &workbook->archive, main, &book, err) < 0 ||
        parse_links(workbook, main->path, &links_part, &links, err) < 0)
        return error_status(err);
    if (!tree_child(book, TREE_ROOT, "sheets"))
        return error_set(err, EINVAL, "this document is no workbook");
    workbook->strings = find_of_type(workbook, main->path, links, "sharedStrings");
    workbook->styles = find_of_type(workbook, main->path, links, "styles");
    workbook->counts_from_1904 = is_set(book, "workbookPr", "date1904");
    workbook->awaits_calculation = is_set(book, "calcPr", "fullCalcOnLoad");
    if (workbook->arena.failed)
        return error_no_memory(err);
    return add_sheets(workbook, main->path, book, links, err);
}

const struct sheet_entry *workbook_find_sheet(const struct workbook *workbook, const char *name)
{
    const struct sheet_entry *sheets = BUFFER_ITEMS(&workbook->sheets, struct sheet_entry);
    for (size_t i = 0; i < BUFFER_COUNT(&workbook->sheets, struct sheet_entry); i++)
        if (!strcmp(sheets[i].name, name))
            return &sheets[i];
    return NULL;
}

void workbook_free(struct workbook *workbook)
{
    buffer_free(&workbook->sheets);
    arena_free(&workbook->arena);
    archive_leave(&workbook->archive);
}
