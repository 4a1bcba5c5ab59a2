#include "formats/files/xml/token.h"

#include "formats/files/xml/name.h"

/* The find functions return the end of what starts at `at`, or NULL if it passes `end`. */
static const char *find_after(const char *at, const char *end, const char *closer)
{
    const char *found = memmem(at, (size_t)(end - at), closer, strlen(closer));
    return found ? found + strlen(closer) : NULL;
}

static bool starts_with(const char *at, const char *end, const char *opener)
{
    return (size_t)(end - at) >= strlen(opener) && !memcmp(at, opener, strlen(opener));
}

static bool ends_name(char c)
{
    return (uint8_t)c <= ' ' || c == '>' || c == '/' || c == '<';
}

static struct text read_name(const char *at, const char *end)
{
    const char *begin = at;
    while (at < end && !ends_name(*at))
        at++;
    return text_between(begin, at);
}

static bool opens_again(const char *at, const char *end, struct text name)
{
    return text_equal(read_name(at + 1, end), name);
}

static const char *find_tag_end(const char *at, const char *end, struct token *token)
{
    token->name = read_name(at + 1, end);
    char quote = 0;
    for (at += 1 + token->name.size; at < end; at++) {
        if (LIKELY((uint8_t)*at > '>'))
            continue;
        if (*at == '<' && opens_again(at, end, token->name)) {
            token->kind = TOKEN_EMPTY;
            return at + 1 + token->name.size < end ? at : NULL;
        }
        if (quote) {
            quote = (char)(*at == quote ? 0 : quote);
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
            token->attributes++;
        } else if (*at == '>') {
            token->kind = at[-1] == '/' ? TOKEN_EMPTY : TOKEN_START;
            return at + 1;
        }
    }
    return NULL;
}

static const char *find_doctype_end(const char *at, const char *end)
{
    bool in_subset = false;
    while (at && at < end) {
        if (*at == '"' || *at == '\'') {
            at = find_after(at + 1, end, *at == '"' ? "\"" : "'");
        } else if (starts_with(at, end, "<!--")) {
            at = find_after(at + 4, end, "-->");
        } else if (starts_with(at, end, "<?")) {
            at = find_after(at + 2, end, "?>");
        } else if (*at == '>' && !in_subset) {
            return at + 1;
        } else {
            in_subset = *at == '[' || (in_subset && *at != ']');
            at++;
        }
    }
    return NULL;
}

static const char *find_token_end(const char *at, const char *end, struct token *token)
{
    token->kind = TOKEN_TEXT;
    if (end - at < 2 || *at != '<')
        return at < end ? memchr(at + 1, '<', (size_t)(end - at - 1)) : NULL;
    if (at[1] == '/') {
        token->kind = TOKEN_END;
        token->name = read_name(at + 2, end);
        at = token->name.data + token->name.size;
        at = at < end && *at == '>' ? at : memchr(at, '>', (size_t)(end - at));
        return at ? at + 1 : NULL;
    }
    if (at[1] == '?' || starts_with(at, end, "<!--")) {
        token->kind = TOKEN_ASIDE;
        return at[1] == '?' ? find_after(at + 2, end, "?>") : find_after(at + 4, end, "-->");
    }
    if (starts_with(at, end, "<![CDATA["))
        return find_after(at, end, "]]>");
    if (starts_with(at, end, "<!DOCTYPE")) {
        token->kind = TOKEN_DOCTYPE;
        return find_doctype_end(at, end);
    }
    /* A stray "<", as in "a < b", must not swallow the tag after it. */
    if (!is_letter(at[1]) && at[1] != '_' && at[1] != ':' && !(at[1] & 0x80))
        return memchr(at + 1, '<', (size_t)(end - at - 1));
    return find_tag_end(at, end, token);
}

struct token token_read(struct text from)
{
    struct token token = {0};
    const char *end = find_token_end(from.data, from.data + from.size, &token);
    token.text = end ? text_between(from.data, end) : from;
    token.kind = end ? token.kind : TOKEN_UNFINISHED;
    return token;
}

/* Counts only the tags of the element's own name, so that a fault inside it stays inside. */
struct token token_read_element(struct text from)
{
    struct token element = token_read(from);
    const char *at = from.data + element.text.size, *end = from.data + from.size;
    for (size_t depth = element.kind == TOKEN_START; depth;) {
        struct token inner = {0};
        if (!(at = memchr(at, '<', (size_t)(end - at))) || !(at = find_token_end(at, end, &inner)))
            return (struct token){TOKEN_UNFINISHED, from, element.name, 0};
        element.attributes = MAX(element.attributes, inner.attributes);
        if (inner.kind != TOKEN_EMPTY && text_equal(inner.name, element.name))
            depth = inner.kind == TOKEN_START ? depth + 1 : depth - 1;
    }
    element.text = text_between(from.data, at);
    return element;
}
