#include "engine/base/percent.h"

#include "engine/base/utf8.h"

void percent_append_byte(struct buffer *out, char byte)
{
    buffer_printf(out, "%%%02X", (uint8_t)byte);
}

static bool is_outside_url(char byte, const char *kept)
{
    return !is_letter(byte) && !is_digit(byte) && !is_one_of(byte, "-._~") &&
           !is_one_of(byte, kept);
}

static void encode(struct buffer *out, struct text text, bool is_escaped(char, const char *),
                   const char *bytes)
{
    for (size_t at = 0; at < text.size; at++) {
        if (is_escaped(text.data[at], bytes))
            percent_append_byte(out, text.data[at]);
        else
            buffer_append_byte(out, text.data[at]);
    }
    buffer_printf(out, "%s", "");
}

void percent_encode(struct buffer *out, struct text text, const char *escaped)
{
    encode(out, text, is_one_of, escaped);
}

void percent_encode_url(struct buffer *out, struct text text, const char *kept)
{
    encode(out, text, is_outside_url, kept);
}

static int hex_digit(char c)
{
    return is_digit(c) ? c - '0' : is_letter(c) && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

int percent_decode_byte(struct text text)
{
    if (text.size < 3 || *text.data != '%')
        return -1;
    int high = hex_digit(text.data[1]), low = hex_digit(text.data[2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

void percent_encode_file_name(struct buffer *out, struct text text, bool is_start,
                              const char *escaped)
{
    bool is_utf8 = utf8_valid_prefix(text) == text.size;
    if (!text.size && is_start)
        buffer_append_text(out, text_of("(empty)"));
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        /* A name that starts with . or _ would be passed over when its folder is queried. */
        if (byte < ' ' || strchr("/\\%\x7f", byte) || strchr(escaped, byte) ||
            (byte > 0x7f && !is_utf8) || (is_start && !at && strchr("._(", byte)))
            percent_append_byte(out, (char)byte);
        else
            buffer_append_byte(out, (char)byte);
    }
}
