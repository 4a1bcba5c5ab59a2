/*
 * A schema as a table with no pointers, so that it is parsed once and then shared. It is read from
 * the JSON, since avro-c's parser drops logical types and defaults, and refuses some valid schemas.
 */
#pragma once

#include "engine/base/buffer.h"
#include "formats/files/typed/scalar.h"

#include <avro/basics.h>

struct avro_node {
    avro_type_t kind; /* never a link */
    enum logical logical;
    uint32_t first, count; /* its members: fields, branches, symbols, or the one type inside */
    uint32_t size;         /* of a fixed */
    uint32_t precision;
    uint32_t scale;    /* digits after the point, also of a time's seconds */
    uint32_t is_empty; /* its values take no bytes */
    uint32_t height;   /* of a record: how many levels of records every value of it has */
};

struct avro_member {
    uint32_t node;
    uint32_t name, name_size; /* in the strings */
    uint32_t fallback;        /* a field's default as a JSON array of one, in the strings; or 0 */
};

/* A view of a table. The first node is the whole schema. */
struct avro_types {
    const struct avro_node *nodes;
    const struct avro_member *members;
    const char *strings; /* each ends in a NUL */
    uint32_t count;      /* of nodes */
};

/* Some writers take any text for a name, and their files must still be read. */
enum avro_naming { NAMES_LEGAL, NAMES_ANY };

/* Appends the table to `out`, whose size must be a multiple of 4. */
int avro_types_compile(struct text json, enum avro_naming naming, struct buffer *out,
                       struct error *err);
struct avro_types avro_types_view(const char *table);

static inline const struct avro_member *avro_member_at(const struct avro_types *types,
                                                       const struct avro_node *node, uint32_t place)
{
    return &types->members[node->first + place];
}

static inline const struct avro_node *avro_inner(const struct avro_types *types,
                                                 const struct avro_node *node, uint32_t place)
{
    return &types->nodes[avro_member_at(types, node, place)->node];
}

static inline struct text avro_member_name(const struct avro_types *types,
                                           const struct avro_node *node, uint32_t place)
{
    const struct avro_member *member = avro_member_at(types, node, place);
    return (struct text){types->strings + member->name, member->name_size};
}

static inline bool avro_is_nested(const struct avro_node *node)
{
    return node->kind == AVRO_RECORD || node->kind == AVRO_ARRAY || node->kind == AVRO_MAP;
}

enum { NO_BRANCH = -1 };

/* For a union of null and one other type, returns that type and sets null's branch. Else `node`. */
const struct avro_node *avro_without_null(const struct avro_types *types,
                                          const struct avro_node *node, int *null_branch);

/* For messages, such as "null or decimal(9,2)". Leaves a NUL just past the end. */
void avro_node_describe(const struct avro_types *types, const struct avro_node *node,
                        struct buffer *out);

static inline bool avro_is_name_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '_';
}

bool avro_name_is_legal(struct text name);
