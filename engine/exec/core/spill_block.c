#include "engine/exec/core/spill_block.h"

#include "engine/base/files.h"

#include <stdlib.h>

enum { PAGE_BYTES = 4096 };

static size_t whole_pages(size_t size)
{
    return (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static int spill(struct context *context, struct text bytes, struct spill_block *block,
                 struct error *err)
{
    struct spill *spill = &context->spill;
    pthread_mutex_lock(&spill->lock);
    size_t file = spill->turn % SPILL_FILES;
    if (spill->turn < SPILL_FILES)
        spill->fds[file] = scratch_open(context->engine->cache_folder, err);
    int fd = block->spill_fd = spill->fds[file];
    spill->turn += fd >= 0;
    block->spill_offset = spill->sizes[file];
    spill->sizes[file] += whole_pages(bytes.size);
    pthread_mutex_unlock(&spill->lock);
    if (fd < 0)
        return fd;
    context->engine->stats.bytes_spilled += bytes.size;
    return scratch_write(fd, bytes, block->spill_offset, err);
}

int spill_block_seal(struct context *context, struct buffer *bytes, bool must_spill,
                     struct block_list *list, struct error *err)
{
    struct spill_block *block = bytes->failed ? NULL : calloc(1, sizeof *block);
    if (!block)
        return error_no_memory(err);
    block->size = bytes->size;
    if (!must_spill && memory_hold(context->engine, block->size)) {
        block->data = buffer_detach(bytes);
    } else if (spill(context, buffer_text(bytes), block, err) < 0) {
        free(block);
        return error_status(err);
    }
    bytes->size = 0;
    block_list_add(list, block);
    return 0;
}

int spill_block_read(const struct spill_block *block, size_t offset, size_t size, char *to,
                     struct error *err)
{
    return scratch_read(block->spill_fd, to, size, block->spill_offset + offset, err);
}

int spill_block_view(const struct spill_block *block, struct buffer *room, struct text *out,
                     struct error *err)
{
    *out = (struct text){block->data, block->size};
    if (block->data)
        return 0;
    room->size = 0;
    out->data = buffer_reserve(room, block->size);
    return out->data ? spill_block_read(block, 0, block->size, room->data, err)
                     : error_no_memory(err);
}

void block_list_add(struct block_list *list, struct spill_block *block)
{
    block->next = NULL;
    *(list->first ? &list->last->next : &list->first) = block;
    list->last = block;
}

struct spill_block *block_list_take(struct block_list *list)
{
    struct spill_block *block = list->first;
    if (block)
        list->first = block->next;
    return block;
}

void block_list_free(struct context *context, struct block_list *list)
{
    for (struct spill_block *block; (block = block_list_take(list));) {
        /* Where holes cannot be punched, the space comes back when the run ends. */
        if (block->data)
            memory_release(context->engine, block->size);
        else
            scratch_discard(block->spill_fd, block->spill_offset, whole_pages(block->size));
        free(block->data);
        buffer_free(&block->boundary_keys);
        free(block);
    }
}
