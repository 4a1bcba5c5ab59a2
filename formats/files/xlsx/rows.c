#include "formats/files/xlsx/rows.h"

#include "formats/files/text/find.h"
#include "formats/files/xlsx/xlsx.h"
#include "formats/files/xml/name.h"

struct sheet_rows sheet_rows_of(struct input *input, size_t block_bytes, struct error *err)
{
    return (struct sheet_rows){.markup = {{.input = input}, err, MAX(block_bytes, 16)}};
}

void sheet_rows_free(struct sheet_rows *rows)
{
    markup_free(&rows->markup);
    buffer_free(&rows->room);
    buffer_free(&rows->runs);
    arena_free(&rows->arena);
}

static uint64_t sheet_size(const struct sheet_rows *rows)
{
    return input_file(rows->markup.window.input)->identity.size;
}

int sheet_rows_begin(struct sheet_rows *rows)
{
    sheet_rows_seek(rows, 0, 0);
    rows->is_numbered = true;
    int has_rows = markup_enter(&rows->markup, "sheetData");
    if (has_rows == 0)
        window_seek(&rows->markup.window, sheet_size(rows));
    rows->has_ended = !has_rows;
    return MIN(has_rows, 0);
}

void sheet_rows_seek(struct sheet_rows *rows, uint64_t offset, uint32_t number)
{
    window_seek(&rows->markup.window, offset);
    rows->number = number;
    rows->is_numbered = number;
    rows->has_ended = offset >= sheet_size(rows);
}

int sheet_rows_guess(struct sheet_rows *rows, uint64_t end)
{
    struct window *window = &rows->markup.window;
    for (struct text text; window->offset < end; window_advance(window, 1)) {
        if (markup_fill(&rows->markup, &text) < 0)
            return error_status(rows->markup.err);
        const char *stop = text.data + text.size, *at = find_either(text.data, stop, '<', '<');
        if (!text.size)
            break;
        struct token tag = token_read(text_between(at, stop));
        window_advance(window, (size_t)(MIN(at, stop - 1) - text.data));
        if ((tag.kind == TOKEN_START || tag.kind == TOKEN_EMPTY) &&
            xml_name_matches(tag.name, "row"))
            return 1;
    }
    return 0;
}

/* Takes the letters of a reference such as AB12. Returns its column from 1, or 0 for none. */
ALWAYS_INLINE uint32_t take_column(const char **at)
{
    uint32_t column = 0;
    for (; is_letter(**at) && column <= SHEET_MOST_COLUMNS; ++*at)
        column = column * 26 + (uint32_t)(**at & 0x1f);
    return column;
}

ALWAYS_INLINE uint32_t take_digits(const char **at)
{
    uint32_t number = 0;
    for (; is_digit(**at) && number < UINT32_MAX / 16; ++*at)
        number = number * 10 + (uint32_t)(**at - '0');
    return number;
}

ALWAYS_INLINE enum cell_type type_of(struct text name)
{
    if (name.size == 1)
        return *name.data == 's'   ? TYPE_SHARED
               : *name.data == 'n' ? TYPE_NUMBER
               : *name.data == 'b' ? TYPE_BOOL
               : *name.data == 'd' ? TYPE_DATE
               : *name.data == 'e' ? TYPE_TEXT
                                   : TYPE_UNKNOWN;
    return !name.size                                           ? TYPE_NUMBER
           : text_is(name, "inlineStr") || text_is(name, "str") ? TYPE_TEXT
                                                                : TYPE_UNKNOWN;
}

/* `column` counts from 1, and is 0 if the cell gives none. False if it is out of its place. */
ALWAYS_INLINE bool add_cell(struct sheet_rows *rows, struct written_cell cell, uint32_t column)
{
    cell.column = column ? column - 1 : rows->next_column;
    if (UNLIKELY(cell.column < rows->next_column || cell.column >= SHEET_MOST_COLUMNS))
        return false;
    rows->next_column = cell.column + 1;
    /* A formula that gives "" stands for an empty cell. */
    if (!cell.text.size && cell.text.data && cell.type == TYPE_TEXT && cell.has_formula)
        return true;
    if (!cell.text.size && cell.type != TYPE_TEXT)
        cell.text.data = NULL;
    rows->cells[rows->cell_count] = cell;
    rows->cell_count += cell.text.data || cell.has_formula;
    return true;
}

/* The take functions return the end of what they took, or NULL at anything unusual. */
ALWAYS_INLINE const char *take_attributes(const char *at, struct written_cell *cell,
                                          uint32_t *column)
{
    if (TAKE(at, " r=\"")) {
        *column = take_column(&at);
        take_digits(&at);
        if (!*column || *at++ != '"')
            return NULL;
    }
    for (;;) {
        const char *value = at + strlen(" t=\"");
        if (TAKE(at, " s=\"")) {
            cell->style = take_digits(&at);
        } else if (TAKE(at, " t=\"")) {
            while (is_letter(*at))
                at++;
            cell->type = type_of(text_between(value, at));
        } else {
            return at + (*at == ' ');
        }
        if (*at++ != '"')
            return NULL;
    }
}

static const char *take_formula(const char *at, const char *end)
{
    const char *close = find_either(at, end, '>', '<');
    if (*close != '>' || (*at != ' ' && *at != '>' && *at != '/'))
        return NULL;
    at = close[-1] == '/' ? close + 1 : markup_skip_plain_text(close + 1);
    return at && (close[-1] == '/' || TAKE(at, "</f>")) ? at : NULL;
}

ALWAYS_INLINE const char *take_content(const char *at, const char *end, struct written_cell *cell)
{
    if (UNLIKELY(cell->has_formula = TAKE(at, "<f")) && !(at = take_formula(at, end)))
        return NULL;
    if (TAKE(at, "<v>")) {
        const char *stop = find_either(at, end, '<', '&');
        stop = LIKELY(cell->type != TYPE_TEXT) ? stop : markup_skip_plain_text(at);
        cell->text = text_between(at, stop ? stop : at);
        return stop && TAKE(stop, "</v></c>") ? stop : NULL;
    }
    if (TAKE(at, "<is>"))
        return (at = markup_take_plain_run(at, &cell->text)) && TAKE(at, "</is></c>") ? at : NULL;
    return TAKE(at, "</c>") ? at : NULL;
}

static const char *take_plain_row(struct sheet_rows *rows, const char *at, const char *end,
                                  uint32_t *number)
{
    if (!TAKE(at, "<row") || (*at != ' ' && *at != '>'))
        return NULL;
    const char *close = find_either(at, end, '>', '<');
    const char *digits = STARTS_WITH(at, " r=") ? at : memmem(at, (size_t)(close - at), "r=", 2);
    if (*close != '>' || (digits && !(digits == at ? TAKE(digits, " r=\"")
                                                   : digits[-1] == ' ' && TAKE(digits, "r=\""))))
        return NULL;
    *number = digits ? take_digits(&digits) : 0;
    if (digits && (*digits != '"' || !*number))
        return NULL;
    if (close[-1] == '/')
        return close + 1;
    for (at = close + 1; TAKE(at, "<c");) {
        struct written_cell cell = {.is_as_written = true};
        uint32_t column = 0;
        if (!(at = take_attributes(at, &cell, &column)) ||
            !(*at == '>' ? (at = take_content(at + 1, end, &cell)) != NULL : TAKE(at, "/>")) ||
            !add_cell(rows, cell, column))
            return NULL;
    }
    return TAKE(at, "</row>") ? at : NULL;
}

static bool add_parsed_cell(struct sheet_rows *rows, const struct tree *tree, uint32_t node)
{
    uint32_t value = tree_child(tree, node, "v"), string = tree_child(tree, node, "is");
    struct written_cell cell = {.style = markup_whole_number(tree_attribute(tree, node, "s")),
                                .type = type_of(tree_attribute(tree, node, "t")),
                                .has_formula = tree_child(tree, node, "f")};
    if (value && !string) {
        cell.text = tree_text(tree, value);
    } else if (string) {
        rows->runs.size = 0;
        markup_append_runs(tree, string, &rows->runs);
        cell.text =
            (struct text){arena_copy(&rows->arena, buffer_text(&rows->runs)), rows->runs.size};
    }
    const char *reference = arena_copy(&rows->arena, tree_attribute(tree, node, "r"));
    return add_cell(rows, cell, reference ? take_column(&reference) : 0);
}

/* Returns 1, or 0 past the last row. */
static int parse_row(struct sheet_rows *rows, uint32_t *number)
{
    struct markup *markup = &rows->markup;
    const struct tree *tree;
    int found = markup_find_element(markup);
    rows->offset = markup->window.offset;
    if (found <= 0 || markup_parse_element(markup, &tree) < 0)
        return found ? error_status(markup->err) : 0;
    if (!tree_is(tree, TREE_ROOT, "row"))
        return error_set(markup->err, EINVAL,
                         DAMAGED_WORKBOOK "something else lies among the rows");
    arena_reset(&rows->arena);
    *number = markup_whole_number(tree_attribute(tree, TREE_ROOT, "r"));
    for (uint32_t cell = tree_child(tree, TREE_ROOT, "c"); cell; cell = tree_next(tree, cell, "c"))
        if (!add_parsed_cell(rows, tree, cell))
            return error_set(markup->err, EINVAL,
                             DAMAGED_WORKBOOK "a cell is out of order, or past column XFD");
    return rows->arena.failed || rows->runs.failed ? error_no_memory(markup->err) : 1;
}

int sheet_rows_next(struct sheet_rows *rows)
{
    struct markup *markup = &rows->markup;
    struct text text;
    rows->cell_count = rows->next_column = 0;
    rows->offset = markup->window.offset;
    if (rows->has_ended)
        return 0;
    /* Only the part of this that cells come to fill takes memory. */
    if (!rows->cells && !(rows->cells = (void *)buffer_reserve(
                              &rows->room, SHEET_MOST_COLUMNS * sizeof *rows->cells)))
        return error_no_memory(markup->err);
    if (markup_fill(markup, &text) < 0)
        return error_status(markup->err);
    uint32_t number = 0;
    const char *stop = text.data + text.size, *start = skip_xml_space(text.data, stop);
    const char *end = take_plain_row(rows, start, stop, &number);
    if ((rows->was_irregular = !end)) {
        rows->cell_count = rows->next_column = 0;
        int found = parse_row(rows, &number);
        rows->has_ended = !found;
        if (found <= 0)
            return found;
    } else {
        rows->offset += (uint64_t)(start - text.data);
        window_advance(&markup->window, (size_t)(end - text.data));
    }
    if (number > SHEET_MOST_ROWS)
        return error_set(markup->err, EINVAL, "the sheet passes the limit of 1,048,576 rows");
    rows->is_numbered |= number > 0;
    rows->number = number ? number : rows->is_numbered ? rows->number + 1 : 0;
    return 1;
}
