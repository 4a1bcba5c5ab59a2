/* Column names as XML names. What a name cannot hold is spelled _x0020_, as in SQL/XML and .NET. */
#pragma once

#include "engine/base/buffer.h"

/* The processing instruction that lists a file's columns, which keeps their order. */
#define COLUMNS_INSTRUCTION "<?siftfs-columns"

static inline bool is_xml_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline const char *skip_xml_space(const char *at, const char *end)
{
    while (at < end && is_xml_space(*at))
        at++;
    return at;
}

/* The longest start of the text that is a name with no colon, in every edition of XML. */
struct text xml_name_prefix(struct text text);
void xml_name_encode(struct text column, struct buffer *out);
void xml_name_decode(struct text name, struct buffer *out);
/* Whether read:record= means this element: with its prefix, or without. */
bool xml_name_matches(struct text name, const char *wanted);
/* Whether an attribute is about the markup, and so is no data. */
bool xml_name_is_markup(struct text prefix, struct text local);
