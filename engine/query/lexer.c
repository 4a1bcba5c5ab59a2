#include "engine/query/lexer.h"

#include <strings.h>

static const struct {
    const char *token;
    enum op op;
} COMPARISONS[] = {
    {"==", OP_EQUAL},      {"=", OP_EQUAL},          {".eq.", OP_EQUAL},
    {"!=", OP_NOT_EQUAL},  {"<>", OP_NOT_EQUAL},     {".ne.", OP_NOT_EQUAL},
    {"<=", OP_LESS_EQUAL}, {".le.", OP_LESS_EQUAL},  {"<", OP_LESS},
    {".lt.", OP_LESS},     {">=", OP_GREATER_EQUAL}, {".ge.", OP_GREATER_EQUAL},
    {">", OP_GREATER},     {".gt.", OP_GREATER},
};

static bool is_word_byte(char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c & 0x80;
}

void lexer_skip_space(struct lexer *lexer)
{
    while (is_space(*lexer->at))
        lexer->at++;
}

bool lexer_at_end(struct lexer *lexer)
{
    lexer_skip_space(lexer);
    return !*lexer->at;
}

bool lexer_take(struct lexer *lexer, const char *token)
{
    const char *at = lexer->at;
    size_t size = strlen(token);
    while (is_space(*at))
        at++;
    if (strncasecmp(at, token, size) != 0 || (is_letter(*token) && is_word_byte(at[size])))
        return false;
    lexer->at = at + size;
    return true;
}

bool lexer_take_comparison(struct lexer *lexer, enum op *out)
{
    for (size_t i = 0; i < COUNT_OF(COMPARISONS); i++) {
        if (lexer_take(lexer, COMPARISONS[i].token)) {
            *out = COMPARISONS[i].op;
            return true;
        }
    }
    return false;
}

bool lexer_take_equals(struct lexer *lexer)
{
    /* In read:sep== the second is the value. */
    bool is_taken = lexer_take(lexer, "=");
    lexer->at += is_taken && lexer->at[0] == '=' && lexer->at[1] && lexer->at[1] != ',';
    return is_taken;
}

bool lexer_at_boundary(const struct lexer *lexer)
{
    static const char *const closers[] = {")", ",", "&&", "||", "and", "or"};
    struct lexer ahead = *lexer;
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        if (lexer_take(&ahead, closers[i]))
            return true;
    return lexer_at_end(&ahead);
}

struct text lexer_take_identifier(struct lexer *lexer)
{
    const char *begin = lexer->at;
    while (is_word_byte(*lexer->at))
        lexer->at++;
    return text_between(begin, lexer->at);
}

struct text lexer_take_bare_word(struct lexer *lexer)
{
    lexer_skip_space(lexer);
    const char *begin = lexer->at;
    while (is_word_byte(*lexer->at) || is_one_of(*lexer->at, ".:@+-"))
        lexer->at++;
    return text_between(begin, lexer->at);
}

const char *lexer_take_name(struct lexer *lexer)
{
    if (lexer_take(lexer, "${")) {
        const char *begin = lexer->at, *end = strchr(begin, '}');
        lexer->at = end ? end + 1 : begin + strlen(begin);
        if (end)
            return arena_copy(lexer->arena, text_between(begin, end));
        lexer_expected(lexer, "}");
        return NULL;
    }
    lexer_skip_space(lexer);
    bool marked = lexer_take(lexer, "$");
    struct text name = marked || !is_digit(*lexer->at) ? lexer_take_identifier(lexer) : text_of("");
    if (marked && !name.size)
        lexer_expected(lexer, "a column's name");
    return name.size ? arena_copy(lexer->arena, name) : NULL;
}

const char *lexer_take_quoted(struct lexer *lexer)
{
    char quote = *lexer->at++;
    char *string = arena_copy(lexer->arena, text_of(lexer->at)), *to = string;
    if (!string)
        return NULL;
    for (; *lexer->at; *to++ = *lexer->at++) {
        if (*lexer->at == quote && *++lexer->at != quote) {
            *to = '\0';
            return string;
        }
    }
    lexer_expected(lexer, "a closing quote (a slash in text is written %2F)");
    return NULL;
}

int lexer_expected(struct lexer *lexer, const char *what)
{
    if (lexer_at_end(lexer))
        return error_set(lexer->err, EINVAL, "expected %s at the end", what);
    return error_set(lexer->err, EINVAL, "expected %s at \"%s\"", what,
                     excerpt_of(text_of(lexer->at)).text);
}

const struct regex *lexer_compile_regex(struct lexer *lexer, struct text pattern)
{
    struct regex *regex;
    if (!buffer_reserve(lexer->regexes, sizeof(struct regex *))) {
        error_no_memory(lexer->err);
        return NULL;
    }
    if (regex_compile(pattern, &regex, lexer->err) < 0)
        return NULL;
    buffer_append(lexer->regexes, &regex, sizeof(struct regex *));
    return regex;
}

bool name_may_be_step(const char *name)
{
    if (strpbrk(name, ":=<>~!&|(") || strcasestr(name, " and ") || strcasestr(name, " or ") ||
        !strncasecmp(name, "not ", 4))
        return true;
    for (size_t i = 0; i < COUNT_OF(COMPARISONS); i++)
        if (strcasestr(name, COMPARISONS[i].token))
            return true;
    return false;
}
