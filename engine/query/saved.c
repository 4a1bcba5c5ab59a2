#include "engine/query/saved.h"

#include "engine/base/utf8.h"

static bool find_loaded(const struct query_tree *tree, const char *path, struct text *out)
{
    for (const char *from = tree->saved.data; from && from < tree->saved.data + tree->saved.size;) {
        struct text own = text_take_sized(&from);
        *out = text_take_sized(&from);
        if (text_is(own, path))
            return true;
    }
    return false;
}

static int read_file(struct store *store, const char *path, struct buffer *out, struct error *err)
{
    SCOPED_STREAM *stream = NULL;
    if (!buffer_reserve(out, LIMIT_SAVED_BYTES + 1))
        return error_no_memory(err);
    if (store->open(store, path, &stream, err) < 0)
        return error_status(err);
    ssize_t size = stream->read_at(stream, out->data, LIMIT_SAVED_BYTES + 1, 0, err);
    if (size < 0)
        return error_status(err);
    out->size = (size_t)size;
    if (size > LIMIT_SAVED_BYTES)
        return error_set(err, EINVAL, "%s passes the limit of 64 KiB for a saved query", path);
    if (utf8_valid_prefix(buffer_text(out)) < out->size || memchr(out->data, '\0', out->size))
        return error_set(err, EINVAL, "%s is not UTF-8 text; save the file as UTF-8", path);
    return 0;
}

int saved_load(const struct catalog *catalog, struct query_tree *tree, const char *path,
               struct text *out, struct error *err)
{
    struct store_entry entry;
    SCOPED_BUFFER text = {0};
    if (!find_loaded(tree, path, out)) {
        if (catalog->store->stat(catalog->store, path, &entry, &(struct error){0}) < 0 ||
            entry.kind != ENTRY_FILE)
            return 0;
        if (read_file(catalog->store, path, &text, err) < 0)
            return error_status(err);
        *out = buffer_text(&text);
        buffer_append_sized(&tree->saved, text_of(path));
        buffer_append_sized(&tree->saved, *out);
    }
    if (!(out->data = arena_copy(&tree->arena, *out)) || tree->saved.failed)
        return error_no_memory(err);
    text_take(out, utf8_mark_size(*out));
    return 1;
}

struct text saved_take_line(struct text *rest, unsigned *number)
{
    while (rest->size) {
        struct text line = utf8_trim(text_take_line(rest));
        ++*number;
        if (line.size && *line.data != '#')
            return line;
    }
    return *rest;
}
