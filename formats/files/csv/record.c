#include "formats/files/csv/record.h"

#include "engine/base/hash.h"
#include "engine/base/lane.h"
#include "engine/base/utf8.h"
#include "formats/files/csv/aligned.h"
#include "formats/files/text/find.h"

#include <csv.h>

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static const char *skip_line(const char *at, const char *end)
{
    while (at < end && !is_line_end(*at))
        at++;
    return at;
}

static const char *skip_padding(const char *at, const char *end, const struct syntax *syntax)
{
    while (syntax->padded && at < end && *at == ' ')
        at++;
    return at;
}

/* Returns what follows the closing quote, or NULL. */
static const char *skip_quoted(const char *at, const char *end, const struct syntax *syntax)
{
    while (at && at < end && *at == '"') {
        const char *from = at + 1;
        while (syntax->has_backslash_escapes && from < end && *from != '"')
            from += 1 + (*from == '\\');
        at = from < end ? memchr(from, '"', (size_t)(end - from)) : NULL;
        at = at ? at + 1 : NULL;
    }
    return at;
}

static bool ends_field(const char *at, const char *end, const struct syntax *syntax)
{
    return at == end || *at == syntax->separator || is_line_end(*at);
}

/* ="00501" keeps a spreadsheet from dropping the zeros. Returns what follows it, or NULL. */
static const char *skip_formula(const char *at, const char *end, const struct syntax *syntax)
{
    if (end - at < 3 || at[0] != '=' || at[1] != '"' || !syntax->has_quotes)
        return NULL;
    const char *after = skip_quoted(at + 1, skip_line(at, end), syntax);
    return after && ends_field(skip_padding(after, end, syntax), end, syntax) ? after : NULL;
}

struct field {
    struct text text; /* as it is written, without its padding or a formula's sign */
    bool is_quoted;
};

/* Returns where the field ends, or NULL if more text is needed to tell. */
static const char *find_field(const char *at, const char *end, bool at_end,
                              const struct syntax *syntax, struct record *record, struct field *out)
{
    const char *begin = at = skip_padding(at, end, syntax), *after = NULL;
    if (!record->fault && at < end && *at == '"' && syntax->has_quotes) {
        if (!(after = skip_quoted(at, end, syntax)) && !at_end)
            return NULL;
        at = after ? skip_padding(after, end, syntax) : at;
        if (!ends_field(at, end, syntax))
            record->fault = after ? RECORD_AFTER_QUOTE : RECORD_OPEN_QUOTE;
    } else if (!record->fault && (after = skip_formula(at, end, syntax))) {
        record->is_nonstandard = true;
        at = after;
        begin++;
    }
    for (; !ends_field(at, end, syntax); at++)
        at += *at == '\\' && syntax->has_backslash_escapes && at + 1 < end;
    *out = (struct field){text_between(begin, after ? after : at), after};
    while (syntax->padded && out->text.size && begin[out->text.size - 1] == ' ')
        out->text.size--;
    return at;
}

/* The end of a line with no quote and no backslash, whose fields it counts; or else NULL. */
static const char *find_plain_line(const char *at, const char *end, char separator,
                                   struct record *out)
{
    for (uint32_t fields = 1; at < end; at += sizeof(short_lane)) {
        short_lane bytes = short_lane_load(at);
        uint64_t separators = short_lane_bits(bytes == separator);
        uint64_t stops =
            short_lane_bits((bytes == '\n') | (bytes == '\r') | (bytes == '"') | (bytes == '\\'));
        for (separators &= stops ^ (stops - 1); separators; separators &= separators - 1)
            fields++;
        if (!stops)
            continue;
        at += __builtin_ctzll(stops);
        out->is_plain = at < end && is_line_end(*at);
        out->fields = out->is_plain ? fields : 1;
        return out->is_plain ? at : NULL;
    }
    return NULL;
}

bool record_find(struct text text, bool at_end, const struct syntax *syntax, struct record *out)
{
    const char *at = text.data, *end = text.data + text.size;
    *out = (struct record){.fields = 1,
                           .is_comment = syntax->comment && text.size && *at == syntax->comment};
    if (out->is_comment || syntax->is_aligned) {
        at = skip_line(at, end);
    } else if (!(at = find_plain_line(at, end, syntax->separator, out))) {
        at = text.data;
        while ((at = find_field(at, end, at_end, syntax, out, &(struct field){0})) && at < end &&
               *at == syntax->separator) {
            at++;
            out->fields++;
        }
    }
    if (!at || (!at_end && (at == end || (*at == '\r' && at + 1 == end))))
        return false;
    out->text = text_between(text.data, at);
    out->size = out->text.size + (at < end) + (at + 1 < end && at[0] == '\r' && at[1] == '\n');
    out->is_nonstandard |= syntax->is_aligned || (!out->is_plain && out->text.size &&
                                                  memchr(text.data, '\\', out->text.size));
    if (syntax->is_aligned && !out->is_comment)
        out->fields = aligned_split(out->text, syntax, NULL, &out->overflows);
    return true;
}

int record_next(struct window *window, const struct syntax *syntax, size_t most_bytes,
                struct record *out, struct error *err)
{
    if (!window_text(window).size && window_grow(window, err) < 0)
        return error_status(err);
    bool found;
    while (!(found = record_find(window_text(window), window->at_end, syntax, out)) &&
           window_text(window).size <= most_bytes + 2)
        if (window_grow(window, err) < 0)
            return error_status(err);
    if (!found || out->text.size > most_bytes)
        *out = (struct record){window_text(window), window_text(window).size, 1,
                               .fault = RECORD_TOO_LONG};
    return 0;
}

/*
 * Spark leaves a backslash as it is outside quotes, as in C:\tmp. So there a letter is an escape
 * only among tabs, where databases write them. Returns the byte that is meant, or -1.
 */
static int unescape(char c, bool is_quoted, char separator)
{
    static const char letters[] = "nrt0", meanings[] = "\n\r\t";
    if (c == '\\' || c == '"' || c == separator || is_line_end(c))
        return (uint8_t)c;
    return (is_quoted || separator == '\t') && is_one_of(c, letters)
               ? meanings[strchr(letters, c) - letters]
               : -1;
}

static struct value decode(struct field field, const struct syntax *syntax,
                           const struct read_options *options, struct arena *arena)
{
    if (!field.text.size || field_is_null(field.text, options))
        return value_missing();
    size_t quotes = field.is_quoted;
    struct text text = {field.text.data + quotes, field.text.size - 2 * quotes};
    bool is_plain = !(field.is_quoted && memchr(text.data, '"', text.size)) &&
                    !(syntax->has_backslash_escapes && memchr(text.data, '\\', text.size));
    char *copy = is_plain ? NULL : arena_alloc(arena, text.size), *to = copy;
    for (size_t at = 0; copy && at < text.size; at++) {
        int meant = text.data[at] == '\\' && syntax->has_backslash_escapes && at + 1 < text.size
                        ? unescape(text.data[at + 1], field.is_quoted, syntax->separator)
                        : -1;
        *to++ = (char)(meant < 0 ? text.data[at] : meant);
        at += meant >= 0 || (field.is_quoted && text.data[at] == '"');
    }
    return value_of_bytes(VALUE_TEXT, copy ? text_between(copy, to) : text, 0);
}

static void split_nonstandard(const struct record *record, const struct syntax *syntax,
                              const struct read_options *options, struct value *out,
                              struct arena *arena)
{
    const char *at = record->text.data, *end = at + record->text.size;
    if (syntax->is_aligned)
        aligned_split(record->text, syntax, out, &(bool){false});
    for (uint32_t place = 0; place < record->fields; place++) {
        struct field field = {0};
        if (syntax->is_aligned)
            field = (struct field){value_bytes(out[place]),
                                   aligned_is_quoted(value_bytes(out[place]), syntax)};
        else
            at = find_field(at + (place > 0), end, true, syntax, &(struct record){0}, &field);
        out[place] = decode(field, syntax, options, arena);
    }
}

struct splitter {
    struct value *next, *end;
    struct arena *arena;
};

static void take_field(void *bytes, size_t size, void *context)
{
    struct splitter *splitter = context;
    if (splitter->next == splitter->end)
        return;
    *splitter->next++ =
        bytes
            ? value_copy(value_of_bytes(VALUE_TEXT, (struct text){bytes, size}, 0), splitter->arena)
            : value_missing();
}

static int is_padding(unsigned char c)
{
    return c == ' ';
}

static int is_nothing(unsigned char c)
{
    return 0;
}

bool record_split(const struct record *record, const struct syntax *syntax,
                  const struct read_options *options, struct value *out, struct arena *arena)
{
    if (record->is_nonstandard || !syntax->has_quotes || options->nulls) {
        split_nonstandard(record, syntax, options, out, arena);
        return !arena->failed;
    }
    struct splitter splitter = {out, out + record->fields, arena};
    struct csv_parser parser;
    memset(out, 0, record->fields * sizeof *out);
    csv_init(&parser, CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, (unsigned char)syntax->separator);
    csv_set_space_func(&parser, syntax->padded ? is_padding : is_nothing);
    csv_set_blk_size(&parser, record->text.size + 2);
    size_t taken =
        csv_parse(&parser, record->text.data, record->text.size, take_field, NULL, &splitter);
    arena->failed |= taken < record->text.size;
    csv_fini(&parser, take_field, NULL, &splitter);
    csv_free(&parser);
    return !arena->failed;
}

const struct value *record_cells(const struct record *record, const struct syntax *syntax,
                                 const struct read_options *options, struct arena *arena)
{
    struct value *cells = arena_alloc(arena, record->fields * sizeof *cells);
    if (!cells || !record->is_plain || syntax->padded || options->nulls)
        return cells && record_split(record, syntax, options, cells, arena) ? cells : NULL;
    const char *at = record->text.data, *end = at + record->text.size;
    for (uint32_t place = 0; place < record->fields; place++) {
        struct text text =
            text_between(at, find_either(at, end, syntax->separator, syntax->separator));
        cells[place] = text.size ? value_of_bytes(VALUE_TEXT, text, 0) : value_missing();
        at += text.size + 1;
    }
    return cells;
}

#define IF_ORDINARY "read:quote=none makes quotes ordinary characters"

const char *record_fault_text(const struct record *record, const struct syntax *syntax)
{
    if (record->fault == RECORD_TOO_LONG)
        return syntax->has_quotes ? TOO_LONG_RECORD "; is a quote left open? " IF_ORDINARY
                                  : TOO_LONG_RECORD;
    if (!syntax->has_backslash_escapes && memmem(record->text.data, record->text.size, "\\\"", 2))
        return "a quote has a backslash before it, and is not doubled; read:escape=backslash reads "
               "such quotes";
    return record->fault == RECORD_OPEN_QUOTE
               ? "a quote is opened and never closed; " IF_ORDINARY
               : "text follows a closing quote; a quote inside a quoted field must be "
                 "doubled; " IF_ORDINARY;
}

bool record_is_blank(const struct record *record, const struct syntax *syntax)
{
    return line_is_blank(record->text, syntax->separator);
}

bool record_is_row_count(const struct record *record)
{
    static const char *const endings[] = {" rows)", " row)", " rows affected)", " row affected)",
                                          " row(s) affected)"};
    struct text rest = record->text;
    if (!rest.size || *text_take(&rest, 1) != '(' || !rest.size || !is_digit(*rest.data))
        return false;
    while (rest.size && is_digit(*rest.data))
        text_take(&rest, 1);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_is(rest, endings[i]))
            return true;
    return false;
}

uint64_t record_hash(const struct record *record)
{
    return XXH3_64bits(record->text.data, record->text.size) | 1;
}

bool record_is_header_trim(const struct record *record, const struct syntax *syntax)
{
    uint64_t hash = syntax->title_hash || syntax->rule_hash ? record_hash(record) : 1;
    return hash == syntax->title_hash || hash == syntax->rule_hash;
}

bool record_may_be_no_row(const struct record *record, const struct syntax *syntax)
{
    return record_is_blank(record, syntax) || record_is_row_count(record) ||
           (syntax->comment && *record->text.data == syntax->comment) ||
           record_is_header_trim(record, syntax);
}

/* Whether it has the usual number of fields, with a digit or a marker where a measure is due. */
static bool line_would_be_row(struct text line, const struct syntax *syntax, uint64_t measures)
{
    uint32_t column = 0;
    for (const char *at = line.data, *end = at + line.size, *stop; at <= end;
         at = stop + 1, column++) {
        stop = memchr(at, syntax->separator, (size_t)(end - at)) ?: end;
        if (column < SHAPE_COLUMNS && measures >> column & 1 &&
            !text_has_digit(text_between(at, stop)) && !text_is_marker(text_between(at, stop)))
            return false;
    }
    return column == syntax->usual_fields;
}

bool record_swallows_rows(const struct record *record, const struct syntax *syntax,
                          uint64_t measures)
{
    uint32_t lines = 0;
    for (const char *at = record->text.data, *end = at + record->text.size; at < end; lines++) {
        const char *stop = memchr(at, syntax->line_end, (size_t)(end - at)) ?: end;
        if ((stop == end && !lines) || !line_would_be_row(text_between(at, stop), syntax, measures))
            return false;
        at = stop + 1;
    }
    return lines > 1 && syntax->usual_fields > 1;
}
