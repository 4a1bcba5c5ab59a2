#include "formats/files/svg/ink.h"

#include "engine/vectors/summary.h"

#include <unistr.h>
#include <uniwidth.h>

/* No more than this of either end of a text can show. */
enum { END_BYTES = 200, ELLIPSIS_WIDTH = 12 };

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static double character_width(const char *at, const char *end)
{
    ucs4_t character;
    u8_mbtouc(&character, (const uint8_t *)at, (size_t)(end - at));
    if (character >= 0x80)
        return uc_width(character, "UTF-8") > 1 ? 14 : 8.5;
    return strchr("ijlI.,:;|!' ", *at) ? 4
           : strchr("mwMW@%#", *at)    ? 12
           : *at >= 'A' && *at <= 'Z'  ? 9
                                       : 7.6;
}

double ink_width(struct text text)
{
    double width = 0;
    for (const char *at = text.data, *end = at + text.size; at < end; at++)
        width += is_continuation(*at) ? 0 : character_width(at, end);
    return width;
}

static void show_ends(struct text text, struct buffer *out)
{
    const char *end = text.data + text.size;
    if (text.size > 2 * END_BYTES) {
        const char *head_end = text.data + END_BYTES, *tail = end - END_BYTES;
        while (is_continuation(*head_end))
            head_end--;
        while (is_continuation(*tail))
            tail--;
        text_show(text_between(text.data, head_end), out);
        buffer_append_text(out, text_of("…"));
        text = text_between(tail, end);
    }
    text_show(text, out);
}

void ink_fit(struct text text, double width, struct buffer *out)
{
    SCOPED_BUFFER shown = {0};
    show_ends(text, &shown);
    out->failed |= shown.failed;
    if (!shown.size || ink_width(buffer_text(&shown)) <= width) {
        buffer_append_text(out, buffer_text(&shown));
        return;
    }
    /* Paths and addresses often differ only at their end, so both ends stay. */
    const char *end = shown.data + shown.size, *head_end = shown.data, *tail = end;
    double left = width - ELLIPSIS_WIDTH;
    for (; is_continuation(*head_end) || left > width * 0.4; head_end++)
        left -= is_continuation(*head_end) ? 0 : character_width(head_end, end);
    for (const char *at = end - 1; at > head_end; at--) {
        if (is_continuation(*at))
            continue;
        if ((left -= character_width(at, end)) < 0)
            break;
        tail = at;
    }
    buffer_append_text(out, text_between(shown.data, head_end));
    buffer_append_text(out, text_of("…"));
    buffer_append_text(out, text_between(tail, end));
}

/* XML cannot hold U+FFFE or U+FFFF, and a change of direction would disguise the text. */
static bool is_unsafe(ucs4_t character)
{
    return character == 0xfffe || character == 0xffff ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void ink_text(struct buffer *out, double x, double y, const char *anchor, const char *color,
              struct text text)
{
    buffer_printf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">", x, y, anchor,
                  color);
    for (size_t at = 0, size; at < text.size; at += size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)text.data + at, text.size - at);
        if (character == '<' || character == '>' || character == '&' || character == 0xfffd ||
            is_unsafe(character))
            buffer_printf(out, "&#%u;", is_unsafe(character) ? 0xfffd : character);
        else
            buffer_append(out, text.data + at, size);
    }
    buffer_printf(out, "</text>\n");
}

void ink_line(struct buffer *out, double x1, double y1, double x2, double y2, const char *color)
{
    buffer_printf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" stroke=\"%s\"/>\n",
                  x1, y1, x2, y2, color);
}
