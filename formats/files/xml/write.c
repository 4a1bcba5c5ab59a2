/* One empty element a row, with an attribute for each value that is not missing. */
#include "engine/base/lane.h"
#include "formats/files/gaps.h"
#include "formats/files/pieces.h"
#include "formats/files/xml/name.h"
#include "formats/files/xml/xml.h"

#include <stdlib.h>

#define ROW_START "  <row"

enum { LONGEST_ESCAPE = 6, STEP_BYTES = sizeof(short_lane) };

/* Line ends and tabs are escaped because a parser would turn them into spaces. */
static const struct {
    char spelling[7];
    uint8_t size;
} ESCAPES[64] = {
    ['&'] = {"&amp;", 5},  ['<'] = {"&lt;", 4},   ['>'] = {"&gt;", 4},  ['"'] = {"&quot;", 6},
    ['\n'] = {"&#xA;", 5}, ['\r'] = {"&#xD;", 5}, ['\t'] = {"&#x9;", 5}};

/* How many of the next STEP_BYTES bytes need no closer look. */
ALWAYS_INLINE size_t count_plain(const char *at)
{
    short_lane next = short_lane_load(at);
    short_lane special = ((next & (signed char)0xe0) == 0) | (next == '&') | (next == '"') |
                         (next == '<') | (next == '>') | (next == (signed char)0xef);
    return (size_t)__builtin_ctzll(short_lane_bits(special) | 1 << STEP_BYTES);
}

/* Returns NULL, with `forbidden` set, for a character that XML has no way to spell. */
static char *put_escaped(char *to, struct text text, unsigned *forbidden)
{
    for (const char *from = text.data, *end = from + text.size;;) {
        size_t plain = count_plain(from);
        memcpy(to, from, STEP_BYTES);
        if (plain >= (size_t)(end - from))
            return to + (end - from);
        from += plain;
        to += plain;
        if (plain == STEP_BYTES)
            continue;
        uint8_t byte = (uint8_t)*from++;
        if (byte == 0xef && (from[0] != '\xbf' || (from[1] | 1) != '\xbf')) {
            *to++ = (char)byte;
        } else if (byte != 0xef && ESCAPES[byte].size) {
            memcpy(to, &ESCAPES[byte], sizeof ESCAPES[byte]);
            to += ESCAPES[byte].size;
        } else {
            *forbidden = byte == 0xef ? 0xfffe + (from[1] & 1U) : byte;
            return NULL;
        }
    }
}

static int escape(struct piece *texts, uint32_t rows, const char *name, struct arena *arena,
                  struct error *err)
{
    static const struct special_bytes special = {{'&', '"', '<', '>', 0xef}};
    if (!piece_has_special(*texts, 0, rows, &special))
        return 0;
    *texts = piece_copy(*texts, rows, arena);
    for (uint32_t row = 0; texts->texts && row < rows; row++) {
        if (!piece_has_special(*texts, row, 1, &special))
            continue;
        struct text text = {texts->texts[row], texts->sizes[row]};
        char *begin = arena_alloc(arena, text.size * LONGEST_ESCAPE);
        if (!begin)
            return error_no_memory(err);
        unsigned forbidden = 0;
        const char *end = put_escaped(begin, text, &forbidden);
        if (!end)
            return error_set(
                err, EINVAL,
                "column \"%s\" holds \"%s\", and XML cannot hold its character U+%04X; "
                "out.json and out.csv can",
                excerpt_of(text_of(name)).text, excerpt_of(text).text, forbidden);
        piece_set(*texts, row, text_between(begin, end));
    }
    return 0;
}

static const uint8_t *find_missing(const struct vector *vector, uint32_t rows, struct arena *arena)
{
    if (!vector->cells)
        return vector->flags;
    uint8_t *missing = arena_alloc(arena, rows);
    for (uint32_t row = 0; missing && row < rows; row++)
        missing[row] = vector->flags[row] & ROW_MISSING;
    return missing;
}

static int encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                  struct error *err)
{
    SCOPED_ARENA arena = {0};
    size_t width = columns->count;
    uint32_t rows = columns->rows;
    struct piece *pieces = ARENA_NEW(&arena, struct piece, 2 * width + 1);
    if (!pieces)
        return error_no_memory(err);
    const uint8_t *was_missing = NULL;
    for (size_t column = 0; column < width; column++) {
        const struct vector *vector = columns->items[column];
        const uint8_t *missing = find_missing(vector, rows, &arena);
        struct text gap = gap_before(sink->state, column);
        size_t opener = gap.size - strlen(column ? "\"" : ROW_START);
        pieces[2 * column] =
            piece_between(gap, was_missing, missing, (uint32_t)opener, rows, &arena);
        pieces[2 * column + 1] = piece_printed(vector, rows, &arena);
        if ((vector_has_bytes(vector) || vector->cells) &&
            escape(&pieces[2 * column + 1], rows, sink->names[column], &arena, err) < 0)
            return error_status(err);
        was_missing = missing;
    }
    pieces[2 * width] =
        piece_between(gap_before(sink->state, width), was_missing, NULL, 0, rows, &arena);
    return pieces_join(pieces, 2 * width + 1, rows, &arena, part, err);
}

static int begin(struct sink *sink, struct error *err)
{
    struct gaps *gaps = calloc(1, sizeof *gaps);
    if (!(sink->state = gaps))
        return error_no_memory(err);
    SCOPED_BUFFER head = {0};
    buffer_printf(&head, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" COLUMNS_INSTRUCTION);
    buffer_append_text(&gaps->bytes, text_of(ROW_START));
    for (uint32_t column = 0; column < sink->width; column++) {
        size_t start = head.size;
        buffer_append_byte(&head, ' ');
        xml_name_encode(text_of(sink->names[column]), &head);
        buffer_append(&gaps->bytes, head.data + start, head.size - start);
        buffer_append_text(&gaps->bytes, text_of("=\""));
        gaps_end(gaps);
        buffer_append_byte(&gaps->bytes, '"');
    }
    buffer_append_text(&gaps->bytes, text_of("/>\n"));
    gaps_end(gaps);
    buffer_printf(&head, "?>\n<rows>\n");
    head.failed |= gaps->bytes.failed;
    return output_write_buffer(sink->output, &head, err);
}

static int commit(struct sink *sink, struct error *err)
{
    return sink->output->write(sink->output, text_of("</rows>\n"), err);
}

const struct sink_type xml_sink = {.extension = "xml",
                                   .is_text = true,
                                   .begin = begin,
                                   .encode_columns = encode,
                                   .commit = commit,
                                   .release = gaps_release};
