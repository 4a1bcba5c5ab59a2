#include "engine/exec/hash/hash_table.h"

#include "engine/base/memory.h"

#include <stdlib.h>

#define ADDRESS_MASK (((uint64_t)1 << 48) - 1)

/* So many buckets stay in the processor's nearer caches. */
enum { NEAR_BUCKETS = 1 << 15, NEAR_BYTES = 192 << 10, DIRECT_SPREAD = 5, LINE_BYTES = 64 };
#define AHEAD ((ptrdiff_t)24)

/* The top 16 bits of a hash choose its partition, and so tell nothing within one. */
static inline uint64_t salt_of(uint64_t hash)
{
    return hash << 16 & ~ADDRESS_MASK;
}

static inline char *entry_of(uint64_t bucket)
{
    return (char *)(uintptr_t)(bucket & ADDRESS_MASK); /* NOLINT(performance-no-int-to-ptr) */
}

static inline bool has_texts(const char *texts, const struct hash_keys *keys, size_t row)
{
    for (const struct key_part *part = keys->parts; part < keys->parts + keys->width; part++) {
        size_t size = part_long_size(part->high[row]);
        if (size && !long_texts_equal(texts, part->texts[row], size))
            return false;
        texts += size;
    }
    return true;
}

ALWAYS_INLINE bool has_key(const struct hash_table *table, const char *entry,
                           const struct hash_keys *keys, uint32_t width, size_t row)
{
    uint64_t differences = 0;
    for (size_t part = 0; part < width; part++)
        differences |= (load_u64(entry + part * PART_BYTES) ^ keys->parts[part].low[row]) |
                       (load_u64(entry + part * PART_BYTES + 8) ^ keys->parts[part].high[row]);
    return !differences && (!keys->has_long || has_texts(entry + table->fixed_bytes, keys, row));
}

/* The bucket of the row's key, or the empty one where it would go. */
ALWAYS_INLINE uint64_t *probe(const struct hash_table *table, const struct hash_keys *keys,
                              uint32_t width, size_t row)
{
    uint64_t hash = keys->hashes[row], salt = salt_of(hash);
    for (uint64_t at = hash;; at++) {
        uint64_t *bucket = &table->buckets[at & (table->size - 1)];
        if (!*bucket || (LIKELY((*bucket & ~ADDRESS_MASK) == salt) &&
                         LIKELY(has_key(table, entry_of(*bucket), keys, width, row))))
            return bucket;
    }
}

/* While one row is looked up, a later row's entry is fetched, and a still later one's bucket. */
ALWAYS_INLINE void fetch_bucket(const struct hash_table *table, uint64_t hash)
{
    __builtin_prefetch(&table->buckets[hash & (table->size - 1)]);
}

ALWAYS_INLINE void fetch_entry(const struct hash_table *table, uint64_t hash)
{
    uint64_t first = table->buckets[hash & (table->size - 1)];
    uint64_t second = table->buckets[(hash + 1) & (table->size - 1)];
    uint64_t own = -(uint64_t) !((first ^ salt_of(hash)) >> 48);
    const char *likely = entry_of((first & own) | (second & ~own));
    likely = likely ? likely : (const char *)table->buckets;
    __builtin_prefetch(likely);
    __builtin_prefetch(likely + MIN(table->fixed_bytes, 2 * LINE_BYTES) - 1);
}

/* `rows` is NULL for all. Call it for each `place` from -2 * AHEAD on. */
ALWAYS_INLINE void fetch_ahead(const struct hash_table *table, const uint64_t *hashes,
                               const uint16_t *rows, ptrdiff_t place, ptrdiff_t count)
{
    if (place + 2 * AHEAD < count)
        fetch_bucket(table, hashes[rows ? rows[place + 2 * AHEAD] : place + 2 * AHEAD]);
    if (place + AHEAD < count && place + AHEAD >= 0)
        fetch_entry(table, hashes[rows ? rows[place + AHEAD] : place + AHEAD]);
}

static void find_directly(const struct hash_table *table, const struct key_part *part,
                          struct selection rows, char **out)
{
    const uint64_t *buckets = table->buckets, least = (uint64_t)table->least, size = table->size;
    const uint64_t *low = part->low, *high = part->high;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t place = low[rows.rows[i]] - least;
        if (size > NEAR_BUCKETS && i + 2 * AHEAD < rows.count)
            __builtin_prefetch(&buckets[MIN(low[rows.rows[i + 2 * AHEAD]] - least, size)]);
        /* The bucket after the last is empty. */
        out[i] = entry_of(buckets[high[rows.rows[i]] == PART_INTEGER ? MIN(place, size) : size]);
    }
}

/* The compiler makes a copy of each loop for the usual widths. */
#define FOR_WIDTH(width, statement)                                                                \
    do {                                                                                           \
        if ((width) == 1) {                                                                        \
            const uint32_t known_width = 1;                                                        \
            statement;                                                                             \
        } else if ((width) == 2) {                                                                 \
            const uint32_t known_width = 2;                                                        \
            statement;                                                                             \
        } else {                                                                                   \
            const uint32_t known_width = (width);                                                  \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

ALWAYS_INLINE void find_all(struct hash_table table, struct hash_keys keys, uint32_t width,
                            struct selection rows, char **restrict out)
{
    bool is_far = table.size >= NEAR_BUCKETS;
    for (ptrdiff_t i = is_far ? -2 * AHEAD : 0; i < rows.count; i++) {
        if (is_far)
            fetch_ahead(&table, keys.hashes, rows.rows, i, rows.count);
        if (i >= 0)
            out[i] = entry_of(*probe(&table, &keys, width, rows.rows[i]));
    }
}

void hash_table_find(const struct hash_table *table, const struct hash_keys *keys,
                     struct selection rows, char **out)
{
    if (table->is_direct) {
        find_directly(table, keys->parts, rows, out);
        return;
    }
    FOR_WIDTH(table->width, find_all(*table, *keys, known_width, rows, out));
}

/* Buckets that are near stay nearly empty, since there a second probe costs more than a miss. */
static uint64_t buckets_for(uint64_t count)
{
    uint64_t size = 64;
    while (size < count * (size < NEAR_BUCKETS ? 8 : size < 16 * NEAR_BUCKETS ? 3 : 2))
        size *= 2;
    return size;
}

static bool grow(struct hash_table *table, uint64_t size)
{
    uint64_t *buckets = memory_zeroed(size * sizeof *buckets);
    if (!buckets)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->size = size;
    for (size_t done = 0, count = hash_table_count(table); done < count; done += BATCH_ROWS) {
        uint64_t hashes[BATCH_ROWS];
        size_t some = MIN(count - done, BATCH_ROWS);
        for (size_t i = 0; i < some; i++) {
            hashes[i] = hash_of_entry(hash_table_entry(table, done + i), table->width);
            __builtin_prefetch(&buckets[hashes[i] & (size - 1)]);
        }
        for (size_t i = 0; i < some; i++) {
            uint64_t at = hashes[i];
            while (buckets[at & (size - 1)])
                at++;
            buckets[at & (size - 1)] =
                salt_of(hashes[i]) | (uintptr_t)hash_table_entry(table, done + i);
        }
    }
    return true;
}

static char *add_entry(struct hash_table *table, const struct hash_keys *keys, size_t row)
{
    char *entry = arena_alloc(&table->arena, table->fixed_bytes + hash_keys_long_bytes(keys, row));
    if (!entry)
        return NULL;
    for (size_t at = (size_t)table->width * PART_BYTES; at < table->fixed_bytes; at += 32)
        memset(entry + at, 0, 32);
    hash_keys_put(entry, table->fixed_bytes, keys, row);
    BUFFER_ITEMS(&table->entries, char *)[hash_table_count(table)] = entry;
    table->entries.size += sizeof entry;
    return entry;
}

ALWAYS_INLINE int add_all(struct hash_table *table, const struct hash_keys *shared, uint32_t width,
                          bool is_far, char **restrict out, uint16_t *restrict added)
{
    const struct hash_table own = *table;
    struct hash_keys keys = *shared;
    struct key_part parts[2]; /* which no store can change */
    if (width <= COUNT_OF(parts))
        keys.parts = memcpy(parts, keys.parts, width * sizeof *parts);
    int count = 0;
    for (ptrdiff_t row = -2 * AHEAD; is_far && row < 0; row++)
        fetch_ahead(&own, keys.hashes, NULL, row, keys.count);
    for (size_t row = 0; row < keys.count; row++) {
        if (is_far)
            fetch_ahead(&own, keys.hashes, NULL, (ptrdiff_t)row, keys.count);
        uint64_t *bucket = probe(&own, &keys, width, row);
        out[row] = entry_of(*bucket);
        if (out[row])
            continue;
        if (!(out[row] = add_entry(table, shared, row)))
            return -1;
        *bucket = salt_of(keys.hashes[row]) | (uintptr_t)out[row];
        added[count++] = (uint16_t)row;
    }
    return count;
}

int hash_table_add(struct hash_table *table, const struct hash_keys *keys, char **out,
                   uint16_t *added)
{
    uint64_t count = hash_table_count(table);
    /* Even if all the batch's keys are new, some bucket stays empty. */
    uint64_t size = buckets_for(count);
    while (size < count + keys->count + keys->count / 2)
        size *= 2;
    if ((size > table->size &&
         !grow(table, size == 2 * (uint64_t)NEAR_BUCKETS ? 4 * size : size)) ||
        !buffer_reserve(&table->entries, keys->count * sizeof(char *)))
        return -1;
    if (table->arena.used_bytes > NEAR_BYTES || table->size > NEAR_BUCKETS)
        FOR_WIDTH(table->width, return add_all(table, keys, known_width, true, out, added));
    FOR_WIDTH(table->width, return add_all(table, keys, known_width, false, out, added));
}

void hash_table_clear(struct hash_table *table)
{
    if (table->entries.size)
        memset(table->buckets, 0, table->size * sizeof *table->buckets);
    table->entries.size = 0;
    arena_reset(&table->arena);
}

void hash_table_free(struct hash_table *table)
{
    free(table->buckets);
    buffer_free(&table->entries);
    arena_free(&table->arena);
    *table = (struct hash_table){.width = table->width, .fixed_bytes = table->fixed_bytes};
}

static bool is_narrow(const struct key_summary *summary)
{
    return !summary->has_others && (uint64_t)summary->greatest - (uint64_t)summary->least <
                                       DIRECT_SPREAD * summary->count + NEAR_BUCKETS;
}

uint64_t hash_table_size_for(const struct key_summary *summary)
{
    return is_narrow(summary) ? (uint64_t)summary->greatest - (uint64_t)summary->least + 1
                              : buckets_for(summary->count);
}

bool hash_table_reserve(struct hash_table *table, const struct key_summary *summary)
{
    hash_table_free(table);
    table->is_direct = is_narrow(summary) && table->width == 1;
    table->least = summary->least;
    table->size = table->is_direct ? hash_table_size_for(summary) : buckets_for(summary->count);
    return (table->buckets = memory_zeroed((table->size + 1) * sizeof *table->buckets));
}

static bool have_same_key(const struct hash_table *table, const char *a, const char *b)
{
    size_t long_bytes = 0;
    for (size_t at = 0; at < (size_t)table->width * PART_BYTES; at += PART_BYTES) {
        if (load_u64(a + at) != load_u64(b + at) || load_u64(a + at + 8) != load_u64(b + at + 8))
            return false;
        long_bytes += part_long_size(load_u64(a + at + 8));
    }
    return !long_bytes || !memcmp(a + table->fixed_bytes, b + table->fixed_bytes, long_bytes);
}

static char *place_by_hash(struct hash_table *table, char *entry, uint64_t hash)
{
    uint64_t own = salt_of(hash) | (uintptr_t)entry;
    for (uint64_t at = hash;; at++) {
        uint64_t *bucket = &table->buckets[at & (table->size - 1)];
        uint64_t held = __atomic_load_n(bucket, __ATOMIC_RELAXED);
        if (!held && __atomic_compare_exchange_n(bucket, &held, own, false, __ATOMIC_RELAXED,
                                                 __ATOMIC_RELAXED))
            return NULL;
        if (!((held ^ own) >> 48) && have_same_key(table, entry_of(held), entry)) {
            __atomic_store_n(bucket, own, __ATOMIC_RELAXED);
            return entry_of(held);
        }
    }
}

void hash_table_place(struct hash_table *table, char *const *entries, uint32_t count,
                      uint64_t *hashes, char **earlier)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table->is_direct ? load_u64(entries[i]) - (uint64_t)table->least
                                     : hash_of_entry(entries[i], table->width);
        __builtin_prefetch(
            &table->buckets[hashes[i] & (table->is_direct ? UINT64_MAX : table->size - 1)], 1);
    }
    for (size_t i = 0; !table->is_direct && i < count; i++)
        earlier[i] = place_by_hash(table, entries[i], hashes[i]);
    for (size_t i = 0; table->is_direct && i < count; i++) {
        earlier[i] = entry_of(table->buckets[hashes[i]]);
        table->buckets[hashes[i]] = (uintptr_t)entries[i];
    }
}
