#include "formats/files/parquet/entries.h"

#include "engine/base/simd.h"

KERNEL size_t count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += levels[i] == level;
    return found;
}

size_t levels_count(const uint8_t *levels, size_t count, uint8_t level)
{
    return count_level(levels, count, level);
}

size_t entries_count_values(const struct entries *entries, const struct node *leaf)
{
    return count_level((const uint8_t *)entries->definitions.data, entries->definitions.size,
                       (uint8_t)leaf->definition);
}

static struct text take(struct text *from, size_t size)
{
    return (struct text){size ? text_take(from, size) : from->data, size};
}

struct entries entries_take_rows(struct entries *entries, const struct node *leaf, size_t rows)
{
    size_t all = entries->definitions.size, count = leaf->repetition ? 0 : MIN(rows, all);
    for (; leaf->repetition && count < all && (rows || entries->repetitions.data[count]); count++)
        rows -= !entries->repetitions.data[count];
    struct entries some = {take(&entries->repetitions, leaf->repetition ? count : 0),
                           .definitions = take(&entries->definitions, count)};
    size_t values = count < all ? entries_count_values(&some, leaf) : 0,
           size = values * leaf_width(leaf);
    for (; values && leaf->physical == PHYSICAL_BYTES; values--)
        size += plain_size(entries->values.data + size, 0);
    some.values = take(&entries->values, count < all ? size : entries->values.size);
    return some;
}

void entries_encode(const struct entries *entries, struct buffer *out)
{
    buffer_append_sized(out, entries->repetitions);
    buffer_append_sized(out, entries->definitions);
    buffer_append_sized(out, entries->values);
}

struct entries entries_decode(const char **from)
{
    struct entries entries = {.repetitions = text_take_sized(from)};
    entries.definitions = text_take_sized(from);
    entries.values = text_take_sized(from);
    return entries;
}

void entry_buffers_append(struct entry_buffers *buffers, const struct entries *entries)
{
    buffer_append_text(&buffers->repetitions, entries->repetitions);
    buffer_append_text(&buffers->definitions, entries->definitions);
    buffer_append_text(&buffers->values, entries->values);
}

bool entry_buffers_have_failed(const struct entry_buffers *buffers)
{
    return buffers->repetitions.failed || buffers->definitions.failed || buffers->values.failed;
}

void entry_buffers_clear(struct entry_buffers *buffers)
{
    buffers->repetitions.size = buffers->definitions.size = buffers->values.size = 0;
}

void entry_buffers_free(struct entry_buffers *buffers)
{
    buffer_free(&buffers->repetitions);
    buffer_free(&buffers->definitions);
    buffer_free(&buffers->values);
}
