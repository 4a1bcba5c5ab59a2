#include "formats/files/xml/flat.h"

#include "engine/base/limits.h"
#include "engine/base/simd.h"
#include "engine/base/utf8.h"
#include "formats/files/xml/escape.h"
#include "formats/files/xml/marks.h"
#include "formats/files/xml/name.h"

enum { GAP_ENDS_RECORD = LIMIT_COLUMNS, GAP_ODD, GAP_NEW_COLUMN, GAP_UNFINISHED };
enum { GAP_MOST_BYTES = 512, MOST_SPELLINGS = 1 << 16, UTF8_MOST_BYTES = 4 };

/* Moves past a name, which may have a prefix. Returns it, or nothing if it is not plain data. */
static struct text take_name(const char **at, const char *end)
{
    const char *begin = *at;
    struct text prefix = {0}, local = xml_name_prefix(text_between(begin, end));
    if (local.size && begin[local.size] == ':') {
        prefix = local;
        local = xml_name_prefix(text_between(begin + prefix.size + 1, end));
    }
    *at = local.data + local.size;
    return text_between(begin, local.size && !xml_name_is_markup(prefix, local) ? *at : begin);
}

static uint32_t parse_gap(struct flat *flat, struct text gap)
{
    const char *at = gap.data + 1, *last = gap.data + gap.size - 1;
    if (*gap.data == '<') {
        const char *record = flat->rows->scan->options->record;
        struct text element = take_name(&at, last);
        if (!element.size || (record && !xml_name_matches(element, record)))
            return GAP_ODD;
    } else if (*gap.data != flat->quote) {
        return GAP_ODD;
    }
    const char *after_space = skip_xml_space(at, last);
    if (*last == '<')
        return *gap.data != '<' && last - after_space >= 2 && !memcmp(after_space, "/>", 2) &&
                       skip_xml_space(after_space + 2, last) == last
                   ? GAP_ENDS_RECORD
                   : GAP_ODD;
    if (after_space == at || *last != flat->quote)
        return GAP_ODD;
    at = after_space;
    struct text name = take_name(&at, last);
    at = skip_xml_space(at, last);
    if (!name.size || *at != '=' || skip_xml_space(at + 1, last) != last)
        return GAP_ODD;
    flat->name.size = 0;
    if (!buffer_reserve(&flat->name, name.size))
        return GAP_ODD;
    xml_name_decode(name, &flat->name);
    /* Only a record that proves sound may add a column, so that is left to libxml2. */
    uint32_t id = key_table_find(&flat->rows->names, buffer_text(&flat->name));
    return id == KEY_ABSENT ? GAP_NEW_COLUMN : id;
}

static __attribute__((noinline)) struct gap learn_gap(struct flat *flat, struct text spelling)
{
    if (spelling.size > GAP_MOST_BYTES)
        return (struct gap){GAP_ODD, SLOT_UNWANTED};
    uint32_t known = key_table_find(&flat->spellings, spelling);
    if (known != KEY_ABSENT)
        return BUFFER_ITEMS(&flat->gaps, struct gap)[known];
    uint32_t column = parse_gap(flat, spelling);
    struct gap gap = {(uint16_t)column, (uint16_t)rows_slot(flat->rows, column)};
    if (column <= GAP_ENDS_RECORD && flat->spellings.count < MOST_SPELLINGS &&
        buffer_reserve(&flat->gaps, sizeof gap) &&
        key_table_add(&flat->spellings, spelling) != KEY_ABSENT)
        buffer_append(&flat->gaps, &gap, sizeof gap);
    return gap;
}

ALWAYS_INLINE struct gap find_gap(struct flat *flat, struct text spelling)
{
    typedef uint64_t half __attribute__((vector_size(GAP_SHORT_BYTES / 2)));
    static const uint64_t window[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    if (UNLIKELY(spelling.size > GAP_SHORT_BYTES))
        return learn_gap(flat, spelling);
    half bytes[2], mask[2], known[2];
    memcpy(bytes, spelling.data, sizeof bytes);
    memcpy(mask, (const char *)window + GAP_SHORT_BYTES - spelling.size, sizeof mask);
    half padded[2] = {bytes[0] & mask[0], bytes[1] & mask[1]};
    uint64_t hash = (padded[0][0] + padded[0][1] * 9 + spelling.size) * 0x9e3779b97f4a7c15;
    struct cached_gap *cached = &flat->cache[hash >> (64 - GAP_CACHE_BITS)];
    memcpy(known, cached->words, sizeof known);
    half difference = (padded[0] ^ known[0]) | (padded[1] ^ known[1]);
    if (LIKELY(!(difference[0] | difference[1]) && cached->size == spelling.size))
        return cached->gap;
    struct gap gap = learn_gap(flat, spelling);
    if (gap.column != GAP_NEW_COLUMN)
        *cached = (struct cached_gap){
            {padded[0][0], padded[0][1], padded[1][0], padded[1][1]}, (uint32_t)spelling.size, gap};
    return gap;
}

/* Returns a GAP_ code. For a whole record, moves `next` from its "<" to the one after it. */
ALWAYS_INLINE uint32_t take_record(struct flat *flat, const char *block, const uint32_t **next,
                                   const uint32_t *last)
{
    struct value *cells = rows_next(flat->rows);
    uint64_t *seen_in = BUFFER_ITEMS(&flat->seen_in, uint64_t);
    const uint32_t *mark = *next;
    const uint64_t stamp = ++flat->attempts;
    for (; mark < last; mark += 2) {
        struct gap gap = find_gap(flat, text_between(block + mark[0], block + mark[1] + 1));
        if (gap.column >= GAP_ENDS_RECORD) {
            *next = mark + 1;
            return gap.column;
        }
        if (UNLIKELY(mark + 1 == last))
            break;
        if (UNLIKELY(seen_in[gap.column] == stamp || block[mark[2]] == '<'))
            return GAP_ODD;
        seen_in[gap.column] = stamp;
        cells[gap.slot] = value_of_bytes(
            VALUE_TEXT, text_between(block + mark[1] + 1, block + mark[2]), DIALECT_RAW);
    }
    return GAP_UNFINISHED;
}

static int mark_block(struct flat *flat, const struct window *window)
{
    struct text block = window_text(window);
    block.size = utf8_valid_prefix((struct text){block.data, MIN(block.size, FLAT_MOST_BYTES)});
    if (!buffer_reserve(&flat->marks, (block.size + 64) * sizeof(uint32_t)))
        return error_no_memory(flat->rows->scan->err);
    marker *find = marks_find_portable;
#ifdef __x86_64__
    find = simd_level == SIMD_AVX2 ? marks_find_avx2 : find;
#endif
    flat->mark_count = find(block, flat->quote, BUFFER_ITEMS(&flat->marks, uint32_t));
    flat->next_mark = 0;
    flat->marked_from = window->offset;
    flat->marked_to = window->offset + block.size;
    return 0;
}

/* Leaves in `outcome` the GAP_ code that it stopped at. */
static int take_marked(struct flat *flat, struct window *window, uint64_t stop, uint32_t *outcome)
{
    struct rows *rows = flat->rows;
    const uint32_t *marks = BUFFER_ITEMS(&flat->marks, uint32_t);
    const uint32_t *next = marks + flat->next_mark, *last = marks + flat->mark_count - 1;
    const char *block = window_text(window).data - (window->offset - flat->marked_from);
    while (next < last && flat->marked_from + *next < window->offset)
        next++;
    flat->next_mark = (uint32_t)(next - marks);
    int status = 0;
    *outcome = GAP_ENDS_RECORD;
    while (status == 0 && window->offset < stop) {
        if ((*outcome = take_record(flat, block, &next, last)) != GAP_ENDS_RECORD) {
            memset(rows_next(rows), 0, rows->slot_count * sizeof(struct value));
            break;
        }
        status = rows_add(rows, window->offset);
        window_advance(window, flat->marked_from + *next - window->offset);
    }
    return status;
}

int flat_take(struct flat *flat, struct window *window, uint64_t stop, bool *ran_out)
{
    buffer_fill(&flat->seen_in, 0, flat->rows->names.count * sizeof(uint64_t) - flat->seen_in.size);
    if (buffer_check(&flat->seen_in, flat->rows->scan->err) < 0)
        return -ENOMEM;
    *ran_out = false;
    for (;;) {
        if (window->offset >= flat->marked_to && mark_block(flat, window) < 0)
            return -ENOMEM;
        uint32_t outcome;
        int status = take_marked(flat, window, stop, &outcome);
        if (status || outcome != GAP_UNFINISHED)
            return status;
        bool was_fresh = window->offset == flat->marked_from;
        *ran_out = flat->marked_to + UTF8_MOST_BYTES > window->offset + window_text(window).size;
        flat->marked_to = 0;
        if (was_fresh || *ran_out)
            return 0;
    }
}

void flat_free(struct flat *flat)
{
    buffer_free(&flat->marks);
    key_table_free(&flat->spellings);
    buffer_free(&flat->gaps);
    buffer_free(&flat->seen_in);
    buffer_free(&flat->name);
}
