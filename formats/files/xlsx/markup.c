#include "formats/files/xlsx/markup.h"

#include "engine/base/lane.h"
#include "engine/base/waiting.h"
#include "formats/files/xml/escape.h"
#include "formats/files/xml/name.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistr.h>

enum { ESCAPE_BYTES = sizeof "_x000D_" - 1 };

#define TOO_LONG_ELEMENT "a row, a string or a list of the workbook passes the limit of 64 MiB"

void markup_free(struct markup *markup)
{
    window_free(&markup->window);
    parser_free(&markup->parser);
}

int markup_fill(struct markup *markup, struct text *out)
{
    struct window *window = &markup->window;
    if (window_text(window).size <= markup->block_bytes / 8 &&
        (cancel_is_requested() ? error_cancelled(markup->err)
                               : window_fill(window, markup->block_bytes, markup->err)) < 0)
        return error_status(markup->err);
    window->bytes.data[window->bytes.size] = '\0';
    *out = window_text(window);
    return 0;
}

/* Reads on until the token at the window is whole. */
static int read_token(struct markup *markup, struct token (*read)(struct text), struct token *out)
{
    struct window *window = &markup->window;
    struct text text;
    if (markup_fill(markup, &text) < 0)
        return error_status(markup->err);
    while (!text.size || (*out = read(text)).kind == TOKEN_UNFINISHED) {
        if (window->at_end || text.size > LIMIT_RECORD_BYTES)
            return error_set(markup->err, EINVAL, "%s",
                             window->at_end ? DAMAGED_WORKBOOK "a part is cut short"
                                            : TOO_LONG_ELEMENT);
        if (window_grow(window, markup->err) < 0)
            return error_status(markup->err);
        text = window_text(window);
    }
    return out->kind == TOKEN_DOCTYPE
               ? error_set(markup->err, EINVAL, DAMAGED_WORKBOOK "a part has a DOCTYPE")
               : 0;
}

int markup_enter(struct markup *markup, const char *name)
{
    for (struct token token; read_token(markup, token_read, &token) == 0;) {
        window_advance(&markup->window, token.text.size);
        if ((token.kind == TOKEN_START || token.kind == TOKEN_EMPTY) &&
            xml_name_matches(token.name, name))
            return token.kind == TOKEN_START;
        if (markup->window.offset > LIMIT_RECORD_BYTES)
            return error_set(markup->err, EINVAL, TOO_LONG_ELEMENT);
    }
    return error_status(markup->err);
}

static int read_to_end(struct markup *markup)
{
    struct text text;
    do {
        window_advance(&markup->window, window_text(&markup->window).size);
        if (markup_fill(markup, &text) < 0)
            return error_status(markup->err);
    } while (text.size);
    return 0;
}

int markup_find_element(struct markup *markup)
{
    uint64_t start = markup->window.offset;
    for (struct token token; read_token(markup, token_read, &token) == 0;) {
        if (token.kind == TOKEN_START || token.kind == TOKEN_EMPTY)
            return 1;
        if (token.kind == TOKEN_END)
            return read_to_end(markup);
        window_advance(&markup->window, token.text.size);
        if (markup->window.offset - start > LIMIT_RECORD_BYTES)
            return error_set(markup->err, EINVAL, TOO_LONG_ELEMENT);
    }
    return error_status(markup->err);
}

int markup_parse_element(struct markup *markup, const struct tree **out)
{
    static const struct xml_syntax plain;
    struct parser_fault fault = {0};
    struct token element;
    if (markup->parser && parser_is_worn(markup->parser))
        parser_free(&markup->parser);
    if (read_token(markup, token_read_element, &element) < 0 ||
        (!markup->parser &&
         parser_new(&plain, text_of(""), &markup->parser, &fault, markup->err) < 0) ||
        parser_feed(markup->parser, &element, true, &fault, markup->err) < 0)
        return error_status(markup->err);
    if (*fault.reason) {
        parser_free(&markup->parser);
        return error_set(markup->err, EINVAL, DAMAGED_WORKBOOK "%s",
                         strcmp(fault.reason, NOT_UTF8) ? fault.reason : "a part is not UTF-8");
    }
    window_advance(&markup->window, element.text.size);
    *out = parser_tree(markup->parser);
    return tree_check(*out, markup->err);
}

uint32_t markup_whole_number(struct text text)
{
    uint64_t number = 0;
    for (size_t at = 0; at < text.size && number < UINT32_MAX; at++)
        number =
            is_digit(text.data[at]) ? number * 10 + (uint64_t)(text.data[at] - '0') : UINT32_MAX;
    return (uint32_t)MIN(number, UINT32_MAX);
}

const char *markup_skip_plain_text(const char *at)
{
    for (;;) {
        short_lane bytes = short_lane_load(at);
        uint64_t stops =
            short_lane_bits((bytes == '<') | (bytes == '&') | (bytes == '\r') | (bytes == 0));
        if (!stops) {
            at += sizeof bytes;
            continue;
        }
        at += __builtin_ctzll(stops);
        size_t size = *at == '&' ? reference_read(at, &(uint32_t){0}) : 0;
        if (!size)
            return *at == '<' ? at : NULL;
        at += size;
    }
}

const char *markup_take_plain_run(const char *at, struct text *out)
{
    if (!TAKE(at, "<t>") && !TAKE(at, "<t xml:space=\"preserve\">"))
        return NULL;
    const char *end = markup_skip_plain_text(at);
    *out = text_between(at, end ? end : at);
    return end && TAKE(end, "</t>") ? end : NULL;
}

/* Phonetic guides have runs of their own, which are no part of the text. */
void markup_append_runs(const struct tree *tree, uint32_t node, struct buffer *out)
{
    buffer_append_text(out, tree_text(tree, tree_child(tree, node, "t")));
    for (uint32_t run = tree_child(tree, node, "r"); run; run = tree_next(tree, run, "r"))
        buffer_append_text(out, tree_text(tree, tree_child(tree, run, "t")));
}

int32_t markup_read_escape(const char *at, const char *end)
{
    char digits[5] = {0};
    if (end - at < ESCAPE_BYTES || at[0] != '_' || at[1] != 'x' || at[ESCAPE_BYTES - 1] != '_')
        return -1;
    for (int i = 0; i < 4; i++)
        if (!isxdigit((uint8_t)(digits[i] = at[2 + i])))
            return -1;
    return (int32_t)strtol(digits, NULL, 16);
}

/* Returns how many bytes it took, or 0 for what is no escape of a character. */
static size_t take_escapes(const char *at, const char *end, uint32_t *character)
{
    int32_t unit = markup_read_escape(at, end);
    int32_t low = (unit & 0xfc00) == 0xd800 ? markup_read_escape(at + ESCAPE_BYTES, end) : -1;
    bool is_pair = low >= 0 && (low & 0xfc00) == 0xdc00;
    *character = (uint32_t)(is_pair ? 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff)) : unit);
    return is_pair ? 2 * ESCAPE_BYTES : unit >= 0 && (unit & 0xf800) != 0xd800 ? ESCAPE_BYTES : 0;
}

static bool may_have_escape(struct text text)
{
    for (size_t at = 0; at < text.size; at += sizeof(short_lane)) {
        short_lane bytes = short_lane_load(text.data + at);
        uint64_t hits = short_lane_bits(
            (bytes == '&') | ((bytes == '_') & (short_lane_load(text.data + at + 1) == 'x')));
        if (hits)
            return at + (size_t)__builtin_ctzll(hits) < text.size;
    }
    return false;
}

struct text markup_decode(struct text text, bool is_as_written, struct arena *arena)
{
    char *copy = may_have_escape(text) ? arena_alloc(arena, text.size) : NULL, *to = copy;
    for (const char *at = text.data, *end = at + text.size; copy && at < end;) {
        uint32_t character;
        size_t size = *at == '&' && is_as_written ? reference_read(at, &character)
                      : *at == '_'                ? take_escapes(at, end, &character)
                                                  : 0;
        if (size)
            to += u8_uctomb((uint8_t *)to, character, 4);
        else
            *to++ = *at;
        at += MAX(size, 1);
    }
    return copy ? text_between(copy, to) : text;
}
