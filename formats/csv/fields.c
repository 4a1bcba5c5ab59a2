#include "formats/csv/fields.h"

#include "formats/csv/quoting.h"

/* `ends` points at the field's own entry in the index. */
ALWAYS_INLINE struct text raw_field(const char *block, const uint32_t *ends, bool is_last)
{
    uint32_t begin = ends[-1] + 1, end = ends[0];
    end -= is_last && end > begin && block[end - 1] == '\r';
    return (struct text){block + begin, end - begin};
}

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

static struct value decode_field(const struct fields *fields, struct text text, unsigned style,
                                 struct arena *arena)
{
    if (fields->dialect->padded)
        text = unpad(text);
    if (!text.size)
        return value_missing();
    return field_value(text.data[0] == '"' ? unquote(fields, text, arena) : text, style);
}

/* Whether a quoted field may have a quote inside. Exact up to 16 bytes. */
ALWAYS_INLINE bool holds_quote(struct text raw)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t low = load_prefix(raw.data + 1, raw.size - 2) ^ ones * '"';
    uint64_t high = load_prefix(raw.data + 9, MAX(raw.size, 10) - 10) ^ ones * '"';
    return raw.size > 18 || (((low - ones) & ~low) | ((high - ones) & ~high)) & ones * 0x80;
}

/* Most fields stand as they are, or as they are inside their quotes. The flags are constants. */
ALWAYS_INLINE void load_fields(const struct fields *fields, uint32_t column, struct selection rows,
                               struct value *out, struct arena *arena, bool is_last, bool quoted,
                               bool measures)
{
    const uint32_t *ends = fields->index->ends + column, *firsts = fields->firsts;
    const char *block = fields->block;
    uint64_t tag = value_tag(0, VALUE_TEXT, fields->styles[column]);
    bool has_doubled = fields->index->has_doubled_quotes;
    for (size_t i = 0; i < rows.count; i++) {
        struct text raw = raw_field(block, ends + firsts[rows.rows[i]], is_last);
        bool is_plain = quoted ? raw.data[0] == '"' && (!measures || is_digit(raw.data[1])) &&
                                     !(has_doubled && holds_quote(raw))
                        : measures ? is_digit(raw.data[0]) || (raw.data[0] == '-' && raw.size > 1 &&
                                                               is_digit(raw.data[1]))
                                   : raw.size && raw.data[0] != '"';
        if (LIKELY(is_plain))
            out[i] = (struct value){.data = raw.data + quoted,
                                    .tag = tag | (raw.size - 2 * (size_t)quoted)};
        else
            out[i] = decode_field(fields, raw, fields->styles[column], arena);
    }
}

static void load(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena)
{
    const struct fields *fields = (struct fields *)batch;
    const uint32_t *ends = fields->index->ends + column;
    const struct dialect *dialect = fields->dialect;
    unsigned style = fields->styles[column];
    bool is_last = column + 1 == dialect->usual_fields, measures = style & STYLE_MEASURES;
    bool quoted = rows.count &&
                  *raw_field(fields->block, ends + fields->firsts[rows.rows[0]], false).data == '"';
    if (dialect->padded || is_digit(dialect->separator))
        for (uint32_t i = 0; i < rows.count; i++)
            out[i] = decode_field(
                fields, raw_field(fields->block, ends + fields->firsts[rows.rows[i]], is_last),
                style, arena);
    else if (quoted)
        load_fields(fields, column, rows, out, arena, is_last, true, measures);
    else if (is_last)
        load_fields(fields, column, rows, out, arena, true, false, measures);
    else if (measures)
        load_fields(fields, column, rows, out, arena, false, false, true);
    else
        load_fields(fields, column, rows, out, arena, false, false, false);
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
    if (fields->dialect->padded || memchr(text.data, '"', text.size))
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

/* Rewrites a row whose quotes are more than it needs, or that has a marker to blank. */
static char *rewrite_row(const struct fields *fields, const uint32_t *ends, char *to)
{
    const struct dialect *dialect = fields->dialect;
    for (uint32_t column = 0; column < dialect->width; column++) {
        struct text text =
            raw_field(fields->block, ends + column, column + 1 == dialect->usual_fields);
        if (text.size && text.data[0] == '"') {
            struct text inner = {text.data + 1, text.size - 2};
            if (field_value(inner, fields->styles[column]).type == VALUE_MISSING)
                text.size = 0;
            else if (!needs_quotes(inner, dialect->separator))
                text = inner;
        } else if (field_value(text, fields->styles[column]).type == VALUE_MISSING) {
            text.size = 0;
        }
        to = copy_with_slack(to, text.data, text.size);
        *to++ = dialect->separator;
    }
    return to - 1;
}

/* Whether a row may differ from how it would be written. Branches on nothing in it. */
static bool may_differ(const struct fields *fields, const uint32_t *ends)
{
    bool differs = false;
    ends--;
    for (uint32_t column = 0; column < fields->dialect->width; column++) {
        char first = fields->block[(uint32_t)(ends[column] + 1)];
        differs |=
            (first == '"') | (!is_digit(first) & !!(fields->styles[column] & STYLE_MEASURES));
    }
    return differs;
}

static bool write_delimited(struct batch *batch, struct selection rows, char separator,
                            struct buffer *out)
{
    const struct fields *fields = (struct fields *)batch;
    const struct dialect *dialect = fields->dialect;
    if (separator != dialect->separator || dialect->padded)
        return false;
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t *ends = fields->index->ends + fields->firsts[rows.rows[i]];
        const char *begin = fields->block + (uint32_t)(ends[-1] + 1);
        struct text last = raw_field(fields->block, ends + dialect->width - 1,
                                     dialect->width == dialect->usual_fields);
        size_t size = (size_t)(last.data + last.size - begin);
        char *to = buffer_reserve(out, size + 1);
        if (!to)
            break;
        to = may_differ(fields, ends) ? rewrite_row(fields, ends, to) : mempcpy(to, begin, size);
        *to++ = '\n';
        buffer_commit(out, to);
    }
    return true;
}

const struct batch_ops fields_ops = {
    .load = load, .origin = origin, .sift_equal = sift_equal, .write_delimited = write_delimited};
