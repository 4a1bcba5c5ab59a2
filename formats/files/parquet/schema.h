/*
 * A file's schema as a table with no pointers, in which every spelling of a list or a map has
 * become one. A leaf is a column of the file; a field of the root is a column of the table.
 */
#pragma once

#include "formats/files/parquet/spec.h"
#include "formats/files/parquet/thrift.h"
#include "formats/files/typed/scalar.h"

/* A level of nesting adds up to two to a definition level, which must fit a byte. */
enum { MOST_SCHEMA_DEPTH = 120 };

enum node_kind { NODE_LEAF, NODE_STRUCT, NODE_LIST, NODE_MAP };

/* A node's first child follows it. That of a list is its item; a map has a key and a value. */
struct node {
    enum node_kind kind;
    uint32_t name, name_size; /* in the strings; a key in JSON, with its colon, follows it */
    uint32_t key_size;
    uint32_t span; /* the nodes from this to its next sibling */
    uint32_t child_count;
    uint32_t first_leaf, leaf_count;
    uint32_t definition; /* the least level at which it is not null; one more gives it an item */
    uint32_t repetition; /* of a leaf, its greatest; of a list or a map, that of a further item */

    /* Of a leaf. */
    enum physical physical;
    struct scalar_type type;
    uint32_t integer_bits; /* 0 unless a narrower range is given */
    uint32_t is_unsigned, is_half_float;
};

struct schema {
    const struct node *nodes; /* the root comes first */
    const char *strings;
};

/* Starts zeroed. */
struct schema_parts {
    struct buffer nodes, strings;
    struct buffer *paths; /* if set, it gets each leaf's path as a field's list, after its size */
};

/* Reads `count` SchemaElements. */
int schema_parse(struct thrift *thrift, uint32_t count, struct schema_parts *out,
                 struct error *err);
void schema_parts_free(struct schema_parts *parts);

#define FOR_CHILDREN(child, parent)                                                                \
    for (const struct node *(child) = (parent) + 1; (child) < (parent) + (parent)->span;           \
         (child) += (child)->span)

static inline struct text node_name(const struct schema *schema, const struct node *node)
{
    return (struct text){schema->strings + node->name, node->name_size};
}

static inline struct text node_key(const struct schema *schema, const struct node *node)
{
    return (struct text){schema->strings + node->name + node->name_size, node->key_size};
}

static inline bool leaf_has_bytes(const struct node *leaf)
{
    return leaf->physical >= PHYSICAL_BYTES || leaf->physical == PHYSICAL_INT96;
}

/* The bytes of each value, where all have as many; for a truth value, 1. */
static inline uint32_t leaf_width(const struct node *leaf)
{
    static const uint8_t widths[] = {1, 4, 8, 12, 4, 8, 0};
    return leaf->physical == PHYSICAL_FIXED ? leaf->type.size : widths[leaf->physical];
}
