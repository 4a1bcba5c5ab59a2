/* Bytes in a state, added at the back and taken from either end. A zeroed queue is empty. */
#pragma once

#include "engine/exec/aggregate/aggregate.h"

struct queue {
    char *data;
    uint32_t front, back, capacity;
};

bool queue_make_room(struct queue *queue, size_t size, struct state_memory *memory);

/* Room for so many bytes and their slack, or NULL. It may move those that are there. */
static inline char *queue_reserve(struct queue *queue, size_t size, struct state_memory *memory)
{
    size += 32; /* as copy_with_slack() may spoil */
    return LIKELY(queue->back + size <= queue->capacity) || queue_make_room(queue, size, memory)
               ? queue->data + queue->back
               : NULL;
}

static inline void queue_prefetch(const struct queue *queue)
{
    if (queue->data) {
        __builtin_prefetch(queue->data + queue->front);
        __builtin_prefetch(queue->data + queue->back + 16, 1);
    }
}

static inline void queue_commit(struct queue *queue, const char *end)
{
    queue->back = (uint32_t)(end - queue->data);
}

static inline void queue_add_value(struct queue *queue, struct value value,
                                   struct state_memory *memory)
{
    char *to = queue_reserve(queue, value_encoded_bound(value), memory);
    if (to)
        queue_commit(queue, value_encode(to, value));
}

static inline struct text queue_text(const struct queue *queue)
{
    return (struct text){queue->data ? queue->data + queue->front : NO_TEXT,
                         queue->back - queue->front};
}
