#include "formats/files/json/record.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/json/validate.h"

#include <inttypes.h>

enum { BOM_BYTES = 3 };

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && !is_line_end(*at))
        at++;
    return at;
}

const char *json_string_end(const char *at, const char *end)
{
    for (at++; at < end && !is_line_end(*at); at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\' && at + 1 < end;
    }
    return at;
}

/* Where a damaged value ends, by its quotes and brackets alone: `end` if later, NULL if unclear. */
static const char *balance(const char *at, const char *end, bool within_line)
{
    char closers[LIMIT_NESTING];
    for (size_t depth = 0; at < end;) {
        char c = *at;
        if (!depth && (c == ',' || c == ']'))
            return at;
        at = c == '"' ? json_string_end(at, end) : at + 1;
        if (c == '{' || c == '[') {
            if (depth == LIMIT_NESTING)
                return NULL;
            closers[depth++] = (char)(c + 2);
        } else if (c == '}' || c == ']') {
            if (!depth || closers[--depth] != c)
                return NULL;
            if (!depth)
                return at;
        } else if (c == '"' ? at < end && at[-1] != '"' : within_line && is_line_end(c)) {
            return NULL;
        }
    }
    return end;
}

/*
 * Outside an array, a bad record is its line and those that plainly continue it: indented ones, and
 * a closing brace. But where records share a line, the others on it are spared.
 */
static const char *end_of_bad_lines(struct text text, uint32_t indent)
{
    const char *end = text.data + text.size;
    const char *balanced = *text.data == '{' ? balance(text.data, end, true) : NULL;
    for (const char *at = balanced; at && at < end && (*at == ' ' || *at == '{'); at++)
        if (*at == '{')
            return balanced;
    for (const char *last = line_end(text.data, end), *line = last; line < end;) {
        const char *at = ++line;
        while (at < end && (*at == ' ' || *at == '\t'))
            at++;
        if (at < end && !is_line_end(*at) && (size_t)(at - line) <= indent)
            return *at == '}' ? at + 1 : last;
        line = line_end(at, end);
        last = line > at ? line : last;
    }
    return end;
}

static int find_end_of_bad(struct window *window, const struct json_syntax *syntax,
                           struct json_record *out, struct error *err)
{
    for (;;) {
        struct text text = window_text(window);
        const char *limit = text.data + text.size;
        const char *end = syntax->in_array ? balance(text.data, limit, false)
                                           : end_of_bad_lines(text, syntax->indent);
        if (end == limit && !window->at_end && text.size <= LIMIT_RECORD_BYTES) {
            if (window_grow(window, err) < 0)
                return error_status(err);
            continue;
        }
        out->is_fatal =
            !end || end == text.data || (end == limit && (syntax->in_array || !window->at_end));
        out->text = text_between(text.data, out->is_fatal ? text.data : end);
        out->is_open_line = !out->is_fatal && line_end(text.data, limit) == limit && end == limit;
        while (out->text.size > 1 && json_is_space(out->text.data[out->text.size - 1]))
            out->text.size--;
        return 0;
    }
}

/* A few characters each side of a fault. */
static struct excerpt surroundings(struct text text, size_t fault_at)
{
    const char *begin = text.data + fault_at, *end = begin;
    while (begin > text.data && (end - begin < 20 || (*begin & 0xc0) == 0x80))
        begin--;
    while (json_is_space(*begin) && begin < end)
        begin++;
    const char *limit = text.data + text.size;
    end = line_end(end, MIN(limit, end + 12));
    while (end < limit && (*end & 0xc0) == 0x80)
        end++;
    return excerpt_of(text_between(begin, end));
}

static void explain(const struct validation *validation, struct text text, uint64_t offset,
                    struct error *fault)
{
    if (validation->verdict == JSON_CUT_SHORT)
        error_record(fault, EINVAL, "the file ends at byte %" PRIu64 ", inside a record",
                     offset + text.size);
    else
        error_record(fault, EINVAL, "invalid JSON at byte %" PRIu64 ", near `%s`: %s",
                     offset + validation->at, surroundings(text, validation->at).text,
                     validation->reason);
}

static int validate_whole(struct window *window, struct validation *validation, struct error *err)
{
    for (;;) {
        if (json_validate(json_window_text(window), validation, err) < 0)
            return error_status(err);
        size_t size = window_text(window).size;
        /* A message quotes a little of what follows a fault. */
        bool needs_more = validation->verdict == JSON_CUT_SHORT ||
                          (validation->verdict == JSON_INVALID && size - validation->at < 32);
        if (!needs_more || window->at_end || size > LIMIT_RECORD_BYTES)
            return 0;
        if (window_grow(window, err) < 0)
            return error_status(err);
    }
}

int json_record_find(struct window *window, const struct json_syntax *syntax,
                     struct json_record *out, struct error *err)
{
    struct validation validation;
    out->text = (struct text){0};
    out->fault.code = 0;
    out->is_fatal = out->is_open_line = false;
    if (window_fill(window, 256, err) < 0)
        return error_status(err);
    struct text text = window_text(window);
    if (!text.size)
        return 0;
    if (*text.data != json_record_opener(syntax)) {
        struct text start = text_between(text.data, line_end(text.data, text.data + text.size));
        error_record(&out->fault, EINVAL, "a record must be %s, but byte %" PRIu64 " starts `%s`%s",
                     syntax->has_array_rows ? "an array, as the first is" : "a JSON object",
                     window->offset + 1, surroundings(start, MIN(start.size, 20)).text,
                     window->offset ? "" : "; read:skip=N leaves out N lines before the JSON");
        return find_end_of_bad(window, syntax, out, err);
    }
    if (validate_whole(window, &validation, err) < 0)
        return error_status(err);
    text = window_text(window);
    if (validation.verdict == JSON_TOO_DEEP || validation.at > LIMIT_RECORD_BYTES) {
        out->is_fatal = true;
        error_record(&out->fault, EINVAL, "%s",
                     validation.verdict == JSON_TOO_DEEP ? TOO_DEEP
                     : syntax->in_array                  ? TOO_LONG_RECORD
                                                         : TOO_LONG_RECORD
                         "; read:record= picks an array inside it");
        return 0;
    }
    if (validation.verdict != JSON_SOUND) {
        explain(&validation, text, window->offset, &out->fault);
        int status = find_end_of_bad(window, syntax, out, err);
        /* A minified file that is wrong, and not merely short, must not pass for an empty one. */
        out->is_open_line &= validation.verdict == JSON_CUT_SHORT || window->offset > BOM_BYTES;
        return status;
    }
    out->text = (struct text){text.data, validation.at};
    if (utf8_valid_prefix(out->text) < out->text.size)
        error_record(&out->fault, EINVAL, NOT_UTF8);
    return 0;
}
