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

/* A field that is quoted or padded. */
static void decode_field(const struct fields *fields, struct vector *out, uint32_t row)
{
    struct text text = vector_text(out, row);
    if (fields->syntax->padded)
        text = unpad(text);
    if (!text.size || field_is_null(text, fields->options)) {
        vector_set_irregular(out, row, value_missing());
        return;
    }
    if (text.data[0] == '"' && fields->syntax->has_quotes)
        text = unquote(fields, text, out->arena);
    out->texts[row] = text.data;
    out->sizes[row] = (uint32_t)text.size;
}

/* `ends` points at the entry before the first field's. */
static void find_evenly(const uint32_t *ends, size_t stride, size_t count, uint64_t *pairs)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, ends += stride) {
        uint64_t pair = load_u64(ends);
        __asm__("" : "+r"(pair)); /* or the compiler packs them into a vector, slowly */
        pairs[i] = pair;
    }
}

static void find_selected(const uint32_t *ends, const uint32_t *firsts, struct selection rows,
                          uint64_t *pairs)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t pair = load_u64(ends + firsts[rows.rows[i]]);
        __asm__("" : "+r"(pair));
        pairs[i] = pair;
    }
}

/* Turns each pair of ends into an address, in place, and a size. Returns the least size. */
KERNEL uint32_t measure(uint64_t *restrict pairs, uint64_t block, size_t count,
                        uint32_t *restrict sizes)
{
    uint32_t least = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        uint32_t begin = (uint32_t)pairs[i] + 1, size = (uint32_t)(pairs[i] >> 32) - begin;
        pairs[i] = block + begin;
        sizes[i] = size;
        least = MIN(least, size);
    }
    return least;
}

KERNEL void flag_empty(const uint32_t *restrict sizes, size_t count, uint8_t *restrict flags)
{
    for (size_t i = 0; i < count; i++)
        flags[i] = sizes[i] ? 0 : ROW_MISSING;
}

static uint32_t drop_returns(struct vector *out, uint32_t count)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t row = 0; row < count; row++) {
        uint32_t size = out->sizes[row];
        out->sizes[row] = size -= size && out->texts[row][size - 1] == '\r';
        least = MIN(least, size);
    }
    return least;
}

/* Returns whether any field was quoted. */
static bool drop_quotes(const struct fields *fields, struct vector *out, uint32_t count)
{
    const char **texts = out->texts;
    uint32_t *sizes = out->sizes, row = 0;
    while (row < count && *texts[row] != '"')
        row++;
    bool any = row < count;
    for (; row < count; row++) {
        uint32_t is_quoted = *texts[row] == '"';
        if (UNLIKELY(fields->index->has_doubled_quotes) && is_quoted) {
            decode_field(fields, out, row);
        } else {
            texts[row] += is_quoted;
            sizes[row] -= 2 * is_quoted;
        }
    }
    return any;
}

static const struct vector *load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena)
{
    const struct fields *fields = (struct fields *)batch;
    const struct index *index = fields->index;
    const uint32_t *ends = index->ends + column - 1;
    struct vector *out = vector_new(VALUE_TEXT, rows.count, arena);
    if (!out)
        return &VECTOR_MISSING;
    out->dialect = fields->dialects[column];
    if (fields->stride && rows.rows[rows.count - 1] - rows.rows[0] + 1U == rows.count)
        find_evenly(ends + fields->firsts[rows.rows[0]], fields->stride, rows.count, out->data);
    else
        find_selected(ends, fields->firsts, rows, out->data);
    uint32_t least = measure(out->data, (uintptr_t)fields->block, rows.count, out->sizes);
    if (index->has_seen_return && column + 1 == fields->syntax->usual_fields)
        least = drop_returns(out, rows.count);
    if (!least && vector_need_flags(out))
        flag_empty(out->sizes, rows.count, out->flags);
    for (uint32_t row = 0; fields->may_have_nulls && row < rows.count; row++)
        if (UNLIKELY(
                field_is_null((struct text){out->texts[row], out->sizes[row]}, fields->options)))
            vector_set_irregular(out, row, value_missing());
    for (uint32_t row = 0; fields->syntax->padded && row < rows.count; row++)
        decode_field(fields, out, row);
    if (!fields->syntax->padded && fields->syntax->has_quotes &&
        !(index->has_quotes && drop_quotes(fields, out, rows.count)))
        out->bare_among = fields->syntax->separator;
    return out;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct fields *fields = (struct fields *)batch;
    const uint32_t *ends = fields->index->ends + fields->firsts[row];
    return (struct origin){.offset = fields->block_offset + (uint32_t)(ends[-1] + 1)};
}

const struct batch_ops fields_ops = {
    .load_vector = load_vector, .origin = origin, .write_delimited = fields_write};
