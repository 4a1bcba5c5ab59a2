#include "engine/exec/aggregate/queue.h"

enum { SMALL_BYTES = 48 };

/* One that has a second value mostly gets more. It is left at most two thirds full, so each byte is
 * moved only so often. */
bool queue_make_room(struct queue *queue, size_t size, struct state_memory *memory)
{
    struct text held = queue_text(queue);
    size_t wanted = MAX(held.size + held.size / 2 + size,
                        (size_t)held.size * (held.size < SMALL_BYTES ? 6 : 1));
    unsigned bits = 64 - (unsigned)__builtin_clzll(wanted - 1);
    char *data = wanted <= queue->capacity ? queue->data : state_memory_take(memory, bits);
    if (!data)
        return false;
    if (held.size)
        memmove(data, held.data, held.size);
    if (data != queue->data && queue->data)
        state_memory_give(memory, queue->data, (unsigned)__builtin_ctz(queue->capacity));
    *queue = (struct queue){data, 0, (uint32_t)held.size,
                            data == queue->data ? queue->capacity : 1U << bits};
    return true;
}
