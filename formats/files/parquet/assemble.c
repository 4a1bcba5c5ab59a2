#include "formats/files/parquet/assemble.h"

#include "engine/values/nested.h"

/* A place among one leaf's entries. */
struct cursor {
    const struct vector *values;
    const uint8_t *repetitions, *definitions; /* NULL if all are 0; if all are the greatest */
    uint32_t at, count;
    uint32_t row;
};

struct assembly {
    const struct schema *schema;
    struct cursor *cursors; /* by the file's leaves, less `first_leaf` */
    uint32_t first_leaf;
    struct buffer json;
    struct value failure;
    bool is_damaged;
    struct arena *arena;
};

static struct cursor *first_cursor(const struct assembly *self, const struct node *node)
{
    return &self->cursors[node->first_leaf - self->first_leaf];
}

static uint32_t repetition_at(const struct cursor *cursor)
{
    return cursor->repetitions && cursor->at < cursor->count ? cursor->repetitions[cursor->at] : 0;
}

/* A null, or an empty list, has one entry in each leaf below it. */
static void append_hollow(struct assembly *self, const struct node *node, const char *json)
{
    struct cursor *cursor = first_cursor(self, node);
    for (uint32_t i = 0; i < node->leaf_count; i++)
        cursor[i].at++;
    buffer_append_text(&self->json, text_of(json));
}

static void append_value(struct assembly *self, const struct node *node);

/* A key that is no string is its JSON. */
static void append_key(struct assembly *self, const struct node *key)
{
    size_t start = self->json.size;
    append_value(self, key);
    if (!self->json.failed && self->json.size > start && self->json.data[start] != '"') {
        struct text json = {self->json.data + start, self->json.size - start};
        self->json.size = start;
        if ((json.data = arena_copy(self->arena, json)))
            nested_append_string(&self->json, json);
    }
    buffer_append_byte(&self->json, ':');
}

static void append_items(struct assembly *self, const struct node *node, struct cursor *cursor)
{
    bool is_map = node->kind == NODE_MAP;
    const struct node *item = is_map ? node + 1 + node[1].span : node + 1;
    char before = is_map ? '{' : '[';
    do {
        buffer_append_byte(&self->json, before);
        before = ',';
        if (is_map)
            append_key(self, node + 1);
        append_value(self, item);
    } while (repetition_at(cursor) == node->repetition && !self->is_damaged);
    buffer_append_byte(&self->json, is_map ? '}' : ']');
}

static void append_leaf(struct assembly *self, struct cursor *cursor)
{
    struct value value = vector_cell(cursor->values, cursor->at++);
    if (UNLIKELY(value.type == VALUE_FAILED))
        self->failure = value;
    else if (UNLIKELY(self->json.size > LIMIT_RECORD_BYTES))
        self->failure = value_of_bytes(VALUE_FAILED, text_of(TOO_LONG_RECORD), 0);
    else
        nested_append_scalar(&self->json, value);
}

static void append_value(struct assembly *self, const struct node *node)
{
    struct cursor *cursor = first_cursor(self, node);
    if ((self->is_damaged |= cursor->at >= cursor->count))
        return;
    uint32_t definition = cursor->definitions ? cursor->definitions[cursor->at] : UINT8_MAX;
    if (node->kind == NODE_LEAF) {
        append_leaf(self, cursor);
    } else if (definition < node->definition) {
        append_hollow(self, node, "null");
    } else if (node->kind == NODE_STRUCT) {
        FOR_CHILDREN (field, node) {
            buffer_append_byte(&self->json, field == node + 1 ? '{' : ',');
            buffer_append_text(&self->json, node_key(self->schema, field));
            append_value(self, field);
        }
        buffer_append_byte(&self->json, '}');
    } else if (definition == node->definition) {
        append_hollow(self, node, node->kind == NODE_MAP ? "{}" : "[]");
    } else {
        append_items(self, node, cursor);
    }
}

static void seek_row(struct cursor *cursor, uint32_t row)
{
    for (; cursor->row < row; cursor->row++)
        do
            cursor->at++;
        while (repetition_at(cursor));
}

static struct value take_row(struct assembly *self, const struct node *node, uint32_t row,
                             unsigned dialect)
{
    struct cursor *first = self->cursors, *end = first + node->leaf_count;
    for (struct cursor *cursor = first; cursor < end; cursor++)
        seek_row(cursor, row);
    self->json.size = 0;
    self->failure = value_missing();
    append_value(self, node);
    for (struct cursor *cursor = first; cursor < end; cursor++) {
        self->is_damaged |= repetition_at(cursor) || cursor->at > cursor->count;
        cursor->row++;
    }
    self->arena->failed |= self->json.failed;
    if (self->failure.type == VALUE_FAILED || self->is_damaged || self->json.failed ||
        *self->json.data == 'n')
        return self->failure;
    return value_copy(
        value_of_bytes(VALUE_NESTED, buffer_text(&self->json), dialect | NESTED_TYPED),
        self->arena);
}

const struct vector *assemble(const struct schema *schema, const struct node *node,
                              struct leaf_reader *const *readers, struct selection rows,
                              struct arena *arena)
{
    struct assembly self = {schema, ARENA_NEW(arena, struct cursor, node->leaf_count),
                            node->first_leaf, .arena = arena};
    struct value *cells = arena_alloc(arena, rows.count * sizeof *cells);
    readers += node->first_leaf;
    for (uint32_t i = 0; i < node->leaf_count && !arena->failed; i++) {
        struct leaf_reader *reader = readers[i];
        self.cursors[i] = (struct cursor){
            leaf_load(reader, NULL, arena),
            reader->conversion.leaf->repetition ? (const uint8_t *)reader->repetitions.data : NULL,
            reader->has_nulls ? (const uint8_t *)reader->definitions.data : NULL,
            .count = reader->count};
        self.is_damaged |= repetition_at(&self.cursors[i]) != 0;
    }
    for (uint32_t i = 0; i < rows.count && !arena->failed && !self.is_damaged; i++)
        cells[i] = take_row(&self, node, rows.rows[i], readers[0]->conversion.dialect);
    buffer_free(&self.json);
    return arena->failed     ? &VECTOR_MISSING
           : self.is_damaged ? NULL
                             : vector_of_cells(cells, rows.count, arena);
}
