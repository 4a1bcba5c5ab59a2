/* Each entry is its mode, its name, and its bytes, target or entries. A mode of 0 ends a folder. */
#include "engine/jobs/spark/file_bundle.h"

#include "engine/base/files.h"
#include "engine/jobs/spark/message.h"
#include "engine/jobs/storage/disk.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MOST_FILE_BUNDLE_BYTES = 256 << 20 };

static int pack_entry(const char *path, struct buffer *out, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return error_from_errno(err, "examine", path);
    if (!S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode) && !S_ISREG(status.st_mode))
        return 0;
    if (out->size + (size_t)status.st_size > MOST_FILE_BUNDLE_BYTES)
        return error_set(err, EFBIG,
                         "with %s, the job's files pass the limit of 256 MiB that is sent "
                         "to Spark's workers; put it on a shared filesystem and link to it",
                         path_base(path));
    buffer_append_varint(out, status.st_mode);
    field_put(out, text_of(path_base(path)));
    if (S_ISDIR(status.st_mode))
        return file_bundle_pack(path, out, err);
    SCOPED_BUFFER bytes = {0};
    struct path target = {0};
    if (S_ISLNK(status.st_mode) ? readlink(path, target.text, sizeof target.text - 1) < 0
                                : file_load(path, MOST_FILE_BUNDLE_BYTES, &bytes, err) < 0)
        return error_from_errno(err, "read", path);
    field_put(out, S_ISLNK(status.st_mode) ? text_of(target.text) : buffer_text(&bytes));
    return 0;
}

int file_bundle_pack(const char *folder, struct buffer *out, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_names(folder, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++)
        if (pack_entry(path_of("%s/%s", folder, BUFFER_ITEMS(&names, char *)[i]).text, out, err) <
            0)
            return error_status(err);
    buffer_append_varint(out, 0);
    return buffer_check(out, err);
}

static int unpack_entry(const char **from, const char *path, mode_t mode, struct error *err)
{
    if (S_ISDIR(mode))
        return file_bundle_unpack(from, path, err);
    struct text bytes = field_take(from);
    if (S_ISLNK(mode))
        return symlink(bytes.data, path) < 0 ? error_from_errno(err, "create", path) : 0;
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0700);
    return fd < 0 ? error_from_errno(err, "create", path) : scratch_write(fd, bytes, 0, err);
}

int file_bundle_unpack(const char **from, const char *folder, struct error *err)
{
    if (folder_make(folder, err) < 0)
        return error_status(err);
    for (mode_t mode; (mode = (mode_t)varint_take(from));)
        if (unpack_entry(from, path_of("%s/%s", folder, field_take(from).data).text, mode, err) < 0)
            return error_status(err);
    return 0;
}
