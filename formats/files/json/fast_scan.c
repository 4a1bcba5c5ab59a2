/* What the fast scanner does outside its loop, alike on every instruction set. */
#include "formats/files/json/fast_scan.h"

#include "engine/base/simd.h"
#include "engine/io/format.h"
#include "engine/values/nested.h"

#include <ctype.h>

enum { INNER_LEADS = 256 };

const struct fast_scan_ops *fast_scan_choose(void)
{
#ifdef __x86_64__
    if (simd_level == SIMD_AVX2)
        return &fast_scan_avx2;
#endif
    return &fast_scan_portable;
}

bool fast_scanner_init(struct fast_scanner *fast, const struct key_table *columns,
                       const bool *wanted, struct arena *arena)
{
    const struct lead unknown = {.doubt = 1, .cell = NO_CELL};
    *fast = (struct fast_scanner){.columns = columns,
                                  .leads = arena_alloc(arena, columns->count * sizeof unknown),
                                  .opening = unknown,
                                  .other = unknown,
                                  .spare = arena_alloc(arena, INNER_LEADS * sizeof unknown),
                                  .spare_count = INNER_LEADS};
    for (uint32_t column = 0; fast->leads && column < columns->count; column++) {
        fast->leads[column] = unknown;
        if (!wanted || wanted[column])
            fast->leads[column].cell = (int32_t)fast->stride++;
    }
    fast->capacity = batch_rows_for(fast->stride);
    fast->cells = ARENA_NEW(arena, struct span, (size_t)fast->stride * fast->capacity);
    fast->starts = ARENA_NEW(arena, uint32_t, fast->capacity);
    return !arena->failed;
}

void fast_scanner_clear(struct fast_scanner *fast)
{
    /* A record that was given up may have left cells in the next row. */
    size_t rows = MIN(fast->count + 1, fast->capacity);
    memset(fast->cells, 0, rows * fast->stride * sizeof *fast->cells);
    fast->count = 0;
    fast->traits = (struct value_traits){0};
    fast->in_gap = false;
}

void fast_scanner_free(struct fast_scanner *fast)
{
    key_table_free(&fast->late_keys);
    arena_free(&fast->scratch);
}

struct lead *fast_scanner_find(struct fast_scanner *fast, struct text quoted)
{
    if (fast->scratch.used_bytes && !fast->scratch.failed)
        arena_reset(&fast->scratch);
    struct text key = nested_unescape(quoted, &fast->scratch);
    uint32_t column = key_table_find(fast->columns, key);
    if (column != KEY_ABSENT)
        return &fast->leads[column];
    if (fast->watcher && scan_watches(fast->watcher, key, &fast->scratch))
        return NULL;
    return fast->stops_at_new_keys && key_table_find(&fast->late_keys, key) == KEY_ABSENT
               ? NULL
               : &fast->other;
}

struct lead *fast_scanner_new_lead(struct fast_scanner *fast)
{
    struct lead *lead = fast->spare_count ? &fast->spare[--fast->spare_count] : &fast->overflow;
    *lead = (struct lead){.doubt = 1};
    if (lead == &fast->overflow)
        lead->next = lead->inner = lead;
    return lead;
}

void lead_learn(struct lead *lead, struct text bytes, struct lead *next)
{
    lead->next = next;
    lead->size = (uint32_t)bytes.size;
    lead->doubt = bytes.size > LEAD_VECTOR_BYTES;
    if (!lead->doubt) {
        lead->mask = UINT32_MAX >> (LEAD_VECTOR_BYTES - bytes.size);
        memcpy(lead->bytes, bytes.data, LEAD_VECTOR_BYTES);
    } else if (bytes.size <= LEAD_BYTES) {
        memcpy(lead->bytes, bytes.data, bytes.size);
    }
}

static const char *skip_digits(const char *at)
{
    if (!is_digit(*at))
        return NULL;
    while (is_digit(*at))
        at++;
    return at;
}

const char *fast_scan_any_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at;
}

const char *fast_scan_escape(const char *at)
{
    if (at[1] != 'u')
        return is_one_of(at[1], "\"\\/bfnrt") ? at + 2 : NULL;
    for (int digit = 2; digit < 6; digit++)
        if (!isxdigit((uint8_t)at[digit]))
            return NULL;
    return at + 6;
}
