#include "formats/files/window.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/binary_file.h"

int window_fill(struct window *window, size_t size, struct error *err)
{
    struct buffer *bytes = &window->bytes;
    size_t at_hand = bytes->size - window->used;
    if (at_hand >= size || window->at_end)
        return 0;
    if (window->used)
        memmove(bytes->data, bytes->data + window->used, at_hand);
    bytes->size = at_hand;
    window->used = 0;
    if (input_append(window->input, bytes, size - at_hand, window->offset + at_hand, err) < 0)
        return error_status(err);
    window->at_end = bytes->size < size;
    if (bytes->size)
        window->last_read = bytes->data[bytes->size - 1];
    return 0;
}

void window_seek(struct window *window, uint64_t offset)
{
    uint64_t first = window->offset - window->used;
    if (offset >= first && offset - first <= window->bytes.size) {
        window->used = offset - first;
    } else {
        window->used = window->bytes.size = 0;
        window->at_end = false;
        window->last_read = 0;
    }
    window->offset = offset;
}

int window_grow(struct window *window, struct error *err)
{
    size_t at_hand = window->bytes.size - window->used;
    return window_fill(window, MAX(4 * KIB, MIN(at_hand * 2, MAX(at_hand, LIMIT_RECORD_BYTES) + 4)),
                       err);
}

int window_begin_text(struct window *window, struct error *err)
{
    if (window_fill(window, 16 * KIB, err) < 0)
        return error_status(err);
    struct text text = window_text(window);
    if (binary_file_refuse(text, err) < 0)
        return error_status(err);
    if (utf8_mark_size(text))
        window_advance(window, 3);
    else if (text.size >= 2 &&
             (!memcmp(text.data, "\xff\xfe", 2) || !memcmp(text.data, "\xfe\xff", 2) ||
              !text.data[0] != !text.data[1]))
        return error_set(err, EINVAL,
                         "the text is not UTF-8; name its encoding, as in read:encoding=utf-16");
    return 0;
}

int window_skip_line(struct window *window, struct error *err)
{
    return window_skip_line_before(window, UINT64_MAX, err);
}

int window_skip_line_before(struct window *window, uint64_t end, struct error *err)
{
    for (bool after_return = false; window->offset < end || after_return;) {
        if (window->used == window->bytes.size && window_fill(window, 4 * KIB, err) < 0)
            return error_status(err);
        struct text text = window_text(window);
        if (!text.size || (after_return && *text.data != '\n'))
            return 0;
        window_advance(window, 1);
        if (*text.data == '\n')
            return 0;
        after_return = *text.data == '\r';
    }
    return 0;
}

void window_free(struct window *window)
{
    buffer_free(&window->bytes);
}
