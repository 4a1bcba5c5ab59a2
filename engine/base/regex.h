/* PCRE2 patterns over UTF-8. A pattern is shared; each thread has its own matcher. */
#pragma once

#include "engine/base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct regex {
    pcre2_code *unicode;
    pcre2_code *ascii; /* or NULL: machine code that does the same on ASCII, with no decoding */
};

/* Starts zeroed. */
struct matcher {
    pcre2_match_data *data;
    const PCRE2_SIZE *bounds;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
};

int regex_compile(struct text pattern, struct regex **out, struct error *err);
uint32_t regex_group_count(const struct regex *regex);
uint32_t regex_name_count(const struct regex *regex);
/* The name of a group, or NULL. */
const char *regex_group_name(const struct regex *regex, uint32_t group);
void regex_free(struct regex *regex); /* accepts NULL */

/* Returns 1 for a match at or after `from`, or 0. A runaway pattern fails with EINVAL. */
int matcher_find(struct matcher *matcher, const struct regex *regex, struct text subject,
                 size_t from, struct error *err);
/* The same, for a subject that is known to be ASCII. */
int matcher_find_ascii(struct matcher *matcher, const struct regex *regex, struct text subject,
                       size_t from, struct error *err);

/* A group of the last match, 0 being all of it. `data` is NULL if the group took no part. */
static inline struct text matcher_group(const struct matcher *matcher, struct text subject,
                                        uint32_t group)
{
    const PCRE2_SIZE *bounds = matcher->bounds + (size_t)group * 2;
    if (bounds[0] == PCRE2_UNSET)
        return (struct text){0};
    return (struct text){subject.data + bounds[0], bounds[1] - bounds[0]};
}

void matcher_free(struct matcher *matcher);
