#include "formats/files/xml/scan.h"

#include "engine/base/waiting.h"
#include "formats/files/xml/flat.h"
#include "formats/files/xml/name.h"
#include "formats/files/xml/parser.h"
#include "formats/files/xml/prefixes.h"

#include <stdio.h>
#include <stdlib.h>

/* Apart from the positive results that the scan's callbacks may have. */
enum { WALK_DONE = 1000, WALK_ABANDONED };
enum { MOST_DOCTYPE_BYTES = 1 << 20, MOST_HELD_BYTES = 1 << 20 };

struct walk {
    struct scan *scan;
    struct window window;
    struct xml_syntax syntax;
    struct buffer path; /* the open elements, as "<a><b>" */
    uint32_t depth;
    bool has_root, has_children;
    bool in_prologue;    /* it stops at the first record */
    bool stops_anywhere; /* no split follows it */
    bool may_be_flat;
    struct buffer doctype;
    struct buffer *bindings; /* or NULL; in the prologue, those of the open elements */
    uint32_t binding_ends[LIMIT_NESTING + 1]; /* how much of those each depth has */
    struct parser *parser; /* made when first needed; it has the same open elements */
    struct rows rows;
    struct flat flat;
};

/* Earlier rows go first, since they may satisfy the query or hold an earlier fault. */
static int refuse(struct walk *walk, size_t at, const char *reason)
{
    int status = rows_flush(&walk->rows);
    return status ? status : walk->scan->refuse(walk->scan, walk->window.offset + at, reason);
}

static int refuse_about(struct walk *walk, const char *before, struct text name, const char *after)
{
    char reason[256];
    snprintf(reason, sizeof reason, "%s%s%s", before, excerpt_of(name).text, after);
    return refuse(walk, 0, reason);
}

/* A record that is left out is listed from its start; an error points at the fault itself. */
static int reject(struct walk *walk, size_t at, const char *reason)
{
    struct scan *scan = walk->scan;
    uint64_t offset = walk->window.offset + (scan->options->skip_bad ? 0 : at);
    int status = rows_flush(&walk->rows);
    return status ? status : scan->reject(scan, offset, reason, false);
}

static int read_more(struct walk *walk)
{
    struct window *window = &walk->window;
    struct scan *scan = walk->scan;
    int status = rows_flush(&walk->rows);
    if (status)
        return status;
    if (cancel_is_requested())
        return error_cancelled(scan->err);
    flat_forget_block(&walk->flat);
    return window_text(window).size * 2 <= scan->block_bytes
               ? window_fill(window, scan->block_bytes, scan->err)
               : window_grow(window, scan->err);
}

/* Leaves the fault's reason empty if the piece, which may be NULL, is sound. */
static int parse(struct walk *walk, const struct token *piece, bool is_record,
                 struct parser_fault *fault)
{
    struct error *err = walk->scan->err;
    *fault->reason = '\0';
    if (walk->parser && parser_is_worn(walk->parser))
        parser_free(&walk->parser);
    if (!walk->parser &&
        parser_new(&walk->syntax, buffer_text(&walk->path), &walk->parser, fault, err) < 0)
        return error_status(err);
    parser_collect_bindings(walk->parser, walk->bindings);
    if (piece && !*fault->reason && parser_feed(walk->parser, piece, is_record, fault, err) < 0)
        return error_status(err);
    if (*fault->reason)
        parser_free(&walk->parser);
    return 0;
}

static int check(struct walk *walk, const struct token *piece)
{
    struct parser_fault fault;
    if (parse(walk, piece, false, &fault) < 0)
        return error_status(walk->scan->err);
    return *fault.reason ? refuse(walk, fault.at, fault.reason) : 0;
}

static int take_record(struct walk *walk, const struct token *record)
{
    struct parser_fault fault;
    walk->scan->irregular_records += !walk->scan->discover;
    if (parse(walk, record, true, &fault) < 0)
        return error_status(walk->scan->err);
    if (*fault.reason)
        return reject(walk, fault.at, fault.reason);
    int status = tree_fill_row(parser_tree(walk->parser), &walk->rows);
    status = status ? status : rows_add(&walk->rows, walk->window.offset);
    return status || walk->rows.arena.used_bytes < MOST_HELD_BYTES ? status
                                                                   : rows_flush(&walk->rows);
}

static void forget_closed_bindings(struct walk *walk)
{
    if (walk->in_prologue)
        walk->bindings->size = MIN(walk->bindings->size, walk->binding_ends[walk->depth]);
}

static int take_start_tag(struct walk *walk, const struct token *tag)
{
    int status = walk->depth == LIMIT_NESTING ? refuse(walk, 0, TOO_DEEP) : check(walk, tag);
    walk->has_children |= walk->depth > 0;
    if (walk->in_prologue && status == 0 && tag->kind != TOKEN_EMPTY)
        walk->binding_ends[walk->depth + 1] = (uint32_t)walk->bindings->size;
    else
        forget_closed_bindings(walk);
    if (status || tag->kind == TOKEN_EMPTY)
        return status;
    buffer_append_byte(&walk->path, '<');
    buffer_append_text(&walk->path, tag->name);
    buffer_append_byte(&walk->path, '>');
    walk->depth++;
    return buffer_check(&walk->path, walk->scan->err);
}

static int take_end_tag(struct walk *walk, const struct token *tag)
{
    struct text open = xml_path_last(buffer_text(&walk->path));
    if (!walk->depth || !text_equal(tag->name, open))
        return refuse_about(walk, MALFORMED "</", tag->name, "> does not match the open element");
    int status = check(walk, tag);
    walk->path.size -= open.size + 2;
    walk->depth--;
    forget_closed_bindings(walk);
    return status;
}

static int take_text(struct walk *walk, const struct token *text)
{
    if (!walk->depth)
        return refuse_about(walk, MALFORMED "\"", text->text, "\" lies outside the root element");
    if (walk->scan->options->record)
        return check(walk, text);
    if (walk->in_prologue)
        return WALK_DONE;
    char reason[256];
    snprintf(reason, sizeof reason, "the text \"%s\" lies between the records",
             excerpt_of(text->text).text);
    return reject(walk, 0, reason);
}

static int take_doctype(struct walk *walk, const struct token *doctype)
{
    if (walk->has_root || walk->doctype.size)
        return refuse(walk, 0, MALFORMED "a DOCTYPE must come once, before the root");
    if (doctype->text.size > MOST_DOCTYPE_BYTES)
        return refuse(walk, 0, "the DOCTYPE passes the limit of 1 MiB");
    buffer_append_text(&walk->doctype, doctype->text);
    walk->syntax.doctype = buffer_text(&walk->doctype);
    parser_free(&walk->parser);
    return walk->doctype.failed ? error_no_memory(walk->scan->err) : check(walk, NULL);
}

static int take_aside(struct walk *walk, const struct token *aside)
{
    const char *at = aside->text.data, *end = at + aside->text.size;
    size_t size = strlen(COLUMNS_INSTRUCTION);
    int status = check(walk, aside);
    if (walk->has_root || aside->text.size <= size || memcmp(at, COLUMNS_INSTRUCTION, size) != 0)
        return status;
    SCOPED_BUFFER column = {0};
    for (at += size; status == 0 && is_xml_space(*at);) {
        struct text name = xml_name_prefix(text_between(skip_xml_space(at, end), end));
        at = name.data + name.size;
        column.size = 0;
        if (!buffer_reserve(&column, name.size))
            return error_no_memory(walk->scan->err);
        xml_name_decode(name, &column);
        status = name.size ? walk->scan->discover(walk->scan, buffer_text(&column)) : 0;
    }
    return status;
}

static bool is_record(const struct walk *walk, const struct token *token)
{
    const char *wanted = walk->scan->options->record;
    return (token->kind == TOKEN_START || token->kind == TOKEN_EMPTY) &&
           (wanted ? xml_name_matches(token->name, wanted) : walk->depth == 1);
}

/* The offset from which a start tag belongs to the next split. */
static uint64_t stop_offset(const struct walk *walk)
{
    bool may_stop = walk->stops_anywhere || text_equal(buffer_text(&walk->path), walk->syntax.path);
    return may_stop ? walk->scan->split->end : UINT64_MAX;
}

static int take_unfinished(struct walk *walk, struct token *token)
{
    if (token->text.size > LIMIT_RECORD_BYTES)
        return refuse(walk, 0,
                      TOO_LONG_RECORD ", or is not closed; read:record= names a smaller element");
    /* On a guess, what seems to be one long piece is most likely none. */
    if (token->text.size > 4 * MIB && !walk->scan->split->exact)
        return WALK_ABANDONED;
    if (!walk->window.at_end)
        return read_more(walk);
    if (token->name.size)
        return refuse_about(walk, "the file is cut short or damaged: <", token->name,
                            "> is not closed");
    if (!walk->depth && *token->text.data != '<')
        return take_text(walk, token);
    return refuse_about(walk, "the file is cut short or damaged: it ends with \"", token->text,
                        "\"");
}

static int take_token(struct walk *walk)
{
    struct token token = token_read(window_text(&walk->window));
    bool whole = is_record(walk, &token);
    if (token.kind == TOKEN_START || token.kind == TOKEN_EMPTY) {
        if (!walk->depth && walk->has_root)
            return refuse_about(walk, MALFORMED "<", token.name,
                                "> is a second root; one element must enclose all the others");
        if (walk->in_prologue ? whole : walk->window.offset >= stop_offset(walk))
            return WALK_DONE;
    }
    if (whole && token.kind == TOKEN_START)
        token = token_read_element(window_text(&walk->window));
    if (token.kind == TOKEN_UNFINISHED || token.text.size > LIMIT_RECORD_BYTES)
        return take_unfinished(walk, &token);
    walk->has_root |= token.kind == TOKEN_START || token.kind == TOKEN_EMPTY;
    int status = whole                         ? take_record(walk, &token)
                 : token.kind == TOKEN_TEXT    ? take_text(walk, &token)
                 : token.kind == TOKEN_END     ? take_end_tag(walk, &token)
                 : token.kind == TOKEN_ASIDE   ? take_aside(walk, &token)
                 : token.kind == TOKEN_DOCTYPE ? take_doctype(walk, &token)
                                               : take_start_tag(walk, &token);
    if (status == 0)
        window_advance(&walk->window, token.text.size);
    return status;
}

static int take_end_of_file(struct walk *walk)
{
    if (walk->depth)
        return refuse_about(walk, "the file is cut short or damaged: <",
                            xml_path_last(buffer_text(&walk->path)), "> is not closed");
    if (!walk->has_root)
        return refuse(walk, 0, "the file is empty or cut short: it has no root element");
    if (walk->in_prologue && walk->has_children)
        return error_set(walk->scan->err, EINVAL, "%s has no element \"%s\" for read:record=",
                         input_file(walk->scan->input)->path,
                         excerpt_of(text_of(walk->scan->options->record)).text);
    return WALK_DONE;
}

static int take_next(struct walk *walk)
{
    struct window *window = &walk->window;
    struct text text = window_text(window);
    window_advance(window, (size_t)(skip_xml_space(text.data, text.data + text.size) - text.data));
    if (!window_text(window).size)
        return window->at_end ? take_end_of_file(walk) : read_more(walk);
    if (walk->may_be_flat && walk->depth && *window_text(window).data == '<') {
        bool ran_out;
        int status = flat_take(&walk->flat, window, stop_offset(walk), &ran_out);
        if (status)
            return status;
        if (ran_out && !window->at_end && window_text(window).size < FLAT_MOST_BYTES)
            return read_more(walk);
    }
    return take_token(walk);
}

static struct walk *walk_new(struct scan *scan)
{
    struct walk *walk = calloc(1, sizeof *walk);
    if (walk) {
        walk->scan = scan;
        walk->window = (struct window){.input = scan->input, .offset = scan->split->begin};
        walk->flat.rows = &walk->rows;
    }
    return walk;
}

static void walk_free(struct walk **walk)
{
    if (!*walk)
        return;
    window_free(&(*walk)->window);
    buffer_free(&(*walk)->path);
    buffer_free(&(*walk)->doctype);
    parser_free(&(*walk)->parser);
    rows_free(&(*walk)->rows);
    flat_free(&(*walk)->flat);
    free(*walk);
}

#define SCOPED_WALK __attribute__((cleanup(walk_free))) struct walk

static int walk_on(struct walk *walk)
{
    int status = rows_init(&walk->rows, walk->scan);
    while (status == 0)
        status = take_next(walk);
    walk->scan->split->stopped_at = walk->window.offset;
    if (status == WALK_ABANDONED)
        walk->scan->split->started_at = OFFSET_UNKNOWN;
    return status == WALK_DONE ? rows_flush(&walk->rows) : status;
}

int xml_scan_prologue(struct scan *scan, struct buffer *spellings, struct buffer *syntax)
{
    SCOPED_BUFFER declared = {0};
    SCOPED_WALK *walk = walk_new(scan);
    if (!walk)
        return error_no_memory(scan->err);
    walk->in_prologue = true;
    walk->bindings = &declared;
    int status = window_fill(&walk->window, 4 * KIB, scan->err);
    if (status || (status = walk_on(walk)))
        return status;
    struct token first = token_read(window_text(&walk->window));
    const char *equals = memchr(first.text.data, '=', first.text.size);
    walk->syntax.quote = text_of(equals && equals[1] == '\'' ? "'" : "\"");
    walk->syntax.record = first.name;
    walk->syntax.path = buffer_text(&walk->path);
    bindings_unite(spellings, buffer_text(&declared));
    walk->syntax.declared = buffer_text(&declared);
    walk->syntax.spellings = buffer_text(spellings);
    xml_syntax_encode(&walk->syntax, syntax);
    syntax->failed |= declared.failed || spellings->failed;
    return buffer_check(syntax, scan->err);
}

static int scan_split(struct scan *scan, bool stops_anywhere, struct buffer *bindings)
{
    struct split *split = scan->split;
    SCOPED_WALK *walk = walk_new(scan);
    if (!walk)
        return error_no_memory(scan->err);
    const struct xml_syntax *syntax = &walk->syntax;
    walk->syntax = xml_syntax_of(scan->file_schema);
    split->started_at = split->stopped_at = split->begin;
    if (split->begin >= split->end)
        return 0;
    int found = window_fill(&walk->window, scan->block_bytes, scan->err);
    if (found == 0)
        found = split->exact ? 1 : xml_guess_start(&walk->window, syntax, scan->err);
    split->started_at = found > 0 ? walk->window.offset : OFFSET_UNKNOWN;
    /* A split begins at the end of the file only if an earlier one saw the root close. */
    if (found <= 0 || !window_text(&walk->window).size)
        return MIN(found, 0);
    buffer_append_text(&walk->path, syntax->path);
    for (size_t at = 0; at < syntax->path.size; at++)
        walk->depth += syntax->path.data[at] == '<';
    walk->has_root = walk->depth;
    walk->stops_anywhere = stops_anywhere;
    walk->bindings = bindings;
    /* An internal subset may give attributes defaults and types. The fast path takes names as
     * written. */
    walk->may_be_flat = !memchr(syntax->doctype.data, '[', syntax->doctype.size) &&
                        bindings_are_spelled(syntax->declared, syntax->spellings);
    walk->flat.quote = *syntax->quote.data;
    return walk->path.failed ? error_no_memory(scan->err) : walk_on(walk);
}

int xml_scan(struct scan *scan)
{
    return scan_split(scan, false, NULL);
}

int xml_scan_head(struct scan *scan)
{
    return scan_split(scan, true, NULL);
}

int xml_scan_head_bindings(struct scan *scan, struct buffer *bindings)
{
    return scan_split(scan, true, bindings);
}
