#include "engine/exec/hash/key_index.h"

#include "engine/base/memory.h"
#include "engine/exec/core/frame.h"
#include "engine/vectors/bit_packing.h"
#include "engine/vectors/deferred.h"
#include "engine/vectors/read.h"

#include <stdlib.h>

enum { MOST_PLACES = 1 << 19, NEAR_PLACES = 1 << 12, BATCHES_OFF = 64 };

/* The axis that a column needs, given the one that it has. Its size is 0 if it suits none. */
static struct key_axis axis_for(const struct vector *key, const struct vector *numbers,
                                uint32_t count, struct key_axis old)
{
    if (key->deferred && key->deferred->codes)
        return (struct key_axis){key->deferred->dictionary_id, 0, key->deferred->entry_count};
    if (numbers->type != VALUE_DECIMAL || numbers->scale ||
        vector_next_odd(numbers, 0, count) < count)
        return (struct key_axis){0};
    struct int_range range = int_range_of(numbers->units, numbers->flags, count);
    bool has_old = old.size && !old.dictionary_id;
    if (range.least > range.greatest)
        return has_old ? old : (struct key_axis){0};
    int128 least = MIN((int128)range.least - 1, has_old ? old.least : INT64_MAX);
    int128 end = MAX((int128)range.greatest + 1, has_old ? (int128)old.least + old.size : least);
    if (has_old && end - least == old.size)
        return old;
    /* One batch rarely shows the very ends of the range. */
    int128 margin = (end - least) / 16;
    if (end - least + 2 * margin > MOST_PLACES || least - margin < INT64_MIN)
        return (struct key_axis){0};
    return (struct key_axis){0, (int64_t)(least - margin), (uint32_t)(end - least + 2 * margin)};
}

KERNEL void add_codes(const uint16_t *restrict codes, uint32_t size, size_t count,
                      uint32_t *restrict places)
{
    for (size_t i = 0; i < count; i++)
        places[i] = places[i] * size + codes[i];
}

KERNEL void add_numbers(const int64_t *restrict numbers, struct key_axis axis, size_t count,
                        uint32_t *restrict places)
{
    for (size_t i = 0; i < count; i++)
        places[i] = places[i] * axis.size + (uint32_t)((uint64_t)numbers[i] - (uint64_t)axis.least);
}

/* The same, where some rows are missing. */
KERNEL void add_some_numbers(const int64_t *restrict numbers, const uint8_t *restrict flags,
                             struct key_axis axis, size_t count, uint32_t *restrict places)
{
    for (size_t i = 0; i < count; i++)
        places[i] =
            places[i] * axis.size +
            ((uint32_t)((uint64_t)numbers[i] - (uint64_t)axis.least) & -(uint32_t)!flags[i]);
}

static bool turn_off(struct key_index *self)
{
    memset(self->axes, 0, sizeof self->axes);
    self->size = 0;
    self->rows_served = 0;
    self->batches_off = BATCHES_OFF;
    return false;
}

/* An index that is emptied before it has served as many rows as it has places has only cost. */
static bool lay_out(struct key_index *self, const struct key_axis *axes, uint32_t size)
{
    if (self->rows_served && self->rows_served < self->size)
        return turn_off(self);
    if (size > self->capacity) {
        free(self->entries);
        self->capacity = (self->entries = memory_zeroed(size * sizeof *self->entries)) ? size : 0;
    } else {
        memset(self->entries, 0, size * sizeof *self->entries);
    }
    memcpy(self->axes, axes, sizeof self->axes);
    self->size = size;
    self->rows_served = 0;
    return self->entries || turn_off(self);
}

static bool place_rows(struct key_index *self, const struct columns *keys, size_t most_bytes,
                       struct arena *arena, uint32_t *places)
{
    const struct vector *numbers[MOST_INDEXED_KEYS];
    struct key_axis axes[MOST_INDEXED_KEYS] = {0};
    uint64_t size = 1;
    bool is_same = self->size;
    if (keys->count > MOST_INDEXED_KEYS || (self->batches_off && self->batches_off--))
        return false;
    for (uint32_t i = 0; i < keys->count; i++) {
        const struct vector *key = keys->items[i];
        numbers[i] = key->deferred && key->deferred->codes
                         ? key
                         : vector_read_measures(key, keys->rows, arena);
        axes[i] = axis_for(key, numbers[i], keys->rows, self->axes[i]);
        is_same &= axes[i].size == self->axes[i].size && axes[i].least == self->axes[i].least &&
                   axes[i].dictionary_id == self->axes[i].dictionary_id;
        size *= axes[i].size;
        if (!size || size > MIN(MOST_PLACES, most_bytes / 4 / sizeof *self->entries + NEAR_PLACES))
            return turn_off(self);
    }
    if (!is_same && !lay_out(self, axes, (uint32_t)size))
        return false;
    self->rows_served += keys->rows;
    memset(places, 0, keys->rows * sizeof *places);
    for (uint32_t i = 0; i < keys->count; i++) {
        if (axes[i].dictionary_id)
            add_codes(keys->items[i]->deferred->codes, axes[i].size, keys->rows, places);
        else if (numbers[i]->flags)
            add_some_numbers(numbers[i]->units, numbers[i]->flags, axes[i], keys->rows, places);
        else
            add_numbers(numbers[i]->units, axes[i], keys->rows, places);
    }
    return true;
}

KERNEL bool has_null(char *const *entries, size_t count)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= !entries[i];
    return any;
}

/* Sets each row's entry, or NULL. Returns whether all are known. */
static bool get_entries(const struct key_index *self, const uint32_t *places, uint32_t count,
                        char **out)
{
    char *const *entries = self->entries;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
        out[row] = entries[places[row]];
    for (size_t row = 0; self->size > NEAR_PLACES && row < count; row++)
        __builtin_prefetch(out[row] ? out[row] + 16 : (char *)entries, 1, 2);
    return !has_null(out, count);
}

int key_index_find(struct key_index *self, struct key_lookup *lookup, const struct columns *keys,
                   char **entries)
{
    uint32_t *places = arena_alloc(lookup->arena, keys->rows * sizeof *places), count = 0;
    if (!places || !keys->items ||
        !place_rows(self, keys, lookup->table_bytes, lookup->arena, places))
        return lookup->find(lookup, keys, entries);
    lookup->places = places;
    if (get_entries(self, places, keys->rows, entries))
        return 0;
    uint16_t unknown[BATCH_ROWS];
    char *found[BATCH_ROWS];
    for (uint32_t row = 0; row < keys->rows; row++) {
        unknown[count] = (uint16_t)row;
        count += !entries[row];
    }
    struct columns some = columns_gather(keys, (struct selection){unknown, count}, lookup->arena);
    int status = lookup->find(lookup, &some, found);
    for (uint32_t i = 0; status == 0 && i < count; i++)
        self->entries[places[unknown[i]]] = entries[unknown[i]] = found[i];
    return status;
}

void key_index_clear(struct key_index *self)
{
    if (self->rows_served && self->rows_served < self->size)
        turn_off(self);
    memset(self->axes, 0, sizeof self->axes);
    self->size = 0;
}

void key_index_free(struct key_index *self)
{
    free(self->entries);
    *self = (struct key_index){0};
}
