#include "formats/io/local.h"

#include "engine/base/buffer.h"
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/locks.h"
#include "engine/base/waiting.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

struct root {
    int fd;
    char *path;
};

struct local_store {
    struct store base;
    struct buffer excluded; /* struct identity */
    int count;
    struct root roots[];
};

struct local_stream {
    struct stream base;
    int fd;
    const char *path;
};

static struct identity identity_of(const struct stat *status)
{
    return (struct identity){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             nanos_of(status->st_mtim), nanos_of(status->st_ctim)};
}

bool local_store_locate(struct store *base, const char *path, struct local_place *out)
{
    const struct local_store *store = (struct local_store *)base;
    int root = 0;
    if (store->count > 1) {
        struct text name = {path, strcspn(path, "/")};
        while (root < store->count && !text_is(name, path_base(store->roots[root].path)))
            root++;
        if (root == store->count)
            return false;
        path += name.size + (path[name.size] == '/');
    }
    *out = (struct local_place){store->roots[root].fd, *path ? path : "."};
    return true;
}

static int failed(const char *action, const char *path, struct error *err)
{
    if (errno == ENOTDIR || errno == ENAMETOOLONG)
        errno = ENOENT;
    return error_from_errno(err, action, *path ? path : "the input folder");
}

/* Returns -1 with errno set on failure. */
static int examine(const struct local_store *store, struct local_place place,
                   struct store_entry *out)
{
    struct stat status, target;
    if (fstatat(place.folder, place.path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && fstatat(place.folder, place.path, &target, 0) == 0)
        status = target;
    *out = (struct store_entry){.kind = S_ISREG(status.st_mode)   ? ENTRY_FILE
                                        : S_ISDIR(status.st_mode) ? ENTRY_FOLDER
                                                                  : ENTRY_OTHER,
                                .is_link = is_link,
                                .identity = identity_of(&status)};
    for (size_t i = 0; i < BUFFER_COUNT(&store->excluded, struct identity); i++) {
        const struct identity *excluded = BUFFER_ITEMS(&store->excluded, struct identity) + i;
        if (excluded->device == status.st_dev && excluded->inode == status.st_ino) {
            errno = ENOENT;
            return -1;
        }
    }
    return 0;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct local_place place;
    *out = (struct store_entry){.kind = ENTRY_FOLDER};
    errno = ENOENT;
    if (local_store_locate(store, path, &place)
            ? examine((struct local_store *)store, place, out) < 0
            : *path)
        return failed("examine", path, err);
    return 0;
}

static int list_roots(const struct local_store *store, store_visitor *visit, void *context)
{
    int status = 0;
    for (int root = 0; root < store->count && status == 0; root++)
        status = visit(context, path_base(store->roots[root].path),
                       &(struct store_entry){.kind = ENTRY_FOLDER});
    return status;
}

static int open_path(struct store *store, const char *path, int flags)
{
    struct local_place place;
    errno = ENOENT;
    /* O_NONBLOCK: a file that has just become a pipe must not hang a worker. */
    return local_store_locate(store, path, &place)
               ? openat(place.folder, place.path, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK)
               : -1;
}

static int list(struct store *base, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    const struct local_store *store = (struct local_store *)base;
    if (store->count > 1 && !*path)
        return list_roots(store, visit, context);
    int fd = open_path(base, path, O_DIRECTORY), status = 0;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        status = failed("list", path, err);
        fd_drop(&fd);
        return status;
    }
    for (const struct dirent *item; status == 0 && (errno = 0, item = readdir(folder));) {
        struct store_entry entry;
        if (!strcmp(item->d_name, ".") || !strcmp(item->d_name, ".."))
            continue;
        if (examine(store, (struct local_place){fd, item->d_name}, &entry) == 0)
            status = visit(context, item->d_name, &entry);
        else if (errno != ENOENT)
            break;
    }
    if (status == 0 && errno)
        status = failed("list", path, err);
    closedir(folder);
    return status;
}

static ssize_t read_at(struct stream *base, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    const struct local_stream *stream = (struct local_stream *)base;
    if (patience_is_over())
        return error_set(err, ECANCELED, "cancelled");
    ssize_t got = file_read_at(stream->fd, to, size, offset);
    return got < 0 ? error_from_errno(err, "read", stream->path) : got;
}

static int identify(struct stream *base, struct identity *out, struct error *err)
{
    const struct local_stream *stream = (struct local_stream *)base;
    struct stat status;
    if (fstat(stream->fd, &status) < 0)
        return error_from_errno(err, "examine", stream->path);
    *out = identity_of(&status);
    return 0;
}

static void close_stream(struct stream *stream)
{
    locks_close(((struct local_stream *)stream)->fd);
    free(stream);
}

static int open_stream(struct store *store, const char *path, struct stream **out,
                       struct error *err)
{
    int fd = open_path(store, path, 0);
    if (fd < 0)
        return failed("open", path, err);
    struct local_stream *stream = malloc(sizeof *stream);
    if (!stream) {
        close(fd);
        return error_no_memory(err);
    }
    *stream = (struct local_stream){{read_at, identify, .close = close_stream}, fd, path};
    *out = &stream->base;
    return 0;
}

const char *local_store_full_path(struct store *base, const char *path, struct arena *arena)
{
    struct local_place place;
    if (base->open != open_stream || !local_store_locate(base, path, &place))
        return NULL;
    const struct root *root = ((struct local_store *)base)->roots;
    while (root->fd != place.folder)
        root++;
    return arena_printf(arena, "%s/%s", root->path, place.path);
}

static int add_root(struct local_store *store, const char *folder, struct error *err)
{
    struct root *root = &store->roots[store->count++];
    root->fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0 || !(root->path = realpath(folder, NULL)))
        return error_from_errno(err, "open", folder);
    for (const struct root *other = store->roots; other < root; other++)
        if (!strcmp(path_base(other->path), path_base(root->path)))
            return error_set(err, EINVAL, "two input folders are both named \"%s\"",
                             path_base(root->path));
    return 0;
}

struct store *local_store_open(char *const *folders, int count, struct error *err)
{
    struct local_store *store = calloc(1, sizeof *store + (size_t)count * sizeof store->roots[0]);
    if (!store) {
        error_no_memory(err);
        return NULL;
    }
    store->base = (struct store){.stat = stat_path, .list = list, .open = open_stream};
    for (int i = 0; i < count; i++) {
        if (add_root(store, folders[i], err) < 0) {
            local_store_close(&store->base);
            return NULL;
        }
    }
    return &store->base;
}

int local_store_exclude(struct store *base, const char *folder, struct error *err)
{
    struct local_store *store = (struct local_store *)base;
    struct stat status;
    if (stat(folder, &status) < 0)
        return error_from_errno(err, "examine", folder);
    struct identity identity = identity_of(&status);
    buffer_append(&store->excluded, &identity, sizeof identity);
    return buffer_check(&store->excluded, err);
}

void local_store_close(struct store *base)
{
    struct local_store *store = (struct local_store *)base;
    if (!store)
        return;
    for (int root = 0; root < store->count; root++) {
        fd_drop(&store->roots[root].fd);
        free(store->roots[root].path);
    }
    buffer_free(&store->excluded);
    free(store);
}
