/* Bytes that a task has made: in memory while the budget lasts, and otherwise in the spill file. */
#pragma once

#include "engine/exec/core/context.h"

struct spill_block {
    struct spill_block *next;
    char *data; /* NULL if spilled */
    int spill_fd;
    uint64_t spill_offset;
    size_t size;
    size_t longest_key;          /* of sorted records */
    bool continues_run;          /* for sorted records: they follow those of the block before */
    uint32_t first_boundary;     /* once it is in a run: its place among the run's boundary keys */
    struct buffer boundary_keys; /* for sorted records: struct boundary_key */
};

/* Starts zeroed. */
struct block_list {
    struct spill_block *first, *last;
};

/* Moves the bytes into a new last block, and leaves the buffer empty. */
int spill_block_seal(struct context *context, struct buffer *bytes, bool must_spill,
                     struct block_list *list, struct error *err);
int spill_block_read(const struct spill_block *block, size_t offset, size_t size, char *to,
                     struct error *err);
/* All of its bytes, which are read into `room` if they were spilled. */
int spill_block_view(const struct spill_block *block, struct buffer *room, struct text *out,
                     struct error *err);

void block_list_add(struct block_list *list, struct spill_block *block);
struct spill_block *block_list_take(struct block_list *list); /* NULL if there is none */
void block_list_free(struct context *context, struct block_list *list);
