#include "formats/files/xlsx/styles.h"

#include "formats/files/xlsx/part.h"

/* The formats that a workbook need not spell out. Those from 27 on are East Asia's. */
static enum style_kind kind_of_id(uint32_t id)
{
    if (id == 46)
        return STYLE_DURATION;
    if ((id >= 18 && id <= 22) || id == 45 || id == 47 || id == 32 || id == 33)
        return STYLE_TIME;
    return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58)
               ? STYLE_DATE
               : STYLE_NUMBER;
}

/* As [h] and [mm] are, and [Red] and [$-409] are not. */
static bool is_elapsed(const char *at, const char *end)
{
    for (const char *each = at; each < end; each++)
        if ((*each | 0x20) != (*at | 0x20))
            return false;
    return at < end && is_one_of((char)(*at | 0x20), "hms");
}

/* Only the part for positive numbers counts. */
static enum style_kind kind_of_code(struct text code)
{
    enum style_kind kind = STYLE_NUMBER;
    for (const char *at = code.data, *end = at + code.size; at < end && *at != ';'; at++) {
        if (*at == '"' || *at == '[') {
            const char *close =
                memchr(at + 1, *at == '"' ? '"' : ']', (size_t)(end - at - 1)) ?: end - 1;
            if (*at == '[' && is_elapsed(at + 1, close))
                return STYLE_DURATION;
            at = close;
        } else if (is_one_of(*at, "\\_*")) {
            at++;
        } else if (is_one_of(*at, "hHsS")) {
            kind = STYLE_TIME;
        } else if (is_one_of(*at, "dDmMyY") && kind == STYLE_NUMBER) {
            kind = STYLE_DATE;
        }
    }
    return kind;
}

int styles_read(const struct workbook *workbook, struct buffer *kinds, struct error *err)
{
    SCOPED_PART part = {0};
    SCOPED_KEY_TABLE ids = {0};
    SCOPED_BUFFER by_id = {0};
    const struct tree *tree;
    if (!workbook->styles)
        return 0;
    if (part_parse(&part, &workbook->archive, workbook->styles, &tree, err) < 0)
        return error_status(err);
    for (uint32_t format = tree_child(tree, tree_child(tree, TREE_ROOT, "numFmts"), "numFmt");
         format; format = tree_next(tree, format, "numFmt")) {
        uint32_t id = key_table_add(&ids, tree_attribute(tree, format, "numFmtId"));
        if (id == by_id.size)
            buffer_append_byte(&by_id,
                               (char)kind_of_code(tree_attribute(tree, format, "formatCode")));
        if (id == KEY_ABSENT || by_id.failed)
            return error_no_memory(err);
    }
    for (uint32_t style = tree_child(tree, tree_child(tree, TREE_ROOT, "cellXfs"), "xf"); style;
         style = tree_next(tree, style, "xf")) {
        struct text number = tree_attribute(tree, style, "numFmtId");
        uint32_t id = key_table_find(&ids, number);
        buffer_append_byte(kinds, (char)(id == KEY_ABSENT ? kind_of_id(markup_whole_number(number))
                                                          : (enum style_kind)by_id.data[id]));
    }
    return buffer_check(kinds, err);
}
