#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistr.h>

void error_record(struct error *err, int code, const char *format, ...)
{
    if (err->code)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
}

void error_record_errno(struct error *err, const char *action, const char *path)
{
    int code = errno;
    char reason[128];
    error_record(err, code, "could not %s %s: %s", action, path,
                 strerror_r(code, reason, sizeof reason));
}

void error_prefix(struct error *err, const char *format, ...)
{
    char place[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(place, sizeof place, format, args);
    va_end(args);
    size_t size = strlen(place);
    memmove(err->message + size, err->message, sizeof err->message - size - 1);
    memcpy(err->message, place, size);
    err->message[sizeof err->message - 1] = '\0';
}

struct excerpt excerpt_of(struct text text)
{
    struct excerpt out;
    size_t used = 0, at = 0;
    while (at < text.size && used < sizeof out.text - 8) {
        ucs4_t character;
        int size = u8_mbtoucr(&character, (const uint8_t *)text.data + at, text.size - at);
        if (size < 0 || character < ' ' || character == 0x7f) {
            used += (size_t)snprintf(out.text + used, 5, "\\x%02x", (uint8_t)text.data[at++]);
        } else {
            memcpy(out.text + used, text.data + at, (size_t)size);
            used += (size_t)size;
            at += (size_t)size;
        }
    }
    snprintf(out.text + used, 4, "%s", at < text.size ? "..." : "");
    return out;
}
