#include "formats/files/text/logs.h"

#include "formats/files/text/find.h"

/* Moves past a word and the space after it. */
ALWAYS_INLINE struct text take_word(const char **at, const char *end)
{
    const char *begin = *at, *stop = find_either(begin, end, ' ', ' ');
    *at = stop + (stop < end);
    return text_between(begin, stop);
}

ALWAYS_INLINE struct text unless_dash(struct text field)
{
    field.size = field.size == 1 && *field.data == '-' ? 0 : field.size;
    return field;
}

static bool is_number(struct text text)
{
    for (size_t at = 0; at < text.size; at++)
        if (!is_digit(text.data[at]))
            return false;
    return text.size;
}

/* An escape such as \x16 stands for a byte that may be no text, and stays as it is written. */
static struct text unescape(struct text text, struct arena *arena)
{
    char *copy = arena_alloc(arena, text.size), *to = copy;
    for (size_t at = 0; copy && at < text.size; at++) {
        at += text.data[at] == '\\' && is_one_of(text.data[at + 1], "\"\\");
        *to++ = text.data[at];
    }
    return copy ? text_between(copy, to) : text;
}

/* Moves past a quoted field and the space after it. */
ALWAYS_INLINE bool take_quoted(const char **at, const char *end, struct text *out,
                               struct arena *arena)
{
    bool has_escapes = false;
    const char *begin = *at + 1;
    const char *stop =
        *at < end && **at == '"' ? find_closing_quote(begin, end, &has_escapes) : NULL;
    if (!stop || (stop + 1 < end && stop[1] != ' '))
        return false;
    *out = has_escapes ? unescape(text_between(begin, stop), arena) : text_between(begin, stop);
    *at = MIN(stop + 2, end);
    return true;
}

enum { IP, USER, CLF_TS, METHOD, PATH, PROTOCOL, STATUS, BYTES, REFERER, AGENT };

/* A client may send anything at all. What has no space is taken for the path. */
ALWAYS_INLINE void split_request(struct text request, struct text *fields)
{
    const char *end = request.data + request.size, *path = request.data, *protocol = end;
    struct text method = take_word(&path, end);
    bool has_method = method.size < request.size;
    if (end - path >= 9 && !memcmp(end - 9, " HTTP/", 6))
        protocol = end - 9;
    else if (end - path >= 7 && !memcmp(end - 7, " HTTP/", 6))
        protocol = end - 7;
    fields[METHOD] = (struct text){method.data, has_method ? method.size : 0};
    fields[PATH] = has_method ? text_between(path, protocol) : unless_dash(request);
    fields[PROTOCOL] = text_between(protocol + (protocol < end), end);
}

/* Fields past the agent, such as nginx's forwarded addresses, are no columns. */
static bool split_clf(struct text line, struct text *fields, struct arena *arena)
{
    const char *at = line.data, *end = line.data + line.size;
    struct text request;
    fields[IP] = take_word(&at, end);
    struct text identity = take_word(&at, end);
    const char *bracket = find_either(at, end, '[', '['),
               *close = find_either(bracket, end, ']', ']');
    if (end - close < 2 || close[1] != ' ' || bracket - at < 2 || !fields[IP].size)
        return false;
    fields[USER] = unless_dash(text_between(at, bracket - 1));
    fields[CLF_TS] = text_between(bracket + 1, close);
    /* A user's name may have spaces, but a line that starts with a host's has a word too many. */
    if (fields[USER].size && memchr(at, ' ', fields[USER].size) && !text_is(identity, "-"))
        return false;
    at = close + 2;
    if (!take_quoted(&at, end, &request, arena))
        return false;
    split_request(request, fields);
    fields[STATUS] = take_word(&at, end);
    struct text bytes = take_word(&at, end);
    fields[BYTES] = unless_dash(bytes);
    fields[REFERER] = fields[AGENT] = (struct text){end, 0};
    if (!is_number(fields[STATUS]) || !(is_number(bytes) || text_is(bytes, "-")))
        return false;
    if (at == end || *at != '"')
        return true;
    if (!take_quoted(&at, end, &fields[REFERER], arena) ||
        !take_quoted(&at, end, &fields[AGENT], arena))
        return false;
    fields[REFERER] = unless_dash(fields[REFERER]);
    fields[AGENT] = unless_dash(fields[AGENT]);
    return true;
}

const struct log_type clf_log = {
    {"ip", "user", "ts", "method", "path", "protocol", "status", "bytes", "referer", "agent"},
    "the common or combined log format",
    split_clf};

enum { SYSLOG_TS, HOST, PROGRAM, PID, MESSAGE };

/* In the pattern, 0 stands for a digit, _ for that or a space, and A for a letter. */
static bool starts_like(const char *at, const char *end, const char *pattern)
{
    for (; *pattern; pattern++, at++)
        if (at == end || !(*pattern == '0'   ? is_digit(*at)
                           : *pattern == '_' ? is_digit(*at) || *at == ' '
                           : *pattern == 'A' ? is_letter(*at)
                                             : *at == *pattern))
            return false;
    return true;
}

static bool take_syslog_time(const char **at, const char *end, struct text *out)
{
    static const char *const starts[] = {"AAA _0 00:00:00", "0000-00-00T00:00:00",
                                         "0000-00-00 00:00:00", "AAA 0 00:00:00"};
    const char *begin = *at;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (!starts_like(begin, end, starts[i]))
            continue;
        *at += strlen(starts[i]);
        struct text rest = take_word(at, end);
        *out = text_between(begin, rest.data + rest.size);
        return true;
    }
    return false;
}

/* In RFC 5424, what follows the process's id is kept as the message, less any empty fields. */
static void split_structured(const char *at, const char *end, struct text *fields)
{
    fields[HOST] = unless_dash(fields[HOST]);
    fields[PROGRAM] = unless_dash(take_word(&at, end));
    fields[PID] = unless_dash(take_word(&at, end));
    for (int field = 0; field < 2 && starts_like(at, end, "- "); field++)
        at += 2;
    fields[MESSAGE] = text_between(at, end);
}

static bool split_syslog(struct text line, struct text *fields, struct arena *arena)
{
    const char *at = line.data, *end = line.data + line.size;
    if (starts_like(at, end, "<0") && (at = find_either(at, end, '>', '>')) < end)
        at++;
    bool is_structured = at > line.data && starts_like(at, end, "1 ");
    at += is_structured ? 2 : 0;
    if (!take_syslog_time(&at, end, &fields[SYSLOG_TS]) ||
        !(fields[HOST] = take_word(&at, end)).size)
        return false;
    if (is_structured) {
        split_structured(at, end, fields);
        return true;
    }
    const char *message = at;
    struct text tag = take_word(&message, end);
    bool has_tag = tag.size > 1 && tag.data[tag.size - 1] == ':';
    const char *colon = at + tag.size - has_tag;
    const char *bracket = has_tag && colon[-1] == ']' ? memrchr(at, '[', tag.size) : NULL;
    fields[PROGRAM] = text_between(at, !has_tag ? at : bracket ? bracket : colon);
    fields[PID] = bracket ? text_between(bracket + 1, colon - 1) : (struct text){at, 0};
    fields[MESSAGE] = text_between(has_tag ? message : at, end);
    return true;
}

const struct log_type syslog_log = {
    {"ts", "host", "program", "pid", "message"}, "the syslog format", split_syslog};
