/* Finds a chunk's dictionary, and the least and greatest of its values. */
#pragma once

#include "formats/files/parquet/entries.h"

/* Starts zeroed, and may be used again. */
struct coding {
    struct buffer slots;
    struct buffer entries; /* plain */
    struct buffer codes;   /* uint16_t for each value, and room for more */
    uint32_t count;
};

/* False if the values, which are followed by slack, repeat too little; or if memory runs out. */
bool coding_find(struct coding *self, const struct node *leaf, struct text values, size_t count);
void coding_free(struct coding *self);

/* Of plain values, as statistics have them. False if they have none that a reader could trust. */
bool plain_find_bounds(const struct node *leaf, struct text values, struct text *least,
                       struct text *greatest);
