/* What the values at one place in a nested or mixed column have in common. */
#pragma once

#include "engine/vectors/summary.h"

/* Starts zeroed. Its parts lie in an arena; running out of memory sets arena->failed. */
struct structure {
    struct summary scalars; /* of the values that are not nested; it owns nothing */
    uint64_t count, arrays, objects;
    bool is_map;              /* its objects' keys are no record's fields */
    struct structure *items;  /* of its arrays; NULL while all are empty */
    struct structure *values; /* of its objects, once it is a map */
    struct structure *fields; /* of its objects, until then */
    uint32_t field_count;

    /* As a field. */
    struct structure *next;
    struct text key;
    uint64_t first_seen;  /* by the clock */
    uint64_t last_object; /* the number of the last object that had it */
};

/* `clock` counts the members met, so that fields may be put in the order of their first use. */
void structure_add(struct structure *structure, struct value value, uint64_t *clock,
                   struct arena *arena);
/* Copies what it needs of `from`, whose clock started at `clock`. */
void structure_merge(struct structure *into, const struct structure *from, uint64_t clock,
                     struct arena *arena);
void structure_make_map(struct structure *structure, struct arena *arena);

/* A bit for each kind of JSON value that it has seen. */
unsigned structure_kinds(const struct structure *structure);

static inline bool is_one_kind(unsigned kinds)
{
    return !(kinds & (kinds - 1));
}

/* Objects whose keys vary, but whose values are all of one kind, are maps. */
bool structure_is_like_map(const struct structure *object);
/* Takes the fields out one at a time, in the order of their first use. NULL after the last. */
struct structure *structure_take_earliest_field(struct structure *object);

void structure_encode(const struct structure *structure, struct buffer *out);
/* The result borrows the encoded bytes. */
struct structure *structure_decode(const char **from, struct arena *arena);
