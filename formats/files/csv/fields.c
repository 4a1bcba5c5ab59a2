#include "formats/files/csv/fields.h"

#include "engine/base/simd.h"

static struct text unquote(const struct fields *fields, struct text raw, struct arena *arena)
{
    struct text inner = {raw.data + 1, raw.size - 2};
    if (!fields->index->has_doubled_quotes || !memchr(inner.data, '"', inner.size))
        return inner;
    char *copy = arena_alloc(arena, inner.size), *to = copy;
    if (!copy)
        return inner;
    for (size_t at = 0; at < inner.size; at += 1 + (inner.data[at] == '"'))
        *to++ = inner.data[at];
    return text_between(copy, to);
}

static struct text unpad(struct text text)
{
    while (text.size && text.data[0] == ' ')
        text = (struct text){text.data + 1, text.size - 1};
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

static struct value decode_field(const struct fields *fields, struct text text, unsigned dialect,
                                 struct arena *arena)
{
    if (fields->syntax->padded)
        text = unpad(text);
    if (!text.size)
        return value_missing();
    return field_value(text.data[0] == '"' ? unquote(fields, text, arena) : text, dialect);
}

/* Whether a quoted field may have a quote inside. Exact up to 16 bytes. */
ALWAYS_INLINE bool holds_quote(struct text raw)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t low = load_prefix(raw.data + 1, raw.size - 2) ^ ones * '"';
    uint64_t high = load_prefix(raw.data + 9, MAX(raw.size, 10) - 10) ^ ones * '"';
    return raw.size > 18 || (((low - ones) & ~low) | ((high - ones) & ~high)) & ones * 0x80;
}

/* Constant in each copy of the loop. */
struct manner {
    bool is_dense, is_last, quoted, measures;
};

/* Takes fields as they stand, or as they do inside their quotes. Stops at one that needs more. */
ALWAYS_INLINE size_t load_plain(const struct fields *fields, uint32_t column, struct selection rows,
                                struct value *out, struct manner manner)
{
    const uint32_t *ends = fields->index->ends + column, *firsts = fields->firsts;
    const uint32_t *dense = ends + firsts[rows.rows[0]];
    const char *block = fields->block;
    uint64_t tag = value_tag(0, VALUE_TEXT, fields->dialects[column]);
    bool has_doubled = fields->index->has_doubled_quotes;
    size_t i = 0, stride = fields->stride;
#pragma GCC unroll 2
    for (; i < rows.count; i++, dense += stride) {
        struct text raw =
            raw_field(block, manner.is_dense ? dense : ends + firsts[rows.rows[i]], manner.is_last);
        if (manner.quoted) {
            if (UNLIKELY(raw.data[0] != '"' || (has_doubled && holds_quote(raw))))
                break;
            raw = (struct text){raw.data + 1, raw.size - 2};
        }
        /* Each of the markers fails this test, and no negative number does. */
        if (manner.measures ? UNLIKELY(!is_digit(raw.data[0])) &&
                                  !(raw.data[0] == '-' && raw.size > 1 && is_digit(raw.data[1]))
                            : !manner.quoted && UNLIKELY(!raw.size || raw.data[0] == '"'))
            break;
        out[i] = (struct value){.data = raw.data, .tag = tag | raw.size};
    }
    return i;
}

/* Apart from its caller, so that no call takes registers from the loops. */
__attribute__((noinline)) static size_t load_some(const struct fields *fields, uint32_t column,
                                                  struct selection rows, struct value *out)
{
    bool is_last = column + 1 == fields->syntax->usual_fields,
         measures = fields->dialects[column] & DIALECT_MEASURES;
    bool is_dense = fields->stride && rows.rows[rows.count - 1] - rows.rows[0] + 1U == rows.count;
    const uint32_t *first = fields->index->ends + column + fields->firsts[rows.rows[0]];
    if (*raw_field(fields->block, first, false).data == '"')
        return load_plain(fields, column, rows, out,
                          (struct manner){false, is_last, true, measures});
    if (is_last)
        return load_plain(fields, column, rows, out, (struct manner){false, true, false, measures});
    if (is_dense)
        return measures ? load_plain(fields, column, rows, out,
                                     (struct manner){true, false, false, true})
                        : load_plain(fields, column, rows, out,
                                     (struct manner){true, false, false, false});
    return measures
               ? load_plain(fields, column, rows, out, (struct manner){false, false, false, true})
               : load_plain(fields, column, rows, out, (struct manner){false, false, false, false});
}

static void load(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena)
{
    const struct fields *fields = (struct fields *)batch;
    const struct syntax *syntax = fields->syntax;
    const uint32_t *ends = fields->index->ends + column;
    bool may_be_plain = !syntax->padded && !is_digit(syntax->separator);
    for (uint32_t i = 0; i < rows.count; i++) {
        if (may_be_plain)
            i += load_some(fields, column, (struct selection){rows.rows + i, rows.count - i},
                           out + i);
        if (i < rows.count)
            out[i] = decode_field(fields,
                                  raw_field(fields->block, ends + fields->firsts[rows.rows[i]],
                                            column + 1 == syntax->usual_fields),
                                  fields->dialects[column], arena);
    }
}

/* Numbers go from the block to vector code without first being values. The rest are loaded. */
static bool load_numbers(struct batch *batch, uint32_t column, struct selection rows,
                         struct value *out, struct arena *arena)
{
#ifdef __x86_64__
    const struct fields *fields = (struct fields *)batch;
    if (simd_has_avx512 && fields->stride && rows.count == batch->count &&
        fields->dialects[column] & DIALECT_MEASURES &&
        !(fields->index->has_seen_return && column + 1 == fields->stride) &&
        *raw_field(fields->block, fields->index->ends + fields->firsts[0] + column, false).data !=
            '"') {
        uint64_t words[BATCH_ROWS], tags[BATCH_ROWS],
            tag = value_tag(0, VALUE_TEXT, fields->dialects[column]);
        const uint32_t *ends = fields->index->ends + fields->firsts[0] + column;
        const char *block = fields->block;
#pragma GCC unroll 4
        for (size_t i = 0, stride = fields->stride; i < rows.count; i++) {
            struct text raw = raw_field(block, ends + i * stride, false);
            words[i] = load_u64(raw.data);
            tags[i] = tag | raw.size;
        }
        bool all = true;
        for (uint32_t i = 0; i < rows.count; i += 8) {
            i += numbers_read_words(words + i, tags + i, rows.count - i, out + i);
            struct selection others = {rows.rows + i, MIN(rows.count - i, 8)};
            load(batch, column, others, out + i, arena);
            all &= numbers_read_short(out + i, others.count);
        }
        return all;
    }
#endif
    load(batch, column, rows, out, arena);
    return numbers_read_short(out, rows.count);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct fields *fields = (struct fields *)batch;
    const uint32_t *ends = fields->index->ends + fields->firsts[row];
    return (struct origin){.offset = fields->block_offset + (uint32_t)(ends[-1] + 1)};
}

/* Keeps the fields that have the text's last 8 bytes in their place, bare or after a quote. */
static uint32_t sift_equal(struct batch *batch, uint32_t column, struct text text, uint16_t *rows,
                           uint32_t count)
{
    const struct fields *fields = (struct fields *)batch;
    if (fields->syntax->padded || memchr(text.data, '"', text.size))
        return count;
    const uint32_t *starts = fields->index->ends + column - 1, *firsts = fields->firsts;
    const char *block = fields->block;
    /* Values tend to differ at their ends. */
    size_t skipped = MAX(text.size, 8) - 8;
    uint64_t mask = load_prefix(&(uint64_t){UINT64_MAX}, text.size),
             word = load_u64(text.data + skipped) & mask;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint16_t row = rows[i];
        const char *field = block + (uint32_t)(starts[firsts[row]] + 1);
        rows[kept] = row;
        kept += (load_u64(field + (*field == '"') + skipped) & mask) == word;
    }
    return kept;
}

const struct batch_ops fields_ops = {.load = load,
                                     .load_numbers = load_numbers,
                                     .origin = origin,
                                     .sift_equal = sift_equal,
                                     .write_delimited = fields_write};
