#include "engine/cache/recall.h"

#include "engine/base/files.h"

static int hashes_agree(const struct input_stamp *input_stamp, struct input *input,
                        struct task *task)
{
    struct engine *engine = task_context(task)->engine;
    size_t block_bytes = MAX(engine->block_bytes, 4 * KIB);
    struct range_hasher *range_hasher = range_hasher_new();
    SCOPED_BUFFER block = {0}, range_hashes = {0};
    input_watch(input, range_hasher);
    for (uint32_t i = 0; i < input_stamp->extent_count; i++) {
        const struct extent *extent = &input_stamp_extents(input_stamp)[i];
        for (uint64_t at = extent->begin; at < extent->end && task_check(task) == 0;
             at += block_bytes, block.size = 0)
            input_append(input, &block, MIN(block_bytes, extent->end - at), at, &task->error);
        engine->stats.bytes_verified += extent->end - extent->begin;
    }
    input_watch(input, NULL);
    range_hasher_end(range_hasher, &range_hashes);
    size_t size = input_stamp->extent_count * sizeof(struct extent);
    if (task->error.code)
        return error_status(&task->error);
    return !range_hashes.failed && range_hashes.size == sizeof(struct range_hashes) + size &&
           !memcmp(range_hashes.data + sizeof(struct range_hashes),
                   input_stamp_extents(input_stamp), size);
}

static bool only_grew(const struct input_stamp *input_stamp, struct table_file *listed,
                      struct task *task)
{
    struct input_file file = *listed->input;
    if (file.identity.device != input_stamp->identity.device ||
        file.identity.inode != input_stamp->identity.inode ||
        file.identity.size <= input_stamp->identity.size)
        return false;
    if (listed->grew_from == input_stamp->fingerprint)
        return true;
    file.identity.size = input_stamp->identity.size;
    SCOPED_INPUT *input = NULL;
    struct error ignored = {0};
    uint64_t fingerprint;
    task_context(task)->engine->stats.bytes_verified +=
        2 * MIN(file.identity.size, FINGERPRINT_BYTES);
    if (input_open(&file, false, &input, &ignored) < 0 ||
        input_fingerprint(input, &fingerprint, &ignored) < 0 ||
        fingerprint != input_stamp->fingerprint)
        return false;
    listed->grew_from = fingerprint;
    return true;
}

/* 1 if the file still has the bytes that the input stamp saw. */
static int input_stamp_holds(const struct input_stamp *input_stamp, struct table_file *listed,
                             struct task *task)
{
    const struct input_file *file = listed->input;
    if (input_stamp_is_current(input_stamp, file) ||
        (task_context(task)->engine->append_only && only_grew(input_stamp, listed, task)))
        return 1;
    struct input_file stored = *file;
    stored.compression = stored.transcoder = NULL;
    SCOPED_INPUT *input = NULL;
    if (input_open(&stored, false, &input, &task->error) < 0)
        return error_status(&task->error);
    int agree = hashes_agree(input_stamp, input, task);
    return agree > 0 && input_verify(input, &task->error) < 0 ? error_status(&task->error) : agree;
}

static bool load_parts(const struct partial *partial, int pack_fd, int32_t file_shift,
                       struct oper *last, struct task *task)
{
    SCOPED_BUFFER notes = {0};
    uint64_t head, end = partial->pack_offset + partial->pack_bytes;
    for (uint64_t at = partial->pack_offset; at < end;
         at += sizeof head + (head >> PART_KIND_BITS)) {
        if (file_read_at(pack_fd, &head, sizeof head, at) != sizeof head ||
            head >> PART_KIND_BITS > end - at)
            return false;
        size_t size = head >> PART_KIND_BITS;
        struct buffer *into = head & PART_IS_BLOCK    ? &task->bytes
                              : head & PART_IS_CENSUS ? &task->evaluator.census
                                                      : &notes;
        char *room = buffer_reserve(into, size);
        if (!room || file_read_at(pack_fd, room, size, at + sizeof head) != (ssize_t)size)
            return false;
        into->size += size;
        if (head & PART_IS_BLOCK && last->ops->restore(last, task, file_shift) < 0)
            return false;
    }
    buffer_append_text(&task->bytes, buffer_text(&notes));
    return true;
}

int partial_recall(const struct partial *partial, int pack_fd, const struct scanner *scanner,
                   struct oper *last, struct task *task)
{
    struct table_file *files = scanner->table->files + task->first_part;
    const struct input_stamp *input_stamp = partial_first_input_stamp(partial);
    /* The task before may have stopped elsewhere this time. */
    if (pack_fd < 0 || (!partial->is_whole && task->split.begin != partial->begin))
        return 0;
    for (uint32_t left = partial->input_stamp_count; left;
         left--, input_stamp = input_stamp_next(input_stamp)) {
        int holds = input_stamp_holds(input_stamp, &files[input_stamp->place], task);
        if (holds <= 0)
            return holds;
    }
    if (!load_parts(partial, pack_fd, (int32_t)(files->number - partial->first_number), last,
                    task)) {
        block_list_free(task_context(task), &task->blocks);
        buffer_free(&task->bytes);
        buffer_free(&task->evaluator.census);
        return task_check(task);
    }
    task->split.started_at = partial->begin;
    task->split.stopped_at = partial->stopped_at;
    task->split.outlasts_growth = partial->outlasts_growth;
    task->rows = partial->rows;
    task->rows_read = partial->rows_read;
    return 1;
}
