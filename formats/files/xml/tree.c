#include "formats/files/xml/tree.h"

#include "engine/values/nested.h"
#include "formats/files/xml/name.h"

/* Links are places among the nodes; 0, the record's own, means none. */
struct node {
    uint32_t name;
    uint32_t first_child, next_sibling, next_of_name;
    uint32_t begin, end;
    bool is_attribute, is_nil, is_repeat;
};

struct name_use {
    uint32_t latest; /* while linking: the last child that has the name */
    uint32_t slot;
    bool is_column;
};

static struct node *node_at(const struct tree *tree, uint32_t place)
{
    return BUFFER_ITEMS(&tree->nodes, struct node) + place;
}

static struct name_use *use_of(const struct tree *tree, const struct node *node)
{
    return BUFFER_ITEMS(&tree->uses, struct name_use) + node->name;
}

void tree_begin(struct tree *tree)
{
    tree->nodes.size = tree->content.size = tree->attributes.size = 0;
    tree->depth = 0;
    tree->failed |= !buffer_reserve(&tree->content, 1) || !buffer_reserve(&tree->attributes, 1);
}

uint32_t tree_name(struct tree *tree, struct text spelled)
{
    uint32_t id = KEY_ABSENT, count = tree->names.count;
    tree->scratch.size = 0;
    if (buffer_reserve(&tree->scratch, spelled.size) &&
        buffer_reserve(&tree->uses, sizeof(struct name_use))) {
        xml_name_decode(spelled, &tree->scratch);
        id = key_table_add(&tree->names, buffer_text(&tree->scratch));
    }
    if (id == count)
        buffer_fill(&tree->uses, 0, sizeof(struct name_use));
    tree->failed |= id == KEY_ABSENT;
    return id;
}

/* Returns the node's place. */
static uint32_t add_node(struct tree *tree, struct node node)
{
    uint32_t place = (uint32_t)BUFFER_COUNT(&tree->nodes, struct node);
    buffer_append(&tree->nodes, &node, sizeof node);
    tree->failed |= tree->nodes.failed;
    if (tree->depth && !tree->failed) {
        struct open_node *parent = &tree->open[tree->depth - 1];
        *(parent->last_child ? &node_at(tree, parent->last_child)->next_sibling
                             : &node_at(tree, parent->node)->first_child) = place;
        parent->last_child = place;
    }
    return place;
}

void tree_open(struct tree *tree, uint32_t name)
{
    uint32_t node =
        add_node(tree, (struct node){.name = name, .begin = (uint32_t)tree->content.size});
    tree->open[tree->depth++] = (struct open_node){.node = node};
}

void tree_add_attribute(struct tree *tree, uint32_t name, struct text value)
{
    uint32_t begin = (uint32_t)tree->attributes.size;
    buffer_append_text(&tree->attributes, value);
    add_node(tree, (struct node){.name = name,
                                 .begin = begin,
                                 .end = (uint32_t)tree->attributes.size,
                                 .is_attribute = true});
}

void tree_mark_nil(struct tree *tree)
{
    if (!tree->failed)
        node_at(tree, tree->open[tree->depth - 1].node)->is_nil = true;
}

void tree_add_text(struct tree *tree, struct text text)
{
    const char *end = text.data + text.size;
    tree->open[tree->depth - 1].has_own_text |= skip_xml_space(text.data, end) < end;
    buffer_append_text(&tree->content, text);
}

void tree_close(struct tree *tree)
{
    const struct open_node *open = &tree->open[tree->depth - 1];
    if (!tree->failed) {
        struct node *node = node_at(tree, open->node);
        node->end = (uint32_t)tree->content.size;
        node->is_nil &= !open->has_own_text;
        /* It takes in the text of the children, or mixed content would lose words from its midst.
         */
        if (open->has_own_text && (node->first_child || !open->node))
            add_node(tree, (struct node){.name = tree_name(tree, text_of(ELEMENT_TEXT)),
                                         .begin = node->begin,
                                         .end = node->end});
    }
    tree->depth--;
}

static void link_repeats(struct tree *tree, const struct node *parent)
{
    for (uint32_t at = parent->first_child; at; at = node_at(tree, at)->next_sibling)
        use_of(tree, node_at(tree, at))->latest = 0;
    for (uint32_t at = parent->first_child; at; at = node_at(tree, at)->next_sibling) {
        struct name_use *use = use_of(tree, node_at(tree, at));
        node_at(tree, at)->is_repeat = use->latest;
        if (use->latest)
            node_at(tree, use->latest)->next_of_name = at;
        use->latest = at;
    }
}

static struct text node_text(const struct tree *tree, const struct node *node)
{
    const char *bytes = node->is_attribute ? tree->attributes.data : tree->content.data;
    return text_between(bytes + node->begin, bytes + node->end);
}

int tree_check(const struct tree *tree, struct error *err)
{
    return tree->failed || tree->content.failed || tree->attributes.failed ? error_no_memory(err)
                                                                           : 0;
}

static const struct node *named_node(const struct tree *tree, uint32_t node)
{
    return node_at(tree, node == TREE_ROOT ? 0 : node);
}

bool tree_is(const struct tree *tree, uint32_t node, const char *name)
{
    return xml_name_matches(key_table_key(&tree->names, named_node(tree, node)->name), name);
}

static uint32_t find_from(const struct tree *tree, uint32_t at, const char *name, bool is_attribute)
{
    while (at && (node_at(tree, at)->is_attribute != is_attribute || !tree_is(tree, at, name)))
        at = node_at(tree, at)->next_sibling;
    return at;
}

uint32_t tree_child(const struct tree *tree, uint32_t node, const char *name)
{
    return node ? find_from(tree, named_node(tree, node)->first_child, name, false) : 0;
}

uint32_t tree_next(const struct tree *tree, uint32_t node, const char *name)
{
    return find_from(tree, node_at(tree, node)->next_sibling, name, false);
}

struct text tree_text(const struct tree *tree, uint32_t node)
{
    return node ? node_text(tree, named_node(tree, node)) : (struct text){NO_TEXT, 0};
}

struct text tree_attribute(const struct tree *tree, uint32_t node, const char *name)
{
    return tree_text(tree,
                     node ? find_from(tree, named_node(tree, node)->first_child, name, true) : 0);
}

/* The write functions append JSON to the scratch, and return NULL or the limit that it passes. */
static const char *write_namesakes(struct tree *tree, const struct node *first, int depth);

static const char *write_node(struct tree *tree, const struct node *node, int depth)
{
    struct buffer *out = &tree->scratch;
    if (!node->first_child) {
        if (node->is_nil)
            buffer_append_text(out, text_of("null"));
        else
            nested_append_string(out, node_text(tree, node));
        return out->size > 4 * (size_t)LIMIT_RECORD_BYTES ? TOO_LONG_RECORD : NULL;
    }
    if (depth >= LIMIT_NESTING)
        return TOO_DEEP;
    link_repeats(tree, node);
    const char *fault = NULL;
    for (uint32_t at = node->first_child; at && !fault; at = node_at(tree, at)->next_sibling) {
        if (node_at(tree, at)->is_repeat)
            continue;
        buffer_append_byte(out, at == node->first_child ? '{' : ',');
        nested_append_string(out, key_table_key(&tree->names, node_at(tree, at)->name));
        buffer_append_byte(out, ':');
        fault = write_namesakes(tree, node_at(tree, at), depth + 1);
    }
    buffer_append_byte(out, '}');
    return fault;
}

static const char *write_namesakes(struct tree *tree, const struct node *first, int depth)
{
    if (!first->next_of_name)
        return write_node(tree, first, depth);
    if (depth >= LIMIT_NESTING)
        return TOO_DEEP;
    buffer_append_byte(&tree->scratch, '[');
    const char *fault = write_node(tree, first, depth + 1);
    for (uint32_t at = first->next_of_name; at && !fault; at = node_at(tree, at)->next_of_name) {
        buffer_append_byte(&tree->scratch, ',');
        fault = write_node(tree, node_at(tree, at), depth + 1);
    }
    buffer_append_byte(&tree->scratch, ']');
    return fault;
}

static struct value value_of(struct tree *tree, const struct node *first, struct arena *arena)
{
    if (!first->first_child && !first->next_of_name)
        return first->is_nil ? value_missing()
                             : value_copy(value_of_bytes(VALUE_TEXT, node_text(tree, first),
                                                         first->is_attribute ? 0 : DIALECT_ELEMENT),
                                          arena);
    tree->scratch.size = 0;
    const char *fault = write_namesakes(tree, first, 0);
    struct text text = fault ? text_of(fault) : buffer_text(&tree->scratch);
    const char *copy = arena_copy(arena, text);
    return value_of_bytes(fault ? VALUE_FAILED : VALUE_NESTED, (struct text){copy, text.size},
                          DIALECT_ELEMENT);
}

int tree_fill_row(struct tree *tree, struct rows *rows)
{
    if (tree_check(tree, rows->scan->err) < 0)
        return -ENOMEM;
    link_repeats(tree, node_at(tree, 0));
    for (uint32_t at = node_at(tree, 0)->first_child; at; at = node_at(tree, at)->next_sibling) {
        const struct node *node = node_at(tree, at);
        struct name_use *use = use_of(tree, node);
        if (!use->is_column) {
            uint32_t id;
            int status = rows_meet_column(rows, key_table_key(&tree->names, node->name), &id);
            if (status)
                return status;
            use->slot = rows_slot(rows, id);
            use->is_column = true;
        }
        if (use->slot != SLOT_UNWANTED && !node->is_repeat)
            rows_next(rows)[use->slot] = value_of(tree, node, &rows->arena);
    }
    return tree->scratch.failed || rows->arena.failed ? error_no_memory(rows->scan->err) : 0;
}

void tree_free(struct tree *tree)
{
    buffer_free(&tree->nodes);
    buffer_free(&tree->content);
    buffer_free(&tree->attributes);
    key_table_free(&tree->names);
    buffer_free(&tree->uses);
    buffer_free(&tree->scratch);
}
