#include "engine/base/regex.h"

#include "engine/base/limits.h"

enum { MATCH_LIMIT = 10000000, MAX_GROUPS = LIMIT_STEP_BYTES / 2 };

int regex_compile(struct text pattern, pcre2_code **out, struct error *err)
{
    int code;
    PCRE2_SIZE offset;
    *out = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size,
                         PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    if (!*out && code == PCRE2_ERROR_HEAP_FAILED)
        return error_no_memory(err);
    if (!*out) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(code, reason, sizeof reason);
        return error_set(err, EINVAL, "bad regular expression \"%s\": %s at character %zu",
                         excerpt_of(pattern).text, reason, offset + 1);
    }
    /* Where there is no JIT, matching interprets the pattern. */
    pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE);
    return 0;
}

uint32_t regex_group_count(const pcre2_code *regex)
{
    uint32_t count = 0;
    pcre2_pattern_info(regex, PCRE2_INFO_CAPTURECOUNT, &count);
    return count;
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
    pcre2_set_match_limit(matcher->limits, MATCH_LIMIT);
    pcre2_jit_stack_assign(matcher->limits, NULL, matcher->stack);
    return true;
}

int matcher_find(struct matcher *matcher, const pcre2_code *regex, struct text subject, size_t from,
                 struct error *err)
{
    if (UNLIKELY(!matcher->data) && !prepare(matcher))
        return error_no_memory(err);
    int found = pcre2_match(regex, (PCRE2_SPTR)subject.data, subject.size, from, PCRE2_NO_UTF_CHECK,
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

struct text matcher_group(const struct matcher *matcher, struct text subject, uint32_t group)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->data) + (size_t)group * 2;
    if (bounds[0] == PCRE2_UNSET)
        return (struct text){0};
    return (struct text){subject.data + bounds[0], bounds[1] - bounds[0]};
}

void matcher_free(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->limits);
    pcre2_jit_stack_free(matcher->stack);
    *matcher = (struct matcher){0};
}
