#include "engine/exec/core/spill_block.h"

#include "engine/base/files.h"

#include <fcntl.h>
#include <stdlib.h>

enum { PAGE_BYTES = 4096 };

static size_t whole_pages(size_t size)
{
    return (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static int spill(struct context *context, struct text bytes, struct piece *piece, struct error *err)
{
    struct spill *spill = &context->spill;
    pthread_mutex_lock(&spill->lock);
    size_t file = spill->turn % SPILL_FILES;
    if (spill->turn < SPILL_FILES)
        spill->fds[file] = scratch_open(context->engine->cache_folder, err);
    int fd = piece->spill_fd = spill->fds[file];
    spill->turn += fd >= 0;
    piece->spill_offset = spill->sizes[file];
    spill->sizes[file] += whole_pages(bytes.size);
    pthread_mutex_unlock(&spill->lock);
    if (fd < 0)
        return fd;
    context->engine->stats.bytes_spilled += bytes.size;
    return scratch_write(fd, bytes, piece->spill_offset, err);
}

int piece_seal(struct context *context, struct buffer *bytes, bool must_spill,
               struct piece_list *list, struct error *err)
{
    struct piece *piece = bytes->failed ? NULL : calloc(1, sizeof *piece);
    if (!piece)
        return error_no_memory(err);
    piece->size = bytes->size;
    if (!must_spill && memory_hold(context->engine, piece->size)) {
        piece->data = buffer_detach(bytes);
    } else if (spill(context, buffer_text(bytes), piece, err) < 0) {
        free(piece);
        return error_status(err);
    }
    bytes->size = 0;
    piece_list_add(list, piece);
    return 0;
}

int piece_hold(struct context *context, struct buffer *bytes, struct piece_list *list,
               struct error *err)
{
    struct piece *piece = bytes->failed ? NULL : calloc(1, sizeof *piece);
    if (!piece)
        return error_no_memory(err);
    piece->size = bytes->size;
    piece->data = buffer_detach(bytes);
    context->engine->held_bytes += piece->size;
    piece_list_add(list, piece);
    return 0;
}

int piece_read(struct context *context, const struct piece *piece, size_t offset, size_t size,
               char *to, struct error *err)
{
    return scratch_read(piece->spill_fd, to, size, piece->spill_offset + offset, err);
}

int piece_view(struct context *context, const struct piece *piece, struct buffer *room,
               struct text *out, struct error *err)
{
    *out = (struct text){piece->data, piece->size};
    if (piece->data)
        return 0;
    room->size = 0;
    out->data = buffer_reserve(room, piece->size);
    return out->data ? piece_read(context, piece, 0, piece->size, room->data, err)
                     : error_no_memory(err);
}

void piece_list_add(struct piece_list *list, struct piece *piece)
{
    piece->next = NULL;
    *(list->first ? &list->last->next : &list->first) = piece;
    list->last = piece;
}

struct piece *piece_list_take(struct piece_list *list)
{
    struct piece *piece = list->first;
    if (piece)
        list->first = piece->next;
    return piece;
}

void piece_list_free(struct context *context, struct piece_list *list)
{
    for (struct piece *piece; (piece = piece_list_take(list));) {
        /* Where holes cannot be punched, the space comes back when the run ends. */
        if (piece->data)
            memory_release(context->engine, piece->size);
        else
            fallocate(piece->spill_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)piece->spill_offset, (off_t)whole_pages(piece->size));
        free(piece->data);
        buffer_free(&piece->marks);
        free(piece);
    }
}
