#include "formats/databases/postgres/literals.h"

#include "engine/base/utf8.h"

#include <strings.h>

struct literal {
    const char *at, *end;
    char *room; /* for one item without its quotes */
};

/* It is empty if memory runs out, which the arena shows. */
static struct literal literal_of(struct value value, struct arena *arena)
{
    struct text text = value_has_bytes(value) ? value_bytes(value) : text_of("");
    char *room = arena_alloc(arena, text.size + 1);
    return (struct literal){text.data, text.data + (room ? text.size : 0), room};
}

static bool skip_past(struct literal *literal, const char *set)
{
    while (literal->at < literal->end)
        if (is_one_of(*literal->at++, set))
            return true;
    return false;
}

/* Takes what comes before the first of `stops` outside quotes, and that stop. */
static struct text take_item(struct literal *literal, const char *stops)
{
    char *to = literal->room;
    for (bool is_quoted = false; literal->at < literal->end;) {
        char c = *literal->at++;
        bool has_next = literal->at < literal->end;
        if (has_next && (c == '\\' || (c == '"' && is_quoted && *literal->at == '"')))
            *to++ = *literal->at++;
        else if (c == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && is_one_of(c, stops))
            break;
        else
            *to++ = c;
    }
    return text_between(literal->room, to);
}

static const char *check_item(const struct sql_column *part, struct text item, struct arena *arena)
{
    const char *problem = part->check && item.size
                              ? part->check(part, value_of_bytes(VALUE_STRING, item, 0), arena)
                              : NULL;
    if (!problem || part->parts)
        return problem;
    return arena_printf(arena, "for its part \"%s\" (%s), %s", excerpt_of(item).text, part->type,
                        problem);
}

const char *postgres_check_array(const struct sql_column *column, struct value value,
                                 struct arena *arena)
{
    struct literal literal = literal_of(value, arena);
    const char *problem = NULL;
    for (skip_past(&literal, "{"); literal.at < literal.end && !problem;) {
        if (is_space(*literal.at) || is_one_of(*literal.at, "{},")) {
            literal.at++;
            continue;
        }
        bool is_quoted = *literal.at == '"';
        struct text item = take_item(&literal, ",}");
        item = is_quoted ? item : utf8_trim(item);
        if (is_quoted || item.size != 4 || strncasecmp(item.data, "null", 4) != 0)
            problem = check_item(column->parts, item, arena);
    }
    return problem;
}

const char *postgres_check_composite(const struct sql_column *column, struct value value,
                                     struct arena *arena)
{
    struct literal literal = literal_of(value, arena);
    const char *problem = NULL;
    skip_past(&literal, "(");
    for (uint32_t field = 0; field < column->part_count && !problem; field++)
        problem = check_item(&column->parts[field], take_item(&literal, ",)"), arena);
    return problem;
}

const char *postgres_check_ranges(const struct sql_column *column, struct value value,
                                  struct arena *arena)
{
    struct literal literal = literal_of(value, arena);
    const char *problem = NULL;
    while (!problem && skip_past(&literal, "[("))
        for (int bound = 0; bound < 2 && !problem; bound++)
            problem = check_item(column->parts, take_item(&literal, ",)]"), arena);
    return problem;
}
