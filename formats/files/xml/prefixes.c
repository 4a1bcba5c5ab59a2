#include "formats/files/xml/prefixes.h"

/* Lists are searched from end to end. Namespaces past this keep their own prefixes. */
enum { MOST_BYTES = 16 << 10 };

struct binding {
    struct text uri, prefix;
};

static bool take_binding(struct text *list, struct binding *out)
{
    const char *from = list->data;
    if (!list->size)
        return false;
    out->uri = text_take_sized(&from);
    out->prefix = text_take_sized(&from);
    text_take(list, (size_t)(from - list->data));
    return true;
}

struct text bindings_find_prefix(struct text bindings, struct text uri)
{
    struct text found = {0};
    for (struct binding each; take_binding(&bindings, &each);)
        if (text_equal(each.uri, uri) && (!found.data || !each.prefix.size))
            found = each.prefix;
    return found;
}

struct text bindings_find_uri(struct text bindings, struct text prefix)
{
    struct text found = {0};
    for (struct binding each; take_binding(&bindings, &each);)
        if (text_equal(each.prefix, prefix))
            found = each.uri;
    return found;
}

void bindings_add(struct buffer *bindings, struct text uri, struct text prefix)
{
    if (bindings->size + uri.size + prefix.size > MOST_BYTES)
        return;
    buffer_append_sized(bindings, uri);
    buffer_append_sized(bindings, prefix);
    bindings->size *= !bindings->failed;
}

void bindings_unite(struct buffer *into, struct text more)
{
    for (struct binding each; take_binding(&more, &each);) {
        struct text known = bindings_find_prefix(buffer_text(into), each.uri);
        if (each.uri.size && (!known.data || (known.size && !each.prefix.size)))
            bindings_add(into, each.uri, each.prefix);
    }
}

bool bindings_agree(struct text own, struct text spellings)
{
    struct binding each;
    for (struct text rest = own; take_binding(&rest, &each);) {
        struct text prefix = bindings_find_prefix(spellings, each.uri);
        if (prefix.data && !text_equal(prefix, bindings_find_prefix(own, each.uri)))
            return false;
    }
    return true;
}

bool bindings_are_spelled(struct text own, struct text spellings)
{
    for (struct binding each; take_binding(&own, &each);)
        if (each.uri.size && !text_equal(bindings_find_prefix(spellings, each.uri), each.prefix))
            return false;
    return true;
}
