/* One empty element a row, with an attribute for each value that is not missing. */
#include "formats/files/xml/lane.h"
#include "formats/files/xml/name.h"
#include "formats/files/xml/xml.h"

#include <stdlib.h>

enum { LONGEST_ESCAPE = 6, STEP_BYTES = sizeof(short_lane) };

/* ` name="` for each column, one after another. */
struct openers {
    struct buffer bytes;
    uint32_t starts[];
};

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

static int put_attribute(const struct sink *sink, uint32_t column, struct value value,
                         struct buffer *part, struct error *err)
{
    const struct openers *openers = sink->state;
    size_t start = openers->starts[column], size = openers->starts[column + 1] - start;
    char *to =
        buffer_reserve(part, size + VALUE_FORMAT_BYTES +
                                 (value_has_bytes(value) ? value.size : 0UL) * LONGEST_ESCAPE);
    if (!to)
        return error_no_memory(err);
    unsigned forbidden = 0;
    to = copy_with_slack(to, openers->bytes.data + start, size);
    to = value_has_bytes(value) ? put_escaped(to, value_bytes(value), &forbidden)
                                : value_format(to, value);
    if (!to)
        return error_set(err, EINVAL,
                         "column \"%s\" holds \"%s\", and XML cannot hold its character U+%04X; "
                         "out.json and out.csv can",
                         excerpt_of(text_of(sink->names[column])).text,
                         excerpt_of(value_bytes(value)).text, forbidden);
    *to++ = '"';
    buffer_commit(part, to);
    return 0;
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    for (uint32_t row = 0; row < cells->rows; row++) {
        buffer_append_text(part, text_of("  <row"));
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            if (value.type != VALUE_MISSING && put_attribute(sink, column, value, part, err) < 0)
                return error_status(err);
        }
        buffer_append_text(part, text_of("/>\n"));
    }
    return buffer_check(part, err);
}

static int begin(struct sink *sink, struct error *err)
{
    struct openers *openers = calloc(1, sizeof *openers + (sink->width + 1) * sizeof(uint32_t));
    if (!(sink->state = openers))
        return error_no_memory(err);
    SCOPED_BUFFER head = {0};
    buffer_printf(&head, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" COLUMNS_INSTRUCTION);
    for (uint32_t column = 0; column < sink->width; column++) {
        size_t start = head.size;
        buffer_append_byte(&head, ' ');
        xml_name_encode(text_of(sink->names[column]), &head);
        buffer_append(&openers->bytes, head.data + start, head.size - start);
        buffer_append_text(&openers->bytes, text_of("=\""));
        openers->starts[column + 1] = (uint32_t)openers->bytes.size;
    }
    buffer_printf(&head, "?>\n<rows>\n");
    head.failed |= openers->bytes.failed;
    return output_write_buffer(sink->output, &head, err);
}

static int commit(struct sink *sink, struct error *err)
{
    return sink->output->write(sink->output, text_of("</rows>\n"), err);
}

static void release(struct sink *sink)
{
    struct openers *openers = sink->state;
    if (openers)
        buffer_free(&openers->bytes);
    free(openers);
}

const struct sink_type xml_sink = {.extension = "xml",
                                   .is_text = true,
                                   .begin = begin,
                                   .encode = encode,
                                   .commit = commit,
                                   .release = release};
