#include "engine/base/key_table.h"

#include "engine/base/hash.h"
#include "engine/base/spare_blocks.h"

uint64_t key_hash_long(struct text key)
{
    return XXH3_64bits(key.data, key.size);
}

static void place(struct key_table *table, uint32_t hash, uint32_t id)
{
    while (table->buckets[hash & table->mask])
        hash++;
    table->buckets[hash & table->mask] = id + 1;
}

/* While buckets fit the cache they stay nearly empty: a second probe costs a misprediction. */
static bool is_crowded(const struct key_table *table)
{
    return table->count >= table->mask / (table->mask < 16383 ? 12 : 3);
}

static bool grow(struct key_table *table)
{
    size_t size = table->buckets ? ((size_t)table->mask + 1) * 4 : 256;
    uint32_t *buckets = size <= UINT32_MAX ? spare_block_take(size * sizeof *buckets) : NULL;
    if (!buckets)
        return false;
    spare_block_give(table->buckets);
    table->buckets = memset(buckets, 0, size * sizeof *buckets);
    table->mask = (uint32_t)(size - 1);
    for (uint32_t id = 0; id < table->count; id++)
        place(table, BUFFER_ITEMS(&table->entries, struct key_entry)[id].hash, id);
    return true;
}

uint32_t key_table_insert(struct key_table *table, struct text key, struct key_entry entry)
{
    if (is_crowded(table) && !grow(table))
        return KEY_ABSENT;
    if (key.size > KEY_INLINE_BYTES) {
        const char *copy = arena_copy(&table->long_keys, key);
        if (!copy)
            return KEY_ABSENT;
        memcpy(&entry.words[1], &copy, sizeof copy);
    }
    buffer_append(&table->entries, &entry, sizeof entry);
    if (table->entries.failed)
        return KEY_ABSENT;
    place(table, entry.hash, table->count);
    return table->count++;
}

void key_table_free(struct key_table *table)
{
    spare_block_give(table->buckets);
    buffer_free(&table->entries);
    arena_free(&table->long_keys);
    *table = (struct key_table){0};
}
