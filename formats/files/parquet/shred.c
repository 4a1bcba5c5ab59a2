#include "formats/files/parquet/shred.h"

#include "engine/values/nested.h"
#include "formats/files/parquet/plain.h"

/* Where a value lies: the level at which it repeats, and that which its parent has reached. */
struct place {
    uint32_t repetition, definition;
};

static struct entry_buffers *buffers_of(const struct shredder *self, const struct node *leaf)
{
    return BUFFER_ITEMS(&self->leaves, struct entry_buffers) + leaf->first_leaf -
           self->column->first_leaf;
}

static int refuse(struct shredder *self, const struct node *node, struct value value)
{
    struct value_room room;
    bool is_missing = value.type == VALUE_MISSING;
    if (self->arena.failed)
        return error_no_memory(self->err);
    return error_set(
        self->err, EINVAL,
        "column \"%s\" holds %s%s%s, which does not fit the type that the file has for \"%s\"",
        excerpt_of(node_name(self->schema, self->column)).text,
        is_missing ? "a missing value" : "\"", excerpt_of(value_text(value, &room)).text,
        is_missing ? "" : "\"", excerpt_of(node_name(self->schema, node)).text);
}

static void add_levels(struct shredder *self, const struct node *leaf, struct place place)
{
    struct entry_buffers *buffers = buffers_of(self, leaf);
    if (leaf->repetition)
        buffer_append_byte(&buffers->repetitions, (char)place.repetition);
    buffer_append_byte(&buffers->definitions, (char)place.definition);
    self->row_bytes[self->row] += leaf == self->column ? 0 : sizeof(int64_t);
}

static int add_hollow(struct shredder *self, const struct node *node, struct place place)
{
    for (const struct node *below = node; below < node + node->span; below++)
        if (below->kind == NODE_LEAF)
            add_levels(self, below, place);
    return 0;
}

static int add_leaf(struct shredder *self, const struct node *leaf, struct value value,
                    struct place place)
{
    struct buffer *values = &buffers_of(self, leaf)->values;
    size_t before = values->size;
    if (!plain_append(leaf, value, values, &self->arena))
        return refuse(self, leaf, value);
    add_levels(self, leaf, place);
    self->row_bytes[self->row] += leaf->physical == PHYSICAL_BYTES ? values->size - before : 0;
    return 0;
}

static int add_value(struct shredder *self, const struct node *node, struct value value,
                     struct place place);

/* Members mostly come in the order of the fields. */
static int add_fields(struct shredder *self, const struct node *node, struct value whole,
                      struct nested_cursor *cursor, struct place place)
{
    const struct node *end = node + node->span, *field = node + 1;
    struct value *members = ARENA_NEW(&self->arena, struct value, node->span), member;
    for (struct text key; members && nested_next(cursor, &self->arena, &key, &member);) {
        uint32_t tries = 0;
        for (; tries < node->child_count && !text_equal(node_name(self->schema, field), key);
             tries++)
            field = field + field->span < end ? field + field->span : node + 1;
        if (tries == node->child_count || members[field - node].type != VALUE_MISSING)
            return refuse(self, node, whole);
        members[field - node] = member;
    }
    FOR_CHILDREN (child, node)
        if ((members ? add_value(self, child, members[child - node], place)
                     : error_no_memory(self->err)) < 0)
            return error_status(self->err);
    return 0;
}

static int add_items(struct shredder *self, const struct node *node, struct nested_cursor *cursor,
                     struct place place)
{
    const struct node *item = node->kind == NODE_MAP ? node + 1 + node[1].span : node + 1;
    struct place inner = {place.repetition, place.definition + 1};
    struct value member;
    bool has_item = false;
    for (struct text key; nested_next(cursor, &self->arena, &key, &member); has_item = true) {
        if ((node->kind == NODE_MAP &&
             add_value(self, node + 1, value_of_bytes(VALUE_STRING, key, DIALECT_POINT), inner) <
                 0) ||
            add_value(self, item, member, inner) < 0)
            return error_status(self->err);
        inner.repetition = node->repetition;
    }
    return has_item ? 0 : add_hollow(self, node, place);
}

static int add_value(struct shredder *self, const struct node *node, struct value value,
                     struct place place)
{
    struct nested_cursor cursor;
    if (value.type == VALUE_MISSING)
        return node->definition > place.definition ? add_hollow(self, node, place)
                                                   : refuse(self, node, value);
    place.definition = node->definition;
    if (node->kind == NODE_LEAF)
        return add_leaf(self, node, value, place);
    if (!value_has_bytes(value) || nested_open(value, &cursor) != NESTED_VALID ||
        cursor.is_object == (node->kind == NODE_LIST))
        return refuse(self, node, value);
    return node->kind == NODE_STRUCT ? add_fields(self, node, value, &cursor, place)
                                     : add_items(self, node, &cursor, place);
}

KERNEL void define(const uint8_t *restrict flags, size_t count, char *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (char)(flags[i] != ROW_MISSING);
}

/* False if the rows must be added one by one. */
static bool add_all(struct shredder *self, const struct vector *vector, uint32_t rows)
{
    const struct node *leaf = self->column;
    struct entry_buffers *buffers = buffers_of(self, leaf);
    if (leaf->kind != NODE_LEAF || (vector->flags && !leaf->definition) ||
        !plain_append_all(leaf, vector, rows, self->row_bytes, &buffers->values, &self->arena))
        return false;
    buffer_fill(&buffers->definitions, (char)leaf->definition, rows);
    if (vector->flags && !buffers->definitions.failed)
        define(vector->flags, rows, buffers->definitions.data);
    return true;
}

int shred_column(struct shredder *self, const struct node *column, const struct vector *vector,
                 uint32_t rows, struct buffer *out)
{
    size_t needed = column->leaf_count * sizeof(struct entry_buffers);
    buffer_fill(&self->leaves, 0, needed - MIN(needed, self->leaves.size));
    if (buffer_check(&self->leaves, self->err) < 0)
        return error_status(self->err);
    self->column = column;
    for (self->row = add_all(self, vector, rows) ? rows : 0; self->row < rows; self->row++) {
        if (add_value(self, column, vector_cell(vector, self->row), (struct place){0}) < 0)
            return error_status(self->err);
        arena_reset(&self->arena);
    }
    for (uint32_t leaf = 0; leaf < column->leaf_count; leaf++) {
        struct entry_buffers *buffers = buffers_of(self, column) + leaf;
        struct entries entries = entries_of(buffers);
        entries_encode(&entries, out);
        out->failed |= entry_buffers_have_failed(buffers) || self->arena.failed;
        entry_buffers_clear(buffers);
    }
    arena_reset(&self->arena);
    return buffer_check(out, self->err);
}

void shredder_free(struct shredder *self)
{
    for (size_t i = 0; i < BUFFER_COUNT(&self->leaves, struct entry_buffers); i++)
        entry_buffers_free(BUFFER_ITEMS(&self->leaves, struct entry_buffers) + i);
    buffer_free(&self->leaves);
    arena_free(&self->arena);
}
