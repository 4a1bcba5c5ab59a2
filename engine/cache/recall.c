#include "engine/cache/recall.h"

#include "engine/base/files.h"

static int hashes_agree(const struct cover *cover, struct input *input, struct task *task)
{
    struct engine *engine = task_context(task)->engine;
    size_t block_bytes = MAX(engine->block_bytes, 4 * KIB);
    struct witness *witness = witness_new();
    SCOPED_BUFFER block = {0}, evidence = {0};
    input_watch(input, witness);
    for (uint32_t i = 0; i < cover->extent_count; i++) {
        const struct extent *extent = &cover_extents(cover)[i];
        for (uint64_t at = extent->begin; at < extent->end && task_check(task) == 0;
             at += block_bytes, block.size = 0)
            input_append(input, &block, MIN(block_bytes, extent->end - at), at, &task->error);
        engine->stats.bytes_verified += extent->end - extent->begin;
    }
    input_watch(input, NULL);
    witness_end(witness, &evidence);
    size_t size = cover->extent_count * sizeof(struct extent);
    if (task->error.code)
        return error_status(&task->error);
    return !evidence.failed && evidence.size == sizeof(struct evidence) + size &&
           !memcmp(evidence.data + sizeof(struct evidence), cover_extents(cover), size);
}

static bool only_grew(const struct cover *cover, struct table_file *listed, struct task *task)
{
    struct input_file file = *listed->input;
    if (file.identity.device != cover->identity.device ||
        file.identity.inode != cover->identity.inode || file.identity.size <= cover->identity.size)
        return false;
    if (listed->grew_from == cover->fingerprint)
        return true;
    file.identity.size = cover->identity.size;
    SCOPED_INPUT *input = NULL;
    struct error ignored = {0};
    uint64_t fingerprint;
    task_context(task)->engine->stats.bytes_verified +=
        2 * MIN(file.identity.size, FINGERPRINT_BYTES);
    if (input_open(&file, false, &input, &ignored) < 0 ||
        input_fingerprint(input, &fingerprint, &ignored) < 0 || fingerprint != cover->fingerprint)
        return false;
    listed->grew_from = fingerprint;
    return true;
}

/* 1 if the file still has the bytes that the cover saw. */
static int cover_holds(const struct cover *cover, struct table_file *listed, struct task *task)
{
    const struct input_file *file = listed->input;
    if (cover_is_current(cover, file) ||
        (task_context(task)->engine->append_only && only_grew(cover, listed, task)))
        return 1;
    struct input_file stored = *file;
    stored.compression = stored.transcoder = NULL;
    SCOPED_INPUT *input = NULL;
    if (input_open(&stored, false, &input, &task->error) < 0)
        return error_status(&task->error);
    int agree = hashes_agree(cover, input, task);
    return agree > 0 && input_verify(input, &task->error) < 0 ? error_status(&task->error) : agree;
}

static bool load_parts(const struct partial *partial, int pack_fd, int32_t file_shift,
                       struct oper *last, struct task *task)
{
    SCOPED_BUFFER notes = {0};
    uint64_t head, end = partial->pack_offset + partial->pack_bytes;
    for (uint64_t at = partial->pack_offset; at < end; at += sizeof head + (head >> 1)) {
        if (file_read_at(pack_fd, &head, sizeof head, at) != sizeof head || head >> 1 > end - at)
            return false;
        size_t size = head >> 1;
        struct buffer *into = head & PART_IS_PIECE ? &task->bytes : &notes;
        char *room = buffer_reserve(into, size);
        if (!room || file_read_at(pack_fd, room, size, at + sizeof head) != (ssize_t)size)
            return false;
        into->size += size;
        if (head & PART_IS_PIECE && last->ops->restore(last, task, file_shift) < 0)
            return false;
    }
    buffer_append_text(&task->bytes, buffer_text(&notes));
    return true;
}

int partial_recall(const struct partial *partial, int pack_fd, const struct scanner *scanner,
                   struct oper *last, struct task *task)
{
    struct table_file *files = scanner->table->files + task->first_part;
    const struct cover *cover = partial_first_cover(partial);
    /* The task before may have stopped elsewhere this time. */
    if (pack_fd < 0 || (!partial->is_whole && task->split.begin != partial->begin))
        return 0;
    for (uint32_t left = partial->cover_count; left; left--, cover = cover_next(cover)) {
        int holds = cover_holds(cover, &files[cover->place], task);
        if (holds <= 0)
            return holds;
    }
    if (!load_parts(partial, pack_fd, (int32_t)(files->number - partial->first_number), last,
                    task)) {
        piece_list_free(task_context(task), &task->pieces);
        buffer_free(&task->bytes);
        return task_check(task);
    }
    task->split.started_at = partial->begin;
    task->split.stopped_at = partial->stopped_at;
    task->split.outlasts_growth = partial->outlasts_growth;
    task->rows = partial->rows;
    task->rows_read = partial->rows_read;
    return 1;
}
