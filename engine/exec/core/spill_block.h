/* Bytes that a task has made: in memory while the budget lasts, and otherwise in the spill file. */
#pragma once

#include "engine/exec/core/context.h"

struct piece {
    struct piece *next;
    char *data; /* NULL if spilled */
    int spill_fd;
    uint64_t spill_offset;
    size_t size;
    uint64_t rows;
    struct buffer marks; /* for sorted records: struct mark */
};

/* Starts zeroed. */
struct piece_list {
    struct piece *first, *last;
};

/* Moves the bytes into a new last piece, and leaves the buffer empty. */
int piece_seal(struct context *context, struct buffer *bytes, bool must_spill,
               struct piece_list *list, struct error *err);
/* The same, but in memory even past the budget. */
int piece_hold(struct context *context, struct buffer *bytes, struct piece_list *list,
               struct error *err);
int piece_read(struct context *context, const struct piece *piece, size_t offset, size_t size,
               char *to, struct error *err);
/* All of its bytes, which are read into `room` if they were spilled. */
int piece_view(struct context *context, const struct piece *piece, struct buffer *room,
               struct text *out, struct error *err);

void piece_list_add(struct piece_list *list, struct piece *piece);
struct piece *piece_list_take(struct piece_list *list); /* NULL if there is none */
void piece_list_free(struct context *context, struct piece_list *list);
