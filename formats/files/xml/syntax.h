/* What the start of a file shows, which a task that begins in its midst cannot see. */
#pragma once

#include "engine/io/format.h"

struct xml_dialect {
    struct text doctype;
    struct text path;   /* the elements open at the first record, as "<a><b>" */
    struct text record; /* the first record's name */
    struct text quote;  /* the one around its attributes */
};

static inline void xml_dialect_encode(const struct xml_dialect *dialect, struct buffer *out)
{
    const struct text parts[] = {dialect->doctype, dialect->path, dialect->record, dialect->quote};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_varint(out, parts[i].size);
        buffer_append_text(out, parts[i]);
    }
}

static inline struct xml_dialect xml_dialect_of(const struct shape *shape)
{
    struct text parts[4];
    const char *from = shape->dialect.data;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i].size = varint_take(&from);
        parts[i].data = from;
        from += parts[i].size;
    }
    return (struct xml_dialect){parts[0], parts[1], parts[2], parts[3]};
}

/* The name of the innermost open element. */
static inline struct text xml_path_last(struct text path)
{
    const char *opener = path.size ? memrchr(path.data, '<', path.size) : NULL;
    return opener ? text_between(opener + 1, path.data + path.size - 1) : text_of("");
}
