#include "engine/jobs/storage/disk.h"

#include "engine/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

struct id id_new(void)
{
    struct id id;
    uint8_t bytes[16];
    while (getrandom(bytes, sizeof bytes, 0) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(id.text + 2 * i, 3, "%02x", bytes[i]);
    return id;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_dots(const char *name)
{
    return !strcmp(name, ".") || !strcmp(name, "..");
}

int folder_names(const char *path, struct arena *arena, struct buffer *names, struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? 0 : error_from_errno(err, "list", path);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        const char *name =
            is_dots(entry->d_name) ? NULL : arena_copy(arena, text_of(entry->d_name));
        if (name)
            buffer_append(names, &name, sizeof name);
    }
    int status = errno ? error_from_errno(err, "list", path) : 0;
    closedir(folder);
    if (names->size)
        qsort(names->data, BUFFER_COUNT(names, char *), sizeof(char *), compare_names);
    return arena->failed || names->failed ? error_no_memory(err) : status;
}

int folder_sync(const char *path, struct error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_from_errno(err, "sync", path) : 0;
}

static void remove_at(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR || depth > LIMIT_NESTING)
        return;
    /* A command may have made a folder that even its owner cannot empty. */
    fchmodat(parent, name, 0700, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        fd_drop(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!is_dots(entry->d_name))
            remove_at(fd, entry->d_name, depth + 1);
    closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void folder_remove(const char *path)
{
    remove_at(AT_FDCWD, path, 0);
}

int file_load(const char *path, size_t most, struct buffer *out, struct error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t got = fd < 0 ? -1 : 1; got;) {
        if (got < 0 && errno != EINTR)
            return error_from_errno(err, "read", path_base(path));
        size_t size = MIN(most - out->size, 16 * KIB);
        char *room = buffer_reserve(out, size + 1);
        if (!room)
            return error_no_memory(err);
        got = read(fd, room, size);
        out->size += (size_t)MAX(got, 0);
        out->data[out->size] = '\0';
    }
    return 0;
}

static int copy_folder(const char *from, const char *to, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_make(to, err) < 0 || folder_names(from, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        const char *inner_from = arena_printf(&arena, "%s/%s", from, name);
        const char *inner_to = arena_printf(&arena, "%s/%s", to, name);
        if (arena.failed)
            return error_no_memory(err);
        /* An editor's scratch file may go at any moment. */
        struct error failure = {0};
        if (file_copy(inner_from, inner_to, &failure) < 0 && failure.code != ENOENT)
            return error_copy(err, &failure);
    }
    return 0;
}

static int copy_link(const char *from, const char *to, struct error *err)
{
    struct path target = {0};
    return readlink(from, target.text, sizeof target.text - 1) < 0 || symlink(target.text, to) < 0
               ? error_from_errno(err, "copy", from)
               : 0;
}

int file_copy(const char *from, const char *to, struct error *err)
{
    struct stat status;
    if (lstat(from, &status) < 0)
        return error_from_errno(err, "copy", from);
    if (S_ISDIR(status.st_mode))
        return copy_folder(from, to, err);
    if (!S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? copy_link(from, to, err) : 0;
    SCOPED_FD source = open(from, O_RDONLY | O_CLOEXEC);
    SCOPED_FD copy =
        source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0777);
    ssize_t moved = copy < 0 ? -1 : 1;
    while (moved > 0)
        moved = sendfile(copy, source, NULL, 1024 * MIB);
    if (moved < 0 || futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) < 0)
        return error_from_errno(err, "copy", from);
    return 0;
}

static int write_to_file(struct output *output, struct text bytes, struct error *err)
{
    struct file_output *file = (struct file_output *)output;
    space_make_room(file->fd, bytes.size);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = pwrite(file->fd, bytes.data + done, bytes.size - done, (off_t)file->size);
        if (wrote < 0 && errno != EINTR)
            return error_from_errno(err, "write to", file->path.text);
        done += (size_t)MAX(wrote, 0);
        file->size += (size_t)MAX(wrote, 0);
    }
    return 0;
}

static bool restart_file(struct restartable *output)
{
    struct file_output *file = (struct file_output *)output;
    file->size = 0;
    return ftruncate(file->fd, 0) == 0;
}

/* Nobody sees the file before it is whole. */
static void hold_file(struct restartable *output)
{
}

int file_output_open(struct file_output *file, const char *path, struct error *err)
{
    *file = (struct file_output){{{write_to_file}, .restart = restart_file, .hold = hold_file},
                                 .path = path_of("%s", path)};
    file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->fd < 0 ? error_from_errno(err, "create", path_base(path)) : 0;
}

int file_output_commit(struct file_output *file, struct error *err)
{
    int status = fsync(file->fd) < 0 ? error_from_errno(err, "write to", file->path.text) : 0;
    file_output_close(file);
    return status;
}

void file_output_close(struct file_output *file)
{
    fd_drop(&file->fd);
    file->fd = -1;
}

static int write_to_memory(struct output *output, struct text bytes, struct error *err)
{
    struct buffer *gathered = ((struct memory_output *)output)->bytes;
    buffer_append_text(gathered, bytes);
    return buffer_check(gathered, err);
}

static bool restart_memory(struct restartable *output)
{
    ((struct memory_output *)output)->bytes->size = 0;
    return true;
}

struct memory_output memory_output_into(struct buffer *bytes)
{
    return (struct memory_output){{{write_to_memory}, .restart = restart_memory}, bytes};
}

static int forward(struct output *output, struct text bytes, struct error *err)
{
    struct output *to = ((struct forwarder *)output)->to;
    return to->write(to, bytes, err);
}

static bool never(struct restartable *output)
{
    return false;
}

struct forwarder forwarder_to(struct output *to)
{
    return (struct forwarder){{{forward}, .restart = never}, to};
}
