/* Where a split's first record starts. A wrong guess costs time, and never changes the answer. */
#include "formats/files/json/fast_scan.h"
#include "formats/files/json/syntax.h"

static const char *skip_space(const char *at)
{
    while (json_is_space(*at))
        at++;
    return at;
}

/* Whether a record could end before the brace. What lies before `begin` is not known. */
static bool follows_record(const char *begin, const char *brace, bool in_array)
{
    for (const char *wanted = *brace == '[' ? ",]"
                              : in_array    ? ",}"
                                            : "}";
         *wanted; wanted++, brace--) {
        while (brace > begin && json_is_space(brace[-1]))
            brace--;
        if (brace == begin)
            return true;
        if (brace[-1] != *wanted)
            return false;
    }
    return true;
}

/* Inside a string every quote is escaped, so a brace there is not followed by a key. */
static bool opens_object(const char *brace, const char *end)
{
    const char *at = skip_space(brace + 1);
    if (*at == '}' || end - at < 256)
        return *at == '}' || *at == '"' || at == end;
    at = *at == '"' ? fast_scan_choose()->skip_value(at, 0) : NULL;
    return at && *skip_space(at) == ':';
}

/* If the object is soon followed by the end of something that holds it, returns that place. */
static const char *find_enclosing_end(const char *at, const char *limit, bool in_array)
{
    while (at < limit && (at = fast_scan_choose()->skip_value(at, 0))) {
        at = skip_space(at);
        if (*at == '}' || *at == ']' || (*at == ',') != in_array || *at == '"')
            return *at ? at : NULL;
        if (!in_array)
            break;
        at = skip_space(at + 1);
    }
    return NULL;
}

static const char *find_start(struct text text, size_t stop, size_t lookahead,
                              const struct json_syntax *syntax)
{
    bool in_array = syntax->in_array;
    const char *end = text.data + text.size;
    for (const char *at = text.data + 1; at < text.data + stop; at++) {
        if (!(at = memchr(at, json_record_opener(syntax), (size_t)(text.data + stop - at))))
            break;
        if (!follows_record(text.data, at, in_array) || (*at == '{' && !opens_object(at, end)))
            continue;
        const char *enclosing_end = find_enclosing_end(at, MIN(end, at + lookahead), in_array);
        if (!enclosing_end)
            return at;
        at = enclosing_end;
    }
    return NULL;
}

int json_guess_start(struct scan *scan, struct window *window)
{
    size_t lookahead = MAX(scan->block_bytes / 4, 512);
    while (window->offset + 1 < scan->split->end) {
        if (window_fill(window, lookahead * 4, scan->err) < 0)
            return error_status(scan->err);
        struct text text = json_window_text(window);
        size_t stop = window->at_end ? text.size : text.size - lookahead;
        const char *start = find_start(text, stop, lookahead, json_syntax_of(scan->file_schema));
        if (start) {
            window_advance(window, (size_t)(start - text.data));
            return 1;
        }
        if (window->at_end)
            break;
        window_advance(window, stop - 1);
    }
    return 0;
}
