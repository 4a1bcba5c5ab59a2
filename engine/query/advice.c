#include "engine/query/advice.h"

/* A shell that looks for a name must not wait for a long listing. */
enum { MOST_NEIGHBOURS = 2000 };

const char *advice_on_words(const char *text)
{
    static const struct {
        const char *words, *advice;
    } known[] = {
        {" is not null ", "write !missing(x) for a value that is there"},
        {" is null ", "write missing(x) for a value that is not there"},
        {" like ", "write contains(x,\"text\"), or x~\"regular expression\""},
        {" between ", "write x>=low && x<=high"},
        {" in (", "write in(x,a,b)"},
        {" desc ", "write sort:-x for descending order"},
        {" group by ", "write by:KEY"},
        {" order by ", "write sort:KEY"},
        {" limit ", "write head:N"},
    };
    SCOPED_BUFFER spaced = {0};
    buffer_printf(&spaced, " %s ", text);
    for (size_t i = 0; !spaced.failed && i < COUNT_OF(known); i++)
        if (strcasestr(spaced.data, known[i].words))
            return known[i].advice;
    return NULL;
}

const char *advice_on_function(const char *name)
{
    static const char *const known[][2] = {
        {"lag", "; write prev(x)"},
        {"lead", "; write next(x)"},
        {"row_number", "; write row()"},
        {"date_trunc", "; write trunc(x,unit)"},
        {"strftime", "; write format_time(x,format)"},
        {"log", "; write ln(x) or log10(x)"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcasecmp(name, known[i][0]))
            return known[i][1];
    return "";
}

static int add_name(void *names, const char *name, const struct store_entry *entry)
{
    if (*name != '.' && names_find_exact(names, text_of(name)) < 0)
        names_add(names, text_of(name), &(struct error){0});
    return names_count(names) >= MOST_NEIGHBOURS;
}

static void add_leaves(const struct catalog *catalog, struct names *names)
{
    for (const char *const *leaf = LEAF_NAMES + LEAF_COUNT; *leaf; leaf++)
        add_name(names, *leaf, NULL);
    for (const struct sink_type *const *sink = catalog->sinks; *sink; sink++)
        add_name(names, arena_printf(&names->arena, "out.%s", (*sink)->extension) ?: ".", NULL);
    add_name(names, "follow.csv", NULL);
    add_name(names, "follow.jsonl", NULL);
}

/* Of "sales", that is "sales.csv". */
static const char *find_likely(const struct names *names, struct text name)
{
    for (uint32_t place = 0; place < names_count(names); place++) {
        const char *own = names_at(names, place);
        if (!strncasecmp(own, name.data, name.size) && (own[name.size] == '.' || !own[name.size]) &&
            !text_is(name, own))
            return own;
    }
    return names_suggest(names, name);
}

int refuse_unknown_name(const struct catalog *catalog, const struct query *query, bool follows_step,
                        struct text name, struct error *err)
{
    SCOPED_NAMES names = {0};
    struct excerpt shown = excerpt_of(name);
    const char *words = advice_on_words(shown.text);
    add_leaves(catalog, &names);
    if (!follows_step && !words && catalog->store->list)
        catalog->store->list(catalog->store, query->source, add_name, &names, &(struct error){0});
    const char *likely = words ? NULL : find_likely(&names, name);
    bool may_be_operand = follows_step || !memchr(name.data, '.', name.size);
    return error_set(err, ENOENT, "no input or step \"%s\" in q/%s%s%s%s", shown.text,
                     query->source,
                     likely                    ? "; did you mean \""
                     : words || may_be_operand ? "; "
                                               : "",
                     likely           ? excerpt_of(text_of(likely)).text
                     : words          ? words
                     : may_be_operand ? "a / ends a step, so write div to divide, and %2F in text"
                                      : "",
                     likely ? "\"?" : "");
}
