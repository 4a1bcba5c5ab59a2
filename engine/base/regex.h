/* PCRE2 patterns over UTF-8. A pattern is shared; each thread has its own matcher. */
#pragma once

#include "engine/base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Starts zeroed. */
struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
};

int regex_compile(struct text pattern, pcre2_code **out, struct error *err);
uint32_t regex_group_count(const pcre2_code *regex);

/* Returns 1 for a match at or after `from`, or 0. A runaway pattern fails with EINVAL. */
int matcher_find(struct matcher *matcher, const pcre2_code *regex, struct text subject, size_t from,
                 struct error *err);
/* A group of the last match, 0 being all of it. `data` is NULL if the group took no part. */
struct text matcher_group(const struct matcher *matcher, struct text subject, uint32_t group);
void matcher_free(struct matcher *matcher);
