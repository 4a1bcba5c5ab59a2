#include "formats/files/text/logfmt.h"

#include "engine/values/nested.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/text/find.h"

/* So that the words of a sentence do not become columns. */
static bool is_flag(struct text key)
{
    for (size_t at = 0; at < key.size; at++)
        if (!is_letter(key.data[at]) && key.data[at] != '_' &&
            !(at && (is_digit(key.data[at]) || key.data[at] == '-')))
            return false;
    return true;
}

enum logfmt_step logfmt_take(struct text *line, bool is_first, struct logfmt_pair *out)
{
    static const char truth[SLACK_BYTES] = "true";
    const char *at = line->data, *end = line->data + line->size;
    while (!is_first && at < end && *at == ' ')
        at++;
    if (at == end)
        return LOGFMT_END;
    const char *stop = find_either(at, end, '=', ' ');
    *out = (struct logfmt_pair){text_between(at, stop), {truth, strlen(truth)}};
    if (stop == end || *stop == ' ') {
        *line = text_between(stop, end);
        return !is_first && is_flag(out->key) ? LOGFMT_PAIR : LOGFMT_BAD;
    }
    if (stop == at || find_either(at, stop, '"', '\0') < stop)
        return LOGFMT_BAD;
    at = stop + 1;
    if (at == end || *at != '"') {
        stop = find_either(at, end, ' ', ' ');
    } else if (!(stop = find_closing_quote(at + 1, end, &(bool){false})) ||
               (++stop < end && *stop != ' ')) {
        return LOGFMT_BAD;
    }
    out->value = text_between(at, stop);
    *line = text_between(stop, end);
    return LOGFMT_PAIR;
}

struct text logfmt_decode(struct text value, struct arena *arena)
{
    if (!value.size || *value.data != '"')
        return value.size ? value : (struct text){0};
    /* Go writes escapes that JSON lacks, such as \x1b. A value with one stays as written. */
    const char *end = value.data + value.size, *at = memchr(value.data, '\\', value.size);
    bool has_escapes = at;
    while (at && (at = fast_scan_escape(at)) && (at = find_either(at, end, '\\', '\\')) < end)
        continue;
    return has_escapes && at ? nested_unescape(value, arena)
                             : (struct text){value.data + 1, value.size - 2};
}
