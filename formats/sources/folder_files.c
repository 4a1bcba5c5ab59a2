#include "formats/sources/folder_files.h"

#include "engine/base/files.h"
#include "formats/stores/local/local.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct folder_file {
    struct new_file base;
    struct output output;
    const char *path;
    struct path draft; /* within the folder */
    int folder, fd;
};

int folder_enter(int parent, const char *name, bool may_make)
{
    if (may_make && (mkdirat(parent, name, 0777) == 0 ? fsync(parent) < 0 : errno != EEXIST))
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int folder_open_parent(struct store *store, const char *path, bool may_make)
{
    struct local_place root;
    char name[NAME_MAX + 2];
    local_store_locate(store, "", &root);
    int folder = folder_enter(root.folder, ".", false);
    for (const char *at = path, *end; folder >= 0 && (end = strchr(at, '/')); at = end + 1) {
        snprintf(name, sizeof name, "%.*s", (int)(end - at), at);
        SCOPED_FD parent = folder;
        folder = folder_enter(parent, name, may_make);
    }
    return folder;
}

int folder_write(int fd, struct text bytes, const char *path, struct error *err)
{
    space_make_room(fd, bytes.size);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = write(fd, bytes.data + done, bytes.size - done);
        if (wrote < 0 && errno != EINTR)
            return error_from_errno(err, "write", path);
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

static int write_draft(struct output *output, struct text bytes, struct error *err)
{
    const struct folder_file *self = CONTAINER_OF(output, struct folder_file, output);
    return folder_write(self->fd, bytes, self->path, err);
}

static int finish(struct new_file *file, struct error *err)
{
    const struct folder_file *self = (struct folder_file *)file;
    if (fsync(self->fd) < 0 ||
        renameat(self->folder, self->draft.text, self->folder, path_base(self->path)) < 0 ||
        fsync(self->folder) < 0)
        return error_from_errno(err, "write", self->path);
    return 0;
}

static void close_file(struct new_file *file)
{
    struct folder_file *self = (struct folder_file *)file;
    if (self->fd >= 0)
        unlinkat(self->folder, self->draft.text, 0);
    fd_drop(&self->fd);
    fd_drop(&self->folder);
    free(self);
}

int folder_create_file(struct source *source, const char *path, struct new_file **out,
                       struct error *err)
{
    struct folder_file *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct folder_file){{&self->output, finish, close_file},
                                 {write_draft},
                                 path,
                                 draft_path_of(path_base(path)),
                                 .fd = -1};
    if ((self->folder = folder_open_parent(source->store, path, true)) < 0 ||
        (self->fd = openat(self->folder, self->draft.text,
                           O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666)) < 0) {
        error_record_errno(err, "write", path);
        close_file(&self->base);
        return error_status(err);
    }
    *out = &self->base;
    return 0;
}

int folder_remove_file(struct source *source, const char *path, struct error *err)
{
    SCOPED_FD folder = folder_open_parent(source->store, path, false);
    if ((folder < 0 || unlinkat(folder, path_base(path), 0) < 0 || fsync(folder) < 0) &&
        errno != ENOENT)
        return error_from_errno(err, "remove", path);
    return 0;
}
