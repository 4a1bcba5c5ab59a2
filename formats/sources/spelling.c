#include "formats/sources/spelling.h"

#include "engine/values/number.h"
#include "engine/values/timestamp.h"

static bool are_opposed(unsigned own, unsigned other, unsigned setting)
{
    return own & setting && other & setting && (own ^ other) & setting;
}

static bool changes_time(struct value text, unsigned dialect)
{
    struct value meant, read;
    return time_read(value_bytes(text), text.dialect, &meant) == READ_OK &&
           (time_read(value_bytes(text), dialect, &read) != READ_OK ||
            read.seconds != meant.seconds);
}

static bool depends_on_mark(struct text text, unsigned own)
{
    SCOPED_ARENA arena = {0};
    struct value number;
    return (memchr(text.data, '.', text.size) || memchr(text.data, ',', text.size)) &&
           number_read(text, own, &arena, &number) == READ_OK;
}

const char *spelling_clash(struct value value, unsigned dialect)
{
    bool is_text = value_is_text(value);
    unsigned own = is_text ? value.dialect : value_is_number(value) ? DIALECT_POINT : 0;
    struct value_room room;
    if (!(dialect & DIALECT_MEASURES) || own & DIALECT_WORDS)
        return NULL;
    if (are_opposed(own, dialect, DIALECT_ORDER) && changes_time(value, dialect))
        return "day and month in the other order; set: the column to its date() or time()";
    if (!are_opposed(own, dialect, DIALECT_MARK) || !depends_on_mark(value_text(value, &room), own))
        return NULL;
    return dialect & DIALECT_POINT ? "decimal points; set: the column to its num()"
                                   : "decimal commas; write to another file, or say mode = replace";
}
