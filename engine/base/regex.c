#include "engine/base/regex.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"

#include <stdlib.h>

enum { MATCH_LIMIT = 10000000, MAX_GROUPS = LIMIT_STEP_BYTES / 2 };

static bool holds(struct text pattern, const char *part)
{
    return pattern.size && memmem(pattern.data, pattern.size, part, strlen(part));
}

/*
 * Unicode changes what an ASCII pattern does to ASCII only through POSIX classes, verbs, and
 * characters past 255, which do not compile here.
 */
static pcre2_code *compile_for_ascii(struct text pattern)
{
    if (!utf8_is_ascii(pattern) || holds(pattern, "[:") || holds(pattern, "(*"))
        return NULL;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, 0, &(int){0}, &(PCRE2_SIZE){0}, NULL);
    if (code && pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0)
        return code;
    pcre2_code_free(code);
    return NULL;
}

int regex_compile(struct text pattern, struct regex **out, struct error *err)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *unicode =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    if (!unicode && code != PCRE2_ERROR_HEAP_FAILED) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(code, reason, sizeof reason);
        return error_set(err, EINVAL, "bad regular expression \"%s\": %s at character %zu",
                         excerpt_of(pattern).text, reason, offset + 1);
    }
    if (!unicode || !(*out = malloc(sizeof **out))) {
        pcre2_code_free(unicode);
        return error_no_memory(err);
    }
    /* Where there is no JIT, matching interprets the pattern. */
    pcre2_jit_compile(unicode, PCRE2_JIT_COMPLETE);
    **out = (struct regex){unicode, compile_for_ascii(pattern)};
    return 0;
}

static uint32_t ask(const struct regex *regex, uint32_t what)
{
    uint32_t answer = 0;
    pcre2_pattern_info(regex->unicode, what, &answer);
    return answer;
}

uint32_t regex_group_count(const struct regex *regex)
{
    return ask(regex, PCRE2_INFO_CAPTURECOUNT);
}

uint32_t regex_name_count(const struct regex *regex)
{
    return ask(regex, PCRE2_INFO_NAMECOUNT);
}

const char *regex_group_name(const struct regex *regex, uint32_t group)
{
    uint32_t entry_bytes = ask(regex, PCRE2_INFO_NAMEENTRYSIZE);
    const uint8_t *entry = NULL;
    pcre2_pattern_info(regex->unicode, PCRE2_INFO_NAMETABLE, &entry);
    for (uint32_t count = regex_name_count(regex); count; count--, entry += entry_bytes)
        if ((uint32_t)(entry[0] << 8 | entry[1]) == group)
            return (const char *)entry + 2;
    return NULL;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_code_free(regex->unicode);
    pcre2_code_free(regex->ascii);
    free(regex);
}

static bool prepare(struct matcher *matcher)
{
    matcher->data = pcre2_match_data_create(MAX_GROUPS, NULL);
    matcher->limits = pcre2_match_context_create(NULL);
    matcher->stack = pcre2_jit_stack_create(32 * KIB, 16 * MIB, NULL);
    if (!matcher->data || !matcher->limits) {
        matcher_free(matcher);
        return false;
    }
    matcher->bounds = pcre2_get_ovector_pointer(matcher->data);
    pcre2_set_match_limit(matcher->limits, MATCH_LIMIT);
    pcre2_jit_stack_assign(matcher->limits, NULL, matcher->stack);
    return true;
}

static int find(struct matcher *matcher, const struct regex *regex, struct text subject,
                size_t from, bool is_ascii, struct error *err)
{
    if (UNLIKELY(!matcher->data) && !prepare(matcher))
        return error_no_memory(err);
    PCRE2_SPTR bytes = (PCRE2_SPTR)subject.data;
    int found = is_ascii && regex->ascii && from <= subject.size
                    ? pcre2_jit_match(regex->ascii, bytes, subject.size, from, 0, matcher->data,
                                      matcher->limits)
                    : pcre2_match(regex->unicode, bytes, subject.size, from, PCRE2_NO_UTF_CHECK,
                                  matcher->data, matcher->limits);
    if (found >= 0 || found == PCRE2_ERROR_NOMATCH)
        return found >= 0;
    if (found == PCRE2_ERROR_NOMEMORY)
        return error_no_memory(err);
    return error_set(err, EINVAL,
                     "a regular expression passes the match limit on \"%s\"; avoid nested "
                     "repeats such as (a+)+",
                     excerpt_of(subject).text);
}

/* A search that goes on in a long subject must not look at all of it each time. */
int matcher_find(struct matcher *matcher, const struct regex *regex, struct text subject,
                 size_t from, struct error *err)
{
    bool is_ascii = regex->ascii && (!from || subject.size < 256) && utf8_is_ascii(subject);
    return find(matcher, regex, subject, from, is_ascii, err);
}

int matcher_find_ascii(struct matcher *matcher, const struct regex *regex, struct text subject,
                       size_t from, struct error *err)
{
    return find(matcher, regex, subject, from, true, err);
}

void matcher_free(struct matcher *matcher)
{
    /* Or a query with no pattern would load the library. */
    if (!matcher->data && !matcher->limits && !matcher->stack)
        return;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->limits);
    pcre2_jit_stack_free(matcher->stack);
    *matcher = (struct matcher){0};
}
