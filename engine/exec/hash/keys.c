#include "engine/exec/hash/keys.h"

#include "engine/base/hash.h"
#include "engine/values/key.h"

enum { SHORT_BYTES = 15, MAY_BE_MEASURE = 1, IS_LONG = 2 };

struct maker {
    struct hash_keys *keys;
    struct key_part *part;
    struct eval *eval;
    const struct expr *expr;
    bool for_join;
};

static void set_part(const struct maker *self, size_t row, uint64_t low, enum part_tag tag,
                     uint32_t detail)
{
    self->part->low[row] = low;
    self->part->high[row] = (uint64_t)tag << TAG_SHIFT | detail;
}

/* Up to twice the size of a short text, it has no branch on the size. */
ALWAYS_INLINE uint64_t hash_long(struct text text)
{
    if (text.size > 2 * (SHORT_BYTES + 1))
        return XXH3_64bits(text.data, text.size);
    const char *last = text.data + text.size - (SHORT_BYTES + 1);
    return hash_add_part(hash_add_part(0, load_u64(text.data), load_u64(text.data + 8)),
                         load_u64(last), load_u64(last + 8));
}

static bool expect_long(const struct maker *self)
{
    struct key_part *part = self->part;
    if (!part->texts)
        part->texts = arena_alloc(self->eval->arena, self->keys->count * sizeof(char *));
    self->keys->has_long = true;
    return part->texts;
}

ALWAYS_INLINE void set_long(const struct maker *self, size_t row, struct text text)
{
    set_part(self, row, hash_long(text), PART_LONG, (uint32_t)text.size);
    self->part->texts[row] = text.data;
}

static void set_text(const struct maker *self, size_t row, struct text text)
{
    if (text.size <= SHORT_BYTES) {
        self->part->low[row] = load_prefix(text.data, text.size);
        self->part->high[row] =
            load_prefix(text.data + 8, MAX(text.size, 8) - 8) | (uint64_t)text.size << TAG_SHIFT;
    } else if (expect_long(self)) {
        set_long(self, row, text);
    }
}

static void note_places(const struct maker *self, size_t row, size_t places)
{
    struct key_part *part = self->part;
    if (part->places || (part->places = arena_zeroed(self->eval->arena, self->keys->count)))
        part->places[row] = (uint8_t)(places % UINT8_MAX + 1);
    self->keys->has_places = true;
}

static size_t places_of(struct value number)
{
    const char *point = number.type == VALUE_WIDE ? memchr(number.data, '.', number.size) : NULL;
    return point                          ? (size_t)(number.data + number.size - point - 1)
           : number.type == VALUE_DECIMAL ? number.scale
                                          : 0;
}

static void set_key(const struct maker *self, size_t row, struct value key, bool is_untyped)
{
    if (self->for_join && is_untyped && places_of(key)) {
        note_places(self, row, places_of(key));
        key = key_shortest(key, self->eval->arena);
    }
    self->keys->has_missing |= key.type == VALUE_MISSING;
    if (value_has_bytes(key))
        set_text(self, row, value_bytes(key));
    else
        set_part(self, row, (uint64_t)key.units,
                 key.type == VALUE_DECIMAL  ? PART_DECIMAL
                 : key.type == VALUE_TIME   ? PART_TIME
                 : key.type == VALUE_CLOCK  ? PART_CLOCK
                 : key.type == VALUE_DOUBLE ? PART_DOUBLE
                                            : PART_MISSING,
                 key.size);
}

static void set_any(const struct maker *self, size_t row, struct value given)
{
    struct value key = key_of(eval_drop_marker(self->eval, given), self->eval->arena);
    if (value_is_text(given) && value_is_number(key))
        census_note_currency(&self->eval->frame->evaluator->census, self->expr, value_bytes(given));
    self->keys->has_other_spellings |=
        given.type != VALUE_MISSING && !(key.type == VALUE_TEXT && key.data == given.data);
    set_key(self, row, key, value_is_text(given));
}

KERNEL void mark_words(const uint32_t *restrict letters, uint32_t word, size_t count,
                       uint32_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] |= letters[i] == word;
}

/* Cuts the first 16 bytes of each text to its size. No shift may be by 64. */
KERNEL void cut_texts(uint64_t *restrict low, uint64_t *restrict high,
                      const uint32_t *restrict sizes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t size = sizes[i], first = MIN(size, 8), second = MIN(size - first, 7);
        uint64_t half = 32 - 4 * first;
        low[i] = low[i] << half << half >> half >> half;
        high[i] = high[i] << 8 << (56 - 8 * second) >> 8 >> (56 - 8 * second) | size << TAG_SHIFT;
    }
}

/* Begins what text_may_be_measure() does, and turns the first bytes of each text into letters. */
KERNEL void mark_starts(uint32_t *restrict starts, const uint32_t *restrict sizes, size_t count,
                        uint32_t *restrict doubts)
{
    for (size_t i = 0; i < count; i++) {
        doubts[i] = start_is_sign_or_digit(starts[i]) | (sizes[i] > SHORT_BYTES ? IS_LONG : 0);
        starts[i] = start_letters(starts[i]);
    }
}

/* Returns the bits that every word has, and sets those that some word has. */
KERNEL uint32_t common_bits(const uint32_t *words, size_t count, uint32_t *some)
{
    uint32_t all = UINT32_MAX, any = 0;
    for (size_t i = 0; i < count; i++) {
        all &= words[i];
        any |= words[i];
    }
    *some = any;
    return all;
}

/* For text that starts as a measure might. `start` is its first bytes, cut to its size. */
ALWAYS_INLINE bool is_as_written(const struct vector *texts, size_t row, uint64_t start)
{
    return (start == load_u64("true\0\0\0")) | (start == load_u64("false\0\0")) |
           text_is_identifier(vector_text(texts, row), texts->dialect);
}

static void set_texts(const struct maker *self, const struct vector *texts, size_t count)
{
    uint64_t *low = self->part->low, *high = self->part->high;
    const char *const *data = vector_spell(texts)->texts;
    _Alignas(64) uint32_t letters[BATCH_ROWS], doubts[BATCH_ROWS];
    uint32_t some, may_be_read = texts->dialect & DIALECT_PLAIN ? 0 : MAY_BE_MEASURE;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t first = load_u64(data[i]), second = load_u64(data[i] + 8);
        __asm__("" : "+r"(first), "+r"(second)); /* or the compiler packs them, slowly */
        low[i] = first;
        high[i] = second;
        letters[i] = (uint32_t)first;
    }
    cut_texts(low, high, texts->sizes, count);
    mark_starts(letters, texts->sizes, count, doubts);
    uint32_t all = common_bits(letters, count, &some);
    for (const uint32_t *word = MEASURE_WORDS; word < MEASURE_WORDS + COUNT_OF(MEASURE_WORDS);
         word++)
        if (*word && !(all & ~*word) && !(*word & ~some))
            mark_words(letters, *word, count, doubts);
    common_bits(doubts, count, &some);
    if (some & IS_LONG && expect_long(self)) {
        uint32_t *long_rows = letters, long_count = 0;
        for (uint32_t row = 0; row < count; row++) {
            long_rows[long_count] = row;
            long_count += doubts[row] / IS_LONG;
        }
        for (size_t i = 0; i < long_count; i++)
            set_long(self, long_rows[i], vector_text(texts, long_rows[i]));
    }
    for (size_t row = 0; some & may_be_read && row < count; row++)
        if (doubts[row] & MAY_BE_MEASURE && !vector_flag(texts, row) &&
            !is_as_written(texts, row, low[row]))
            set_any(self, row, vector_cell(texts, row));
}

KERNEL void set_words(const int64_t *restrict words, uint64_t tag, size_t count,
                      uint64_t *restrict low, uint64_t *restrict high)
{
    for (size_t i = 0; i < count; i++) {
        low[i] = (uint64_t)words[i];
        high[i] = tag;
    }
}

static void set_fractions(const struct maker *self, const struct vector *numbers, bool is_untyped)
{
    for (uint32_t row = 0; row < self->keys->count; row++) {
        struct value written = vector_decimal(numbers, row), shortest = number_shortest(written);
        set_key(self, row, is_untyped && shortest.scale ? written : shortest, is_untyped);
    }
}

/* Sets the regular rows of `read`, or returns false. */
static bool set_regular(const struct maker *self, const struct vector *read, bool is_untyped)
{
    struct key_part *part = self->part;
    uint32_t count = self->keys->count;
    if (vector_is_text(read) && !(read->dialect & DIALECT_MEASURES)) {
        set_texts(self, read, count);
        return true;
    }
    if (vector_is_time(read)) {
        set_words(read->units, (uint64_t)PART_TIME << TAG_SHIFT, count, part->low, part->high);
        for (uint32_t row = 0; read->nanos && row < count; row++)
            part->high[row] |= read->nanos[row];
    } else if (read->type == VALUE_DECIMAL && !read->scale) {
        set_words(read->units, PART_INTEGER, count, part->low, part->high);
    } else if (read->type == VALUE_DECIMAL) {
        set_fractions(self, read, is_untyped);
    } else {
        return false;
    }
    self->keys->has_other_spellings |= read->type == VALUE_TIME || read->scale;
    return true;
}

KERNEL bool set_missing(const uint8_t *restrict flags, size_t count, uint64_t *restrict low,
                        uint64_t *restrict high)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t is_missing = -(uint64_t)(flags[i] & ROW_MISSING);
        low[i] &= ~is_missing;
        high[i] = (high[i] & ~is_missing) | ((uint64_t)PART_MISSING << TAG_SHIFT & is_missing);
        any |= is_missing;
    }
    return any;
}

KERNEL void add_part(const uint64_t *restrict low, const uint64_t *restrict high, size_t count,
                     uint64_t *restrict hashes)
{
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_add_part(hashes[i], low[i], high[i]);
}

bool hash_keys_make(struct hash_keys *keys, struct eval *eval, struct expr *const *exprs,
                    const struct columns *columns, bool for_join)
{
    struct arena *arena = eval->arena;
    uint32_t count = columns->rows;
    *keys = (struct hash_keys){.width = columns->count,
                               .count = count,
                               .parts = ARENA_NEW(arena, struct key_part, columns->count),
                               .hashes = ARENA_NEW(arena, uint64_t, count)};
    for (uint32_t column = 0; column < columns->count && !arena->failed; column++) {
        struct key_part *part = &keys->parts[column];
        const struct maker self = {keys, part, eval, exprs[column], for_join};
        const struct vector *given = columns->items[column];
        const struct vector *read = vector_read_measures(given, count, arena);
        if (!(part->low = arena_alloc(arena, 2 * sizeof *part->low * count)))
            break;
        part->high = part->low + count;
        if (!set_regular(&self, read, read != given)) {
            for (uint32_t row = 0; row < count; row++)
                set_any(&self, row, vector_cell(given, row));
        } else if (read->flags) {
            keys->has_missing |= set_missing(read->flags, count, part->low, part->high);
            FOR_ODD_ROWS (row, read, count)
                set_any(&self, row, vector_cell(given, row));
        }
        add_part(part->low, part->high, count, keys->hashes);
    }
    return !arena->failed && !eval->frame->arena.failed;
}
