#include "formats/stores/local/local.h"

#include "engine/base/buffer.h"
#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/base/files.h"
#include "engine/base/locks.h"
#include "engine/base/waiting.h"
#include "formats/stores/local/walk.h"
#include "formats/stores/local/writers.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct root {
    int fd;
    char *path;
};

struct local_store {
    struct store base;
    struct buffer excluded; /* struct exclusion */
    int count;
    struct root roots[];
};

struct local_stream {
    struct stream base;
    int fd;
    const char *path;
    atomic_uint users;
    atomic_bool is_settled;
};

static struct identity identity_of(const struct stat *status)
{
    return (struct identity){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             nanos_of(status->st_mtim), nanos_of(status->st_ctim)};
}

/* Moves the path to below its root. NULL for the root above several folders, or no folder. */
static const struct root *root_of(const struct local_store *store, const char **path)
{
    if (store->count == 1)
        return store->roots;
    struct text name = {*path, strcspn(*path, "/")};
    for (const struct root *root = store->roots; root < store->roots + store->count; root++) {
        if (text_is(name, path_base(root->path))) {
            *path += name.size + ((*path)[name.size] == '/');
            return root;
        }
    }
    return NULL;
}

bool local_store_locate(struct store *store, const char *path, struct local_place *out)
{
    const struct root *root = root_of((struct local_store *)store, &path);
    if (root)
        *out = (struct local_place){root->fd, *path ? path : "."};
    return root;
}

static bool is_top_of_several(const struct store *store, const char *path)
{
    return !*path && ((const struct local_store *)store)->count > 1;
}

static int absence_as_enoent(void)
{
    if (errno == ENOTDIR || errno == ENAMETOOLONG || errno == WALK_EXCLUDED)
        errno = ENOENT;
    return errno;
}

static int failed(const char *action, const char *path, struct error *err)
{
    absence_as_enoent();
    return error_from_errno(err, action, *path ? path : "the input folder");
}

/* The root's descriptor would take a guest past the folders above it. */
static bool may_reach(const struct root *root)
{
    struct stat named, held;
    return !credentials_current() ||
           (stat(root->path, &named) == 0 && fstat(root->fd, &held) == 0 &&
            named.st_dev == held.st_dev && named.st_ino == held.st_ino);
}

/* Sets `end` in any case. Here and below, a failure is -1 with errno set. */
static int reach(struct store *base, const char *path, bool has_credentials, struct walk_end *end)
{
    const struct local_store *store = (struct local_store *)base;
    const struct root *root = root_of(store, &path);
    *end = walk_from(root ? root->fd : -1, &store->excluded);
    if (root && has_credentials && may_reach(root))
        return walk_from_cursor(end, folder_cursor_current(), root, path);
    errno = root ? EACCES : ENOENT;
    return -1;
}

static int describe(struct walk_end *end, struct store_entry *out)
{
    struct stat status = end->status;
    bool is_link = S_ISLNK(status.st_mode);
    if (walk_follow(end) == 0)
        status = end->status;
    else if (errno == WALK_EXCLUDED)
        return -1;
    *out = (struct store_entry){.kind = S_ISREG(status.st_mode)   ? ENTRY_FILE
                                        : S_ISDIR(status.st_mode) ? ENTRY_FOLDER
                                                                  : ENTRY_OTHER,
                                .is_link = is_link,
                                .identity = identity_of(&status)};
    return 0;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    *out = (struct store_entry){.kind = ENTRY_FOLDER};
    if (is_top_of_several(store, path))
        return 0;
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    SCOPED_WALK_END end;
    if (reach(store, path, borrowed, &end) < 0 || describe(&end, out) < 0)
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
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    SCOPED_WALK_END end;
    if (reach(store, path, borrowed, &end) < 0 || (!(flags & O_NOFOLLOW) && walk_follow(&end) < 0))
        return -1;
    /* O_NONBLOCK: a file that has just become a pipe must not hang a worker. */
    return openat(end.folder, end.name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
}

static int examine_item(const struct local_store *store, int folder, const struct dirent *item,
                        struct store_entry *out)
{
    SCOPED_WALK_END end = walk_from(folder, &store->excluded);
    if ((item->d_type == DT_REG ? walk_to_file : walk_to)(&end, item->d_name) < 0)
        return -1;
    return describe(&end, out);
}

static int list(struct store *base, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    const struct local_store *store = (struct local_store *)base;
    if (is_top_of_several(base, path))
        return list_roots(store, visit, context);
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    int fd = borrowed ? open_path(base, path, O_DIRECTORY) : -1, status = 0;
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
        if (examine_item(store, fd, item, &entry) == 0)
            status = visit(context, item->d_name, &entry);
        else if (errno != ENOENT && errno != WALK_EXCLUDED)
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
    struct local_stream *stream = (struct local_stream *)base;
    if (cancel_is_requested())
        return error_cancelled(err);
    if (!stream->is_settled) {
        writers_settle(stream->fd);
        stream->is_settled = true;
    }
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

static void close_stream(struct stream *base)
{
    struct local_stream *stream = (struct local_stream *)base;
    if (--stream->users)
        return;
    locks_close(stream->fd);
    free(stream);
}

static int reopen(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err)
{
    ((struct local_stream *)stream)->users++;
    *out = stream;
    return 0;
}

static int descriptor(struct stream *stream)
{
    return ((struct local_stream *)stream)->fd;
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
    *stream = (struct local_stream){
        {read_at, identify, close_stream, .reopen = reopen, .descriptor = descriptor},
        fd,
        path,
        .users = 1};
    *out = &stream->base;
    return 0;
}

const char *local_store_full_path(struct store *store, const char *path, struct arena *arena)
{
    const struct root *root =
        store->open == open_stream ? root_of((struct local_store *)store, &path) : NULL;
    return root ? arena_printf(arena, "%s/%s", root->path, path) : NULL;
}

int local_store_lstat(struct store *store, const char *path, struct stat *out)
{
    if (is_top_of_several(store, path))
        return 0;
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    SCOPED_WALK_END end;
    if (reach(store, path, borrowed, &end) < 0)
        return -absence_as_enoent();
    *out = end.status;
    return describe(&end, &(struct store_entry){0}) < 0 ? -ENOENT : 0;
}

int local_store_open_file(struct store *store, const char *path)
{
    int fd = open_path(store, path, O_NOFOLLOW);
    return fd < 0 ? -absence_as_enoent() : fd;
}

ssize_t local_store_read_link(struct store *store, const char *path, char *target, size_t size)
{
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    SCOPED_WALK_END end;
    ssize_t got = reach(store, path, borrowed, &end) < 0
                      ? -1
                      : readlinkat(end.folder, end.name, target, size);
    return got < 0 ? -absence_as_enoent() : got;
}

int local_store_access(struct store *store, const char *path, int mask)
{
    if (is_top_of_several(store, path))
        return 0;
    SCOPED_CREDENTIALS borrowed = credentials_borrow();
    SCOPED_WALK_END end;
    if (reach(store, path, borrowed, &end) < 0 ||
        faccessat(end.folder, end.name, mask, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0)
        return -absence_as_enoent();
    return 0;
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

static int add_exclusion(struct local_store *store, const char *folder, int fd, struct error *err)
{
    struct stat status, parent;
    char real[PATH_MAX], above[PATH_MAX];
    if (fstat(fd, &status) < 0 || !realpath(folder, real))
        return error_from_errno(err, "examine", folder);
    snprintf(above, sizeof above, "%.*s", (int)(path_base(real) - real), real);
    if (stat(above, &parent) < 0)
        return error_from_errno(err, "examine", above);
    struct exclusion exclusion = {.fd = fd,
                                  .device = status.st_dev,
                                  .inode = status.st_ino,
                                  .folder_device = parent.st_dev,
                                  .folder_inode = parent.st_ino};
    snprintf(exclusion.name, sizeof exclusion.name, "%.*s", NAME_MAX, path_base(real));
    /* Elsewhere it may be a folder such as /scratch, which also holds data that links lead to. */
    for (const struct root *root = store->roots; root < store->roots + store->count; root++) {
        if (!strcmp(real, root->path))
            return error_set(err, EINVAL,
                             "%s is an input folder; name another, which may lie inside it",
                             folder);
        exclusion.covers_contents |= path_is_within(real, root->path);
    }
    buffer_append(&store->excluded, &exclusion, sizeof exclusion);
    return buffer_check(&store->excluded, err);
}

int local_store_exclude(struct store *base, const char *folder, struct error *err)
{
    int fd = open(folder, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, "examine", folder);
    int status = add_exclusion((struct local_store *)base, folder, fd, err);
    if (status < 0)
        close(fd);
    return status;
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
    for (size_t i = 0; i < BUFFER_COUNT(&store->excluded, struct exclusion); i++)
        close(BUFFER_ITEMS(&store->excluded, struct exclusion)[i].fd);
    buffer_free(&store->excluded);
    free(store);
}
