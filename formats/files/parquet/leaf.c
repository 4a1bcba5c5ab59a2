#include "formats/files/parquet/leaf.h"

#include "engine/base/waiting.h"
#include "engine/vectors/bit_packing.h"
#include "formats/files/parquet/entries.h"

enum { MOST_BATCH_ENTRIES = 1 << 26 };

static const struct node *leaf_of(const struct leaf_reader *self)
{
    return self->conversion.leaf;
}

static int damaged(const struct leaf_reader *self, const char *how)
{
    return self->arena.failed || self->dictionary.arena.failed
               ? error_no_memory(self->pages.err)
               : error_set(self->pages.err, EINVAL, DAMAGED_PAGE ": %s", how);
}

static struct stored_values batch_values(const struct leaf_reader *self)
{
    return (struct stored_values){
        {BUFFER_ITEMS(&self->words, int64_t)},
        leaf_has_bytes(leaf_of(self)) ? BUFFER_ITEMS(&self->sizes, uint32_t) : NULL};
}

static void clear_batch(struct leaf_reader *self)
{
    self->count = self->lasting_count = 0;
    self->has_nulls = false;
    self->words.size = self->sizes.size = self->repetitions.size = self->definitions.size = 0;
    arena_reset(&self->arena);
}

void leaf_begin(struct leaf_reader *self, const struct column_chunk *chunk, const char *bytes)
{
    pages_begin(&self->pages, chunk, bytes);
    dictionary_clear(&self->dictionary);
    self->next_row = self->page_left = self->ahead_at = self->ahead_count = 0;
    self->chunk_left = chunk->value_count;
    self->first_row = UINT64_MAX;
}

static int read_dictionary(struct leaf_reader *self)
{
    struct pages *pages = &self->pages;
    struct dictionary *dictionary = &self->dictionary;
    struct text levels, bytes;
    if (dictionary->values.words ||
        (pages->header.encoding != ENCODING_PLAIN && !encoding_has_codes(pages->header.encoding)))
        return damaged(self, "its dictionary is a second one, or is not plain");
    if (pages_open(pages, &levels, &bytes) < 0)
        return error_status(pages->err);
    if (bytes.data == pages->plain.data) {
        struct buffer spare = dictionary->page;
        dictionary->page = pages->plain;
        pages->plain = spare;
    } else if (leaf_has_bytes(leaf_of(self)) &&
               !(bytes.data = arena_copy(&dictionary->arena, bytes))) {
        return error_no_memory(pages->err);
    }
    return dictionary_read(dictionary, leaf_of(self), bytes, pages->header.value_count)
               ? 0
               : damaged(self, "its dictionary is too short");
}

/* In a v1 page, each kind of level comes after its size. */
static struct runs take_levels(struct text *from, bool is_sized, size_t size, uint32_t greatest)
{
    const char *sized = is_sized && greatest ? text_take(from, sizeof(uint32_t)) : NULL;
    size = sized ? load_u32(sized) : size;
    const char *bytes = text_take(from, size);
    return (struct runs){{bytes, bytes ? size : 0}, .bits = bits_for(greatest)};
}

static int open_page(struct leaf_reader *self)
{
    const struct node *leaf = leaf_of(self);
    const struct page_header *header = &self->pages.header;
    struct text levels, rest;
    if (!encoding_suits(header->encoding, leaf) ||
        (header->has_old_definitions && leaf->definition) ||
        (header->has_old_repetitions && leaf->repetition))
        return error_set(self->pages.err, EINVAL,
                         "a page has an encoding that siftfs does not read");
    if (pages_open(&self->pages, &levels, &rest) < 0)
        return error_status(self->pages.err);
    bool is_v1 = header->type == PAGE_DATA;
    self->repetition_runs =
        take_levels(is_v1 ? &rest : &levels, is_v1, header->repetition_bytes, leaf->repetition);
    self->definition_runs =
        take_levels(is_v1 ? &rest : &levels, is_v1, header->definition_bytes, leaf->definition);
    decoder_begin(&self->decoder, leaf, header->encoding, rest);
    self->page_left = header->value_count;
    return 0;
}

/* The batch outlasts the page that its first values came from. */
static int keep_values(struct leaf_reader *self)
{
    struct stored_values values = batch_values(self);
    for (uint32_t i = self->lasting_count; values.sizes && !self->has_codes && i < self->count; i++)
        values.texts[i] = arena_copy(&self->arena, (struct text){values.texts[i], values.sizes[i]});
    self->lasting_count = self->count;
    return self->arena.failed ? error_no_memory(self->pages.err) : 0;
}

/* Opens the next page of data, or passes over it if all its entries are among those `unwanted`. */
static int turn_page(struct leaf_reader *self, uint64_t *unwanted)
{
    const struct page_header *header = &self->pages.header;
    if (cancel_is_requested())
        return error_cancelled(self->pages.err);
    if (keep_values(self) < 0 || pages_next(&self->pages) < 0)
        return error_status(self->pages.err);
    if (header->type != PAGE_DATA && header->type != PAGE_DATA_V2)
        return header->type == PAGE_DICTIONARY ? read_dictionary(self) : 0;
    if (header->value_count > self->chunk_left)
        return damaged(self, "it has more values than its column");
    self->chunk_left -= header->value_count;
    if (header->value_count > *unwanted)
        return open_page(self);
    *unwanted -= header->value_count;
    return 0;
}

/* False if one is past the greatest. */
KERNEL bool narrow_levels(const int64_t *restrict levels, size_t count, int64_t greatest,
                          uint8_t *restrict out)
{
    int64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = (uint8_t)levels[i];
        most = MAX(most, levels[i]);
    }
    return most <= greatest;
}

static bool decode_levels(struct runs *runs, uint32_t count, uint32_t greatest, uint8_t *out)
{
    int64_t levels[BATCH_ROWS];
    return runs_take(runs, count, levels) && narrow_levels(levels, count, greatest, out);
}

/* Returns how many of the entries are values. */
static int take_definitions(struct leaf_reader *self, uint32_t count)
{
    uint8_t greatest = (uint8_t)leaf_of(self)->definition;
    struct buffer *levels = &self->definitions;
    if (!greatest || runs_take_same(&self->definition_runs, count, greatest)) {
        buffer_fill(levels, (char)greatest, self->has_nulls ? count : 0);
        return levels->failed ? error_no_memory(self->pages.err) : (int)count;
    }
    buffer_fill(levels, (char)greatest, self->count - levels->size);
    uint8_t *own = (uint8_t *)buffer_reserve(levels, count);
    if (levels->failed)
        return error_no_memory(self->pages.err);
    if (!decode_levels(&self->definition_runs, count, greatest, own))
        return damaged(self, "its levels are wrong");
    uint32_t present = (uint32_t)levels_count(own, count, greatest);
    self->has_nulls |= present < count;
    levels->size = self->has_nulls ? levels->size + count : 0;
    return (int)present;
}

/* Moves `present` values to their entries, from the last one back. */
static void spread(struct stored_values values, uint32_t present, const uint8_t *levels,
                   uint32_t count, uint8_t greatest, int64_t null)
{
    for (uint32_t from = present, to = count; values.sizes && to > from;) {
        bool is_value = levels[--to] == greatest;
        values.sizes[to] = values.sizes[from -= is_value] & -(uint32_t)is_value;
    }
    for (uint32_t from = present, to = count; to > from;) {
        bool is_value = levels[--to] == greatest;
        int64_t word = values.words[from -= is_value];
        values.words[to] = is_value ? word : null;
    }
}

static int take_values(struct leaf_reader *self, uint32_t present, uint32_t count)
{
    bool has_codes = encoding_has_codes(self->decoder.encoding);
    /* A chunk may give up its dictionary at any page. */
    if (self->count && self->has_codes && !has_codes) {
        dictionary_expand(&self->dictionary, batch_values(self), self->count);
        self->lasting_count = self->count;
    }
    self->has_codes = has_codes && (self->has_codes || !self->count);
    struct stored_values own = stored_from(batch_values(self), self->count);
    if (!decoder_take(&self->decoder, present, own, &self->arena))
        return damaged(self, "its values are too few, or wrong");
    if (has_codes && (!self->dictionary.values.words ||
                      int_range_of(own.words, NULL, present).greatest >= self->dictionary.count))
        return damaged(self, "it has a code that its dictionary lacks");
    if (present < count)
        spread((struct stored_values){{own.words}, has_codes ? NULL : own.sizes}, present,
               (const uint8_t *)self->definitions.data + self->count, count,
               (uint8_t)leaf_of(self)->definition,
               has_codes   ? self->dictionary.count
               : own.sizes ? (intptr_t)NO_TEXT
                           : 0);
    if (has_codes && !self->has_codes)
        dictionary_expand(&self->dictionary, own, count);
    return 0;
}

/* Adds up to BATCH_ROWS entries of the page to the batch. */
static int take_entries(struct leaf_reader *self, uint32_t count)
{
    size_t sizes = leaf_has_bytes(leaf_of(self)) ? count * sizeof(uint32_t) : 0;
    if (self->count + count > MOST_BATCH_ENTRIES)
        return error_set(self->pages.err, EINVAL, TOO_LONG_RECORD);
    if (!buffer_reserve(&self->words, count * sizeof(int64_t)) ||
        !buffer_reserve(&self->sizes, sizes))
        return error_no_memory(self->pages.err);
    int present = take_definitions(self, count);
    if (present < 0 || take_values(self, (uint32_t)present, count) < 0)
        return error_status(self->pages.err);
    self->words.size += count * sizeof(int64_t);
    self->sizes.size += sizes;
    self->count += count;
    self->page_left -= count;
    return 0;
}

static int take_flat_rows(struct leaf_reader *self, uint64_t rows, bool are_wanted)
{
    for (uint64_t none = 0; rows;) {
        uint32_t count = (uint32_t)MIN(MIN(rows, self->page_left), BATCH_ROWS);
        /* What is left of a page need not be decoded to be passed. */
        if (!are_wanted && rows >= self->page_left) {
            rows -= self->page_left;
            self->page_left = count = 0;
        }
        if (rows &&
            (count ? take_entries(self, count) : turn_page(self, are_wanted ? &none : &rows)) < 0)
            return error_status(self->pages.err);
        rows -= count;
        if (!are_wanted)
            clear_batch(self);
    }
    return 0;
}

/* Returns 0 at the end of the chunk. */
static int look_ahead(struct leaf_reader *self)
{
    while (!self->page_left)
        if (!self->chunk_left || turn_page(self, &(uint64_t){0}) < 0)
            return self->pages.err->code ? error_status(self->pages.err) : 0;
    self->ahead_at = 0;
    self->ahead_count = MIN(self->page_left, BATCH_ROWS);
    return decode_levels(&self->repetition_runs, self->ahead_count, leaf_of(self)->repetition,
                         self->ahead)
               ? 1
               : damaged(self, "its levels are wrong");
}

/* A row ends where the next one starts, which may be in a later page. */
static int take_repeated_rows(struct leaf_reader *self, uint64_t rows, bool are_wanted)
{
    for (bool goes_on = rows; goes_on;) {
        int found = self->ahead_at < self->ahead_count ? 1 : look_ahead(self);
        if (found <= 0)
            return found == 0 && rows ? damaged(self, "its column has too few rows") : found;
        const uint8_t *levels = self->ahead + self->ahead_at;
        uint32_t count = 0, most = self->ahead_count - self->ahead_at;
        for (; count < most && (rows || levels[count]); count++)
            rows -= !levels[count];
        buffer_append(&self->repetitions, levels, count);
        if (buffer_check(&self->repetitions, self->pages.err) < 0 || take_entries(self, count) < 0)
            return error_status(self->pages.err);
        self->ahead_at += count;
        goes_on = count == most;
        if (!are_wanted)
            clear_batch(self);
    }
    return 0;
}

int leaf_read(struct leaf_reader *self, uint64_t first_row, uint32_t rows)
{
    if (first_row == self->first_row)
        return 0;
    __typeof__(take_flat_rows) *take_rows =
        leaf_of(self)->repetition ? take_repeated_rows : take_flat_rows;
    clear_batch(self);
    if (take_rows(self, first_row - self->next_row, false) < 0 || take_rows(self, rows, true) < 0)
        return error_status(self->pages.err);
    self->first_row = first_row;
    self->next_row = first_row + rows;
    return 0;
}

KERNEL void flag_nulls(const uint8_t *restrict levels, size_t count, uint8_t greatest,
                       uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = levels[i] == greatest ? 0 : ROW_MISSING;
}

static struct stored_values pick(struct stored_values values, struct selection entries,
                                 struct arena *arena)
{
    struct stored_values out = {{arena_alloc(arena, entries.count * sizeof *out.words)},
                                values.sizes ? arena_alloc(arena, entries.count * sizeof *out.sizes)
                                             : NULL};
    for (uint32_t i = 0; out.words && i < entries.count; i++)
        out.words[i] = values.words[entries.rows[i]];
    for (uint32_t i = 0; out.sizes && i < entries.count; i++)
        out.sizes[i] = values.sizes[entries.rows[i]];
    return out;
}

const struct vector *leaf_load(struct leaf_reader *self, const struct selection *entries,
                               struct arena *arena)
{
    struct stored_values values = batch_values(self);
    uint32_t count = entries ? entries->count : self->count;
    const uint8_t *levels = (const uint8_t *)self->definitions.data;
    uint8_t picked[BATCH_ROWS], *flags = self->has_nulls ? arena_alloc(arena, count) : NULL;
    values.sizes = self->has_codes ? NULL : values.sizes;
    if (entries && count < self->count) {
        values = pick(values, *entries, arena);
        for (uint32_t i = 0; flags && i < count; i++)
            picked[i] = levels[entries->rows[i]];
        levels = picked;
    }
    if (arena->failed)
        return &VECTOR_MISSING;
    if (flags)
        flag_nulls(levels, count, (uint8_t)leaf_of(self)->definition, flags);
    return self->has_codes ? dictionary_look_up(&self->dictionary, &self->conversion, values.words,
                                                flags, count, arena)
                           : leaf_convert(&self->conversion, values, flags, count, arena);
}

void leaf_free(struct leaf_reader *self)
{
    pages_free(&self->pages);
    dictionary_free(&self->dictionary);
    buffer_free(&self->decoder.previous);
    buffer_free(&self->words);
    buffer_free(&self->sizes);
    buffer_free(&self->repetitions);
    buffer_free(&self->definitions);
    arena_free(&self->arena);
}
