/* What the start of a file shows, which a task that begins in its midst cannot see. */
#pragma once

#include "engine/io/format.h"

struct xml_syntax {
    struct text doctype;
    struct text path;   /* the elements open at the first record, as "<a><b>" */
    struct text record; /* the first record's name */
    struct text quote;  /* the one around its attributes */
    /* Lists of bindings: those of the open elements, and how each namespace is spelled. */
    struct text declared, spellings;
};

static inline void xml_syntax_encode(const struct xml_syntax *syntax, struct buffer *out)
{
    const struct text parts[] = {syntax->doctype, syntax->path,     syntax->record,
                                 syntax->quote,   syntax->declared, syntax->spellings};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_append_sized(out, parts[i]);
}

static inline struct xml_syntax xml_syntax_of(const struct file_schema *file_schema)
{
    struct text parts[6];
    const char *from = file_schema->syntax.data;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = text_take_sized(&from);
    return (struct xml_syntax){parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]};
}

/* The name of the innermost open element. */
static inline struct text xml_path_last(struct text path)
{
    const char *opener = path.size ? memrchr(path.data, '<', path.size) : NULL;
    return opener ? text_between(opener + 1, path.data + path.size - 1) : text_of("");
}
