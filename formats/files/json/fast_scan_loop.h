/*
 * The one fast. Each instruction set's file defines SIMD_TARGET, lead_matches(), skip_plain()
 * and skip_number(), and then includes this. A skip returns the end of what it passed, or NULL.
 */
#pragma once

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/json/syntax.h"

#define SIMD_FUNCTION ALWAYS_INLINE SIMD_TARGET
#define OUT_OF_LINE static __attribute__((noinline)) SIMD_TARGET

SIMD_FUNCTION const char *skip_space(const char *at)
{
    while ((uint8_t)*at <= ' ' && json_is_space(*at))
        at++;
    return at;
}

/* From the first byte of a string that is neither plain ASCII nor its end. */
OUT_OF_LINE const char *skip_rest_of_string(const char *at, struct value_traits *traits)
{
    const char *first_high = NULL;
    for (; *at != '"'; at = skip_plain(at, !first_high)) {
        if (*at & 0x80) {
            first_high = at;
        } else {
            if (*at != '\\' || !(at = fast_scan_escape(at)))
                return NULL;
            traits->has_escapes = true;
        }
    }
    struct text doubtful = text_between(first_high ? first_high : at, at);
    return !doubtful.size || utf8_valid_prefix(doubtful) == doubtful.size ? at + 1 : NULL;
}

SIMD_FUNCTION const char *skip_string(const char *at, struct value_traits *traits)
{
    at = skip_plain(at + 1, true);
    return LIKELY(*at == '"') ? at + 1 : skip_rest_of_string(at, traits);
}

OUT_OF_LINE const char *skip_nested(const char *at, uint32_t depth, struct fast_scanner *fast,
                                    struct lead *owner);

/* Compacting a nested value rewrites such a word, which is no JSON. */
OUT_OF_LINE const char *skip_nonfinite(const char *at, struct value_traits *traits)
{
    size_t size = json_nonfinite_size(at);
    traits->has_inner_space |= size > 0;
    return size ? at + size : NULL;
}

/* `owner` is the lead of the key that the value lies under. */
SIMD_FUNCTION const char *skip_value(const char *at, uint32_t depth, struct fast_scanner *fast,
                                     struct lead *owner)
{
    if (*at == '"')
        return skip_string(at, &fast->traits);
    if (*at <= '9') {
        const char *end = skip_number(at);
        return LIKELY(end) ? end : skip_nonfinite(at, &fast->traits);
    }
    if ((*at | 0x20) == '{')
        return skip_nested(at, depth, fast, owner);
    /* With no branch on which word it is, since that changes from row to row. */
    bool is_false = *at == 'f';
    uint32_t word = load_u32(at + is_false);
    uint32_t expected = load_u32(&"truealsenull"[4 * is_false + 8 * (*at == 'n')]);
    return LIKELY(word == expected) ? at + 4 + is_false : skip_nonfinite(at, &fast->traits);
}

SIMD_FUNCTION const char *skip_inner_space(const char *at, struct value_traits *traits)
{
    if ((uint8_t)*at > ' ')
        return at;
    traits->has_inner_space = true;
    return skip_space(at);
}

/* Passes a key and its colon. The lead learns them unless they have escapes or space. */
OUT_OF_LINE const char *skip_new_key(const char *key, struct lead *lead,
                                     struct value_traits *traits)
{
    struct value_traits own = {0};
    const char *at = *key == '"' ? skip_string(key, &own) : NULL;
    if (!at || *(at = skip_inner_space(at, &own)) != ':')
        return NULL;
    traits->has_escapes |= own.has_escapes;
    traits->has_inner_space |= own.has_inner_space;
    if (!own.has_escapes && !own.has_inner_space)
        lead_learn(lead, text_between(key, at + 1), lead->next);
    return at + 1;
}

OUT_OF_LINE const char *skip_nested(const char *at, uint32_t depth, struct fast_scanner *fast,
                                    struct lead *owner)
{
    struct value_traits *traits = &fast->traits;
    struct lead **link = &owner->inner;
    char closer = (char)(*at + 2);
    if (depth >= LIMIT_NESTING)
        return NULL;
    at = skip_inner_space(at + 1, traits);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_inner_space(at + 1, traits)) {
        if (closer == '}') {
            owner = LIKELY(*link) ? *link : (*link = fast_scanner_new_lead(fast));
            link = &owner->next;
            if (LIKELY(lead_matches(owner, at)))
                at += owner->size;
            else if (!(at = skip_new_key(at, owner, traits)))
                return NULL;
            at = skip_inner_space(at, traits);
        }
        if (!(at = skip_value(at, depth + 1, fast, owner)))
            return NULL;
        if (*(at = skip_inner_space(at, traits)) != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

/* Makes the lead describe the bytes at `at`, which one vector did not confirm. False if invalid. */
OUT_OF_LINE bool follow_slowly(struct fast_scanner *fast, struct lead *lead, const char *begin)
{
    if (lead->size > LEAD_VECTOR_BYTES && lead->size <= LEAD_BYTES &&
        !strncmp(begin, lead->bytes, lead->size))
        return true;
    bool is_first = lead == &fast->opening;
    const char *at = skip_space(begin + is_first);
    if (is_first && *begin != '{')
        return false;
    if (*at == '}') {
        lead_learn(lead, text_between(begin, at + 1), NULL);
        return true;
    }
    if (!is_first && *at != ',')
        return false;
    const char *key = skip_space(at + !is_first);
    if (*key != '"' || !(at = skip_string(key, &(struct value_traits){0})))
        return false;
    struct lead *next = fast_scanner_find(fast, text_between(key, at));
    if (!next || *(at = skip_space(at)) != ':')
        return false;
    lead_learn(lead, text_between(begin, skip_space(at + 1)), next);
    return true;
}

SIMD_FUNCTION const char *take_record(struct fast_scanner *fast, const char *block, const char *at,
                                      struct span *cells)
{
    for (struct lead *lead = &fast->opening;;) {
        if (UNLIKELY(!lead_matches(lead, at)) && !follow_slowly(fast, lead, at))
            return NULL;
        at += lead->size;
        if (!(lead = lead->next))
            return at;
        const char *end = skip_value(at, 1, fast, lead);
        /* A lead may be right and still lack some of the space before the value. */
        if (UNLIKELY(!end) &&
            (!json_is_space(*at) || !(end = skip_value(at = skip_space(at), 1, fast, lead))))
            return NULL;
        if (lead->cell != NO_CELL) {
            if (UNLIKELY(cells[lead->cell].size))
                return NULL;
            cells[lead->cell] = (struct span){(uint32_t)(at - block), (uint32_t)(end - at)};
        }
        at = end;
    }
}

/* A record that is an array has a value for each column, in order. */
SIMD_FUNCTION const char *take_array_row(struct fast_scanner *fast, const char *block,
                                         const char *at, struct span *cells)
{
    uint32_t width = fast->columns->count;
    for (struct lead *lead = fast->leads; lead < fast->leads + width; lead++) {
        if (*at != (lead == fast->leads ? '[' : ','))
            return NULL;
        const char *value = skip_space(at + 1);
        if (!(at = skip_value(value, 1, fast, lead)))
            return NULL;
        if (lead->cell != NO_CELL)
            cells[lead->cell] = (struct span){(uint32_t)(value - block), (uint32_t)(at - value)};
        at = skip_space(at);
    }
    return width && *at == ']' ? at + 1 : NULL;
}

/* The start of the next record, if nothing unusual lies before it. */
SIMD_FUNCTION const char *skip_gap(const char *at, bool in_array, char opener)
{
    if (in_array) {
        if (*(at = skip_space(at)) != ',')
            return NULL;
        at++;
    }
    if (at[0] == '\n' && at[1] == opener)
        return at + 1;
    return *(at = skip_space(at)) == opener ? at : NULL;
}

SIMD_FUNCTION size_t take_all(struct fast_scanner *fast, const char *block, size_t stop,
                              char opener)
{
    const char *at = block, *end;
    struct span *cells = fast->cells;
    uint32_t count = 0;
    while (count < fast->capacity && at < block + stop &&
           (end = opener == '{' ? take_record(fast, block, at, cells)
                                : take_array_row(fast, block, at, cells))) {
        fast->starts[count++] = (uint32_t)(at - block);
        cells += fast->stride;
        if (UNLIKELY(!(at = skip_gap(end, fast->in_array, opener)))) {
            fast->in_gap = true;
            at = end;
            break;
        }
    }
    fast->count = count;
    return (size_t)(at - block);
}

static SIMD_TARGET size_t take_records(struct fast_scanner *fast, const char *block, size_t stop)
{
    return fast->has_array_rows ? take_all(fast, block, stop, '[')
                                : take_all(fast, block, stop, '{');
}

static SIMD_TARGET const char *skip_any_value(const char *at, uint32_t depth)
{
    struct fast_scanner fast = {0};
    return skip_value(at, depth, &fast, &fast.other);
}
