#include "formats/files/parquet/dictionary.h"

#include "engine/base/hash.h"
#include "engine/vectors/deferred.h"

void dictionary_clear(struct dictionary *self)
{
    arena_reset(&self->arena);
    *self = (struct dictionary){.arena = self->arena, .page = self->page};
}

static struct stored_values new_values(bool has_bytes, size_t count, struct arena *arena)
{
    return (struct stored_values){{arena_alloc(arena, count * sizeof(int64_t))},
                                  has_bytes ? arena_alloc(arena, count * sizeof(uint32_t)) : NULL};
}

bool dictionary_read(struct dictionary *self, const struct node *leaf, struct text bytes,
                     uint32_t count)
{
    if (count > (leaf->physical == PHYSICAL_BOOLEAN ? 8 * bytes.size : bytes.size))
        return false;
    struct value_decoder decoder = {0};
    decoder_begin(&decoder, leaf, ENCODING_PLAIN, bytes);
    self->values = new_values(leaf_has_bytes(leaf), count + 1, &self->arena);
    if (self->arena.failed || !decoder_take(&decoder, count, self->values, &self->arena))
        return false;
    self->count = count;
    self->values.words[count] = self->values.sizes ? (intptr_t)NO_TEXT : 0;
    if (self->values.sizes)
        self->values.sizes[count] = 0;
    self->id =
        (self->values.sizes ? XXH3_64bits_withSeed(bytes.data, bytes.size, leaf->type.kind) : 0) |
        1;
    return true;
}

static void gather(struct stored_values entries, const int64_t *codes, size_t count,
                   struct stored_values out)
{
    for (size_t i = 0; entries.sizes && i < count; i++)
        out.sizes[i] = entries.sizes[codes[i]];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        out.words[i] = entries.words[codes[i]];
}

void dictionary_expand(const struct dictionary *self, struct stored_values codes, size_t count)
{
    gather(self->values, codes.words, count, codes);
}

/* So that CSV output need not look into each value again. */
static bool needs_no_quotes(struct text text)
{
    static const bool is_special[256] = {
        [','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true, ['\\'] = true};
    bool has_special = !text.size;
    for (size_t at = 0; at < text.size; at++)
        has_special |= is_special[(uint8_t)text.data[at]];
    return !has_special;
}

KERNEL void narrow(const int64_t *restrict codes, size_t count, uint16_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (uint16_t)codes[i];
}

/* NULL if memory runs out. Once a null has been met it stays an entry, so that the codes keep one
 * range. */
static const struct vector *entries_of(struct dictionary *self, const struct conversion *conversion)
{
    const struct vector **entries = &self->entries[self->has_met_null];
    if (*entries)
        return *entries;
    uint32_t count = self->count + self->has_met_null;
    uint8_t *flags = self->has_met_null ? arena_zeroed(&self->arena, count) : NULL;
    if (flags)
        flags[self->count] = ROW_MISSING;
    struct vector *made =
        (struct vector *)leaf_convert(conversion, self->values, flags, count, &self->arena);
    if (self->arena.failed)
        return NULL;
    bool is_bare = made->type == VALUE_STRING && self->count <= BATCH_ROWS && !made->cells;
    for (uint32_t code = 0; made->type == VALUE_STRING && code < self->count; code++) {
        self->longest = MAX(self->longest, made->sizes[code]);
        is_bare = is_bare && needs_no_quotes(vector_text(made, code));
    }
    made->bare_among = is_bare ? ',' : 0;
    return *entries = made;
}

const struct vector *dictionary_look_up(struct dictionary *self,
                                        const struct conversion *conversion, const int64_t *codes,
                                        const uint8_t *flags, uint32_t count, struct arena *arena)
{
    const struct node *leaf = conversion->leaf;
    bool is_as_stored = !self->values.sizes && leaf->physical != PHYSICAL_FLOAT &&
                        leaf->type.logical <= LOGICAL_DECIMAL;
    if (is_as_stored || self->count >= UINT16_MAX) {
        struct stored_values values = new_values(self->values.sizes, count, arena);
        if (arena->failed)
            return &VECTOR_MISSING;
        gather(self->values, codes, count, values);
        return leaf_convert(conversion, values, flags, count, arena);
    }
    self->has_met_null |= flags != NULL;
    struct deferred deferred = {entries_of(self, conversion),
                                .entry_count = self->count + self->has_met_null};
    uint16_t *short_codes = arena_alloc(arena, count * sizeof *short_codes);
    if ((arena->failed |= !deferred.source))
        return &VECTOR_MISSING;
    narrow(codes, count, short_codes);
    if (deferred.source->type != VALUE_STRING)
        return vector_of_dictionary(deferred.source, deferred.entry_count, short_codes, count,
                                    arena);
    deferred.codes = short_codes;
    deferred.longest = self->longest;
    deferred.dictionary_id = self->id;
    return vector_deferred(&deferred, count, arena);
}

void dictionary_free(struct dictionary *self)
{
    arena_free(&self->arena);
    buffer_free(&self->page);
}
