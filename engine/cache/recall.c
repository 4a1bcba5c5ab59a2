#include "engine/cache/recall.h"

#include "engine/base/files.h"
#include "engine/base/hash_stream.h"

static int extent_agrees(const struct extent *extent, struct input *input, struct engine *engine,
                         struct error *err)
{
    size_t block_bytes = MAX(engine->block_bytes, 4 * KIB);
    struct hash_stream *hash = hash_stream_new();
    SCOPED_BUFFER block = {0};
    int status = hash ? 0 : error_no_memory(err);
    for (uint64_t at = extent->begin; at < extent->end && status == 0; at += block_bytes) {
        block.size = 0;
        pool_yield();
        if (cancel_is_requested())
            status = error_cancelled(err);
        else if (input_append(input, &block, MIN(block_bytes, extent->end - at), at, err) < 0)
            status = error_status(err);
        else
            hash_stream_add(hash, buffer_text(&block));
    }
    engine->stats.bytes_verified += extent->end - extent->begin;
    if (status == 0)
        status = hash_stream_take(hash) == ((uint128)extent->hash[1] << 64 | extent->hash[0]);
    hash_stream_free(hash);
    return status;
}

static bool only_grew(const struct input_stamp *input_stamp, struct table_file *listed,
                      struct engine *engine)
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
    engine->stats.bytes_verified += 2 * MIN(file.identity.size, FINGERPRINT_BYTES);
    if (input_open(&file, false, &input, &ignored) < 0 ||
        input_fingerprint(input, &fingerprint, &ignored) < 0 ||
        fingerprint != input_stamp->fingerprint)
        return false;
    listed->grew_from = fingerprint;
    return true;
}

int input_stamp_holds(const struct input_stamp *input_stamp, const struct extent *extents,
                      uint32_t count, struct table_file *listed, struct engine *engine,
                      struct error *err)
{
    const struct input_file *file = listed->input;
    if (input_stamp_is_current(input_stamp, file) ||
        (engine->append_only && only_grew(input_stamp, listed, engine)))
        return 1;
    struct input_file stored = *file;
    stored.compression = stored.transcoder = NULL;
    SCOPED_INPUT *input = NULL;
    int agrees = input_open(&stored, false, &input, err) < 0 ? error_status(err) : 1;
    for (uint32_t i = 0; i < count && agrees > 0; i++)
        agrees = extent_agrees(&extents[i], input, engine, err);
    return agrees > 0 && input_verify(input, err) < 0 ? error_status(err) : agrees;
}

static bool load_parts(const struct partial *partial, int pack_fd, int32_t file_shift,
                       struct oper *last, struct task *task)
{
    SCOPED_BUFFER notes = {0};
    uint64_t header, end = partial->pack_offset + partial->pack_bytes;
    for (uint64_t at = partial->pack_offset; at < end;
         at += sizeof header + (header >> PART_KIND_BITS)) {
        if (file_read_at(pack_fd, &header, sizeof header, at) != sizeof header ||
            header >> PART_KIND_BITS > end - at)
            return false;
        size_t size = header >> PART_KIND_BITS;
        struct buffer *into = header & PART_IS_BLOCK    ? &task->bytes
                              : header & PART_IS_CENSUS ? &task->evaluator.census
                                                        : &notes;
        char *room = buffer_reserve(into, size);
        if (!room || file_read_at(pack_fd, room, size, at + sizeof header) != (ssize_t)size)
            return false;
        into->size += size;
        if (header & PART_IS_BLOCK && last->ops->restore(last, task, file_shift) < 0)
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
        int holds = input_stamp_holds(input_stamp, input_stamp_extents(input_stamp),
                                      input_stamp->extent_count, &files[input_stamp->place],
                                      task_context(task)->engine, &task->error);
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
