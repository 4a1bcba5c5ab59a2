#include "engine/io/input_file.h"

#include "engine/base/clock.h"
#include "engine/base/hash.h"

int input_file_changed(const struct input_file *file, struct error *err)
{
    if (file->version)
        file->version->has_changed = true;
    if (file->run_files && !input_file_is_kept(file))
        file->run_files->has_lost_file = true;
    return error_set(err, INPUT_CHANGED, "%s changed while it was being read", file->path);
}

static int open_path(const struct input_file *file, struct stream **out, struct error *err)
{
    struct error failure = {0};
    if (file->run_files)
        folder_cursors_borrow(&file->run_files->cursors);
    int status = file->store->open(file->store, file->path, out, &failure);
    if (file->run_files)
        folder_cursors_return(&file->run_files->cursors);
    if (status >= 0)
        return 0;
    return failure.code == ENOENT ? input_file_changed(file, err) : error_copy(err, &failure);
}

int input_file_open(const struct input_file *file, struct stream **out, struct error *err)
{
    if (!input_file_is_kept(file))
        return open_path(file, out, err);
    struct stream *kept = file->version->kept;
    return kept->reopen(kept, file->version->path, file->path, out, err);
}

static int read_unchecked(const struct input_file *file, struct stream *stream, void *to,
                          size_t size, uint64_t offset, struct error *err)
{
    ssize_t got = size ? stream->read_at(stream, to, size, offset, err) : 0;
    return got < 0 ? (int)got : (size_t)got == size ? 0 : input_file_changed(file, err);
}

ssize_t input_file_read(const struct input_file *file, struct stream *stream, void *to, size_t size,
                        uint64_t offset, struct error *err)
{
    size = offset < file->identity.size ? MIN(size, file->identity.size - offset) : 0;
    if (!size || !input_file_is_hashed(file))
        return read_unchecked(file, stream, to, size, offset, err) < 0 ? error_status(err)
                                                                       : (ssize_t)size;
    int agrees = block_hashes_read(&file->version->block_hashes, stream, to, size, offset, err);
    return agrees < 0 ? agrees : agrees ? (ssize_t)size : input_file_changed(file, err);
}

int input_file_fingerprint(const struct input_file *file, struct stream *stream, uint64_t *out,
                           struct error *err)
{
    char ends[2 * FINGERPRINT_BYTES];
    uint64_t length = file->identity.size;
    size_t size = file->access == ACCESS_ANYWHERE && !stream->is_immutable
                      ? MIN(length, FINGERPRINT_BYTES)
                      : 0;
    if (read_unchecked(file, stream, ends, size, 0, err) < 0 ||
        read_unchecked(file, stream, ends + size, size, length - size, err) < 0)
        return error_status(err);
    *out = XXH3_64bits(ends, 2 * size) | 1;
    return 0;
}

static int verify_append(const struct input_file *file, struct stream *stream, struct identity now,
                         struct error *err)
{
    if (now.size == file->identity.size) {
        /* An append moves the times first and the size a moment later. */
        nanosleep(&(struct timespec){.tv_nsec = 20 * NANOS_PER_MILLI}, NULL);
        if (stream->identify(stream, &now, err) < 0)
            return error_status(err);
    }
    if (now.size <= file->identity.size)
        return input_file_changed(file, err);
    uint64_t fingerprint = 0;
    if (file->fingerprint && input_file_fingerprint(file, stream, &fingerprint, err) < 0)
        return error_status(err);
    return fingerprint == file->fingerprint ? 1 : input_file_changed(file, err);
}

int input_file_verify(const struct input_file *file, struct stream *stream, struct error *err)
{
    struct identity now;
    if (file->access == ACCESS_LIVE)
        return 0;
    if (stream->identify(stream, &now, err) < 0)
        return error_status(err);
    if (!identity_is_same_file(&now, &file->identity))
        return input_file_changed(file, err);
    if (input_file_is_hashed(file))
        return now.size > file->identity.size;
    /* Replacing an archive moves the old one's ctime. Its members' checksums show an edit. */
    if (file->access == ACCESS_ONWARDS && input_file_is_kept(file))
        now.changed_nanos = file->identity.changed_nanos;
    if (identity_equal(&now, &file->identity))
        return 0;
    return file->is_append_only && file->access == ACCESS_ANYWHERE
               ? verify_append(file, stream, now, err)
               : input_file_changed(file, err);
}

int input_file_verify_path(const struct input_file *file, struct error *err)
{
    char blocks[4 * HASHED_BLOCK_BYTES];
    SCOPED_STREAM *stream = NULL;
    if (open_path(file, &stream, err) < 0)
        return error_status(err);
    for (uint64_t at = 0; input_file_is_hashed(file) && at < file->identity.size;
         at += sizeof blocks)
        if (input_file_read(file, stream, blocks, sizeof blocks, at, err) < 0)
            return error_status(err);
    return failure_only(input_file_verify(file, stream, err));
}
