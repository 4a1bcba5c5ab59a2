/* What the skimmer does outside its loop, alike on every instruction set. */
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

bool skimmer_init(struct skimmer *skimmer, const struct key_table *columns, const bool *wanted,
                  struct arena *arena)
{
    const struct lead unknown = {.doubt = 1, .cell = NO_CELL};
    *skimmer = (struct skimmer){.columns = columns,
                                .leads = arena_alloc(arena, columns->count * sizeof unknown),
                                .opening = unknown,
                                .other = unknown,
                                .spare = arena_alloc(arena, INNER_LEADS * sizeof unknown),
                                .spare_count = INNER_LEADS};
    for (uint32_t column = 0; skimmer->leads && column < columns->count; column++) {
        skimmer->leads[column] = unknown;
        if (!wanted || wanted[column])
            skimmer->leads[column].cell = (int32_t)skimmer->stride++;
    }
    skimmer->capacity = batch_rows_for(skimmer->stride);
    skimmer->cells = ARENA_NEW(arena, struct span, (size_t)skimmer->stride * skimmer->capacity);
    skimmer->starts = ARENA_NEW(arena, uint32_t, skimmer->capacity);
    return !arena->failed;
}

void skimmer_clear(struct skimmer *skimmer)
{
    /* A record that was given up may have left cells in the next row. */
    size_t rows = MIN(skimmer->count + 1, skimmer->capacity);
    memset(skimmer->cells, 0, rows * skimmer->stride * sizeof *skimmer->cells);
    skimmer->count = 0;
    skimmer->traits = (struct value_traits){0};
    skimmer->in_gap = false;
}

void skimmer_free(struct skimmer *skimmer)
{
    key_table_free(&skimmer->late_keys);
    arena_free(&skimmer->scratch);
}

struct lead *skimmer_find(struct skimmer *skimmer, struct text quoted)
{
    if (skimmer->scratch.used_bytes && !skimmer->scratch.failed)
        arena_reset(&skimmer->scratch);
    struct text key = nested_unescape(quoted, &skimmer->scratch);
    uint32_t column = key_table_find(skimmer->columns, key);
    if (column != KEY_ABSENT)
        return &skimmer->leads[column];
    if (skimmer->watcher && scan_watches(skimmer->watcher, key, &skimmer->scratch))
        return NULL;
    return skimmer->stops_at_new_keys && key_table_find(&skimmer->late_keys, key) == KEY_ABSENT
               ? NULL
               : &skimmer->other;
}

struct lead *skimmer_new_lead(struct skimmer *skimmer)
{
    struct lead *lead =
        skimmer->spare_count ? &skimmer->spare[--skimmer->spare_count] : &skimmer->overflow;
    *lead = (struct lead){.doubt = 1};
    if (lead == &skimmer->overflow)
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
