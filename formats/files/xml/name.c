#include "formats/files/xml/name.h"

#include <ctype.h>
#include <libxml/chvalid.h>
#include <stdlib.h>
#include <unistr.h>

#define EMPTY_NAME "_x0000_"

/* The successors of these functions allow names that expat refuses. Their macros use variables,
 * which would load libxml2 with the program. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static bool is_name_character(ucs4_t c, bool is_first)
{
    return xmlIsBaseChar(c) || xmlIsIdeographic(c) || c == '_' ||
           (!is_first &&
            (xmlIsDigit(c) || c == '.' || c == '-' || xmlIsCombining(c) || xmlIsExtender(c)));
}

static size_t take_character(struct text text, size_t at, ucs4_t *out)
{
    return (size_t)u8_mbtouc(out, (const uint8_t *)text.data + at, text.size - at);
}

struct text xml_name_prefix(struct text text)
{
    size_t at = 0;
    while (at < text.size) {
        ucs4_t character;
        size_t size = take_character(text, at, &character);
        if (!is_name_character(character, at == 0))
            break;
        at += size;
    }
    return (struct text){text.data, at};
}

/* How many hex digits follow "_x" at `at`. */
static size_t escape_digits(struct text text, size_t at)
{
    size_t digits = 0;
    if (text.size - at > 2 && !memcmp(text.data + at, "_x", 2))
        while (at + 2 + digits < text.size && isxdigit((uint8_t)text.data[at + 2 + digits]))
            digits++;
    return digits;
}

void xml_name_encode(struct text column, struct buffer *out)
{
    if (!column.size)
        buffer_append_text(out, text_of(EMPTY_NAME));
    for (size_t at = 0, size; at < column.size; at += size) {
        ucs4_t character;
        size = take_character(column, at, &character);
        if (is_name_character(character, at == 0) && escape_digits(column, at) < 4 &&
            (at || !text_is(column, "xmlns")))
            buffer_append(out, column.data + at, size);
        else
            buffer_printf(out, character > 0xffff ? "_x%08X_" : "_x%04X_", character);
    }
}

void xml_name_decode(struct text name, struct buffer *out)
{
    for (size_t at = text_is(name, EMPTY_NAME) ? name.size : 0; at < name.size;) {
        size_t digits = escape_digits(name, at), closer = at + 2 + digits;
        bool is_escape =
            (digits == 4 || digits == 8) && closer < name.size && name.data[closer] == '_';
        ucs4_t character = is_escape ? (ucs4_t)strtoul(name.data + at + 2, NULL, 16) : 0;
        uint8_t bytes[4];
        int size = character ? u8_uctomb(bytes, character, sizeof bytes) : 0;
        if (size > 0) {
            buffer_append(out, bytes, (size_t)size);
            at = closer + 1;
        } else {
            buffer_append_byte(out, name.data[at++]);
        }
    }
}

bool xml_name_matches(struct text name, const char *wanted)
{
    const char *colon = memchr(name.data, ':', name.size);
    return text_is(name, wanted) ||
           (colon && text_is(text_between(colon + 1, name.data + name.size), wanted));
}

bool xml_name_is_markup(struct text prefix, struct text local)
{
    if (!prefix.size)
        return text_is(local, "xmlns");
    return text_is(prefix, "xmlns") || text_is(local, "nil") ||
           (text_is(prefix, "xml") && text_is(local, "space"));
}
