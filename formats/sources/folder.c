/*
 * A write goes to TOKEN.part in a hidden folder beside its destination. TOKEN.done is made next,
 * and then the part is renamed into place. So a token is committed exactly when its .done exists
 * and its .part does not, and that one rename commits the rows and the token together.
 */
#include "formats/sources/folder.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/waiting.h"
#include "formats/sources/file_write.h"
#include "formats/sources/folder_files.h"
#include "formats/sources/url.h"
#include "formats/stores/local/local.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define COMMIT_TOKENS_NAME ".siftfs"
#define ACL_NAME "system.posix_acl_access"

struct folder_delivery {
    struct delivery base;
    struct output draft;
    const struct write_order *order;
    struct file_write *write;
    int folder, commit_tokens;
    int part; /* locked for as long as its writer lives */
    char part_name[NAME_MAX + 1];
};

static int write_draft(struct output *output, struct text bytes, struct error *err)
{
    const struct folder_delivery *self = CONTAINER_OF(output, struct folder_delivery, draft);
    return folder_write(self->part, bytes, self->order->path, err);
}

struct done_name {
    char name[NAME_MAX + 1];
};

static struct done_name done_name_of(const char *part_name)
{
    struct done_name done;
    snprintf(done.name, sizeof done.name, "%.*s.done", (int)strcspn(part_name, "."), part_name);
    return done;
}

/* The .done goes first: alone, it would say that the part had been committed. */
static void abandon(int commit_tokens, const char *part_name)
{
    if (unlinkat(commit_tokens, done_name_of(part_name).name, 0) == 0 ? fsync(commit_tokens) == 0
                                                                      : errno == ENOENT)
        unlinkat(commit_tokens, part_name, 0);
}

static void abandon_orphans(int commit_tokens)
{
    struct dirent **entries = NULL;
    int count = scandirat(commit_tokens, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        SCOPED_FD part =
            name_has_extension(text_of(name), "part")
                ? openat(commit_tokens, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                : -1;
        if (part >= 0 && flock(part, LOCK_EX | LOCK_NB) == 0)
            abandon(commit_tokens, name);
        free(entries[i]);
    }
    free(entries);
}

static int lock_commit_tokens(const struct folder_delivery *self, struct error *err)
{
    while (flock(self->commit_tokens, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_from_errno(err, "lock the folder of", self->order->path);
        if (cancel_is_requested())
            return error_cancelled(err);
        nanosleep(&(struct timespec){.tv_nsec = 10 * NANOS_PER_MILLI}, NULL);
    }
    return 0;
}

static int open_commit_tokens(struct folder_delivery *self, struct store *store, bool may_make)
{
    fd_drop(&self->folder);
    self->folder = folder_open_parent(store, self->order->path, may_make);
    return self->commit_tokens =
               self->folder < 0 ? -1 : folder_enter(self->folder, COMMIT_TOKENS_NAME, may_make);
}

static bool is_committed(const struct folder_delivery *self)
{
    return faccessat(self->commit_tokens, done_name_of(self->part_name).name, F_OK, 0) == 0 &&
           faccessat(self->commit_tokens, self->part_name, F_OK, 0) < 0;
}

/* With an ACL, the group's bits are only its mask. The part may also have inherited one. */
static int copy_acl(const struct folder_delivery *self)
{
    char path[PATH_MAX], acl[XATTR_SIZE_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", self->folder, path_base(self->order->path));
    ssize_t size = getxattr(path, ACL_NAME, acl, sizeof acl);
    if (size >= 0)
        return fsetxattr(self->part, ACL_NAME, acl, (size_t)size, 0);
    if (errno == ENODATA && fremovexattr(self->part, ACL_NAME) == 0)
        return 0;
    return errno == ENODATA || errno == ENOTSUP ? 0 : -1;
}

/* The new file is never open to more users than the one that it replaces. Fails with errno set. */
static int copy_access(const struct folder_delivery *self, const struct stat *old)
{
    bool keeps_group = fchown(self->part, old->st_uid, old->st_gid) == 0 ||
                       fchown(self->part, -1, old->st_gid) == 0;
    if (keeps_group && copy_acl(self) < 0)
        return -1;
    return fchmod(self->part, old->st_mode & (keeps_group ? 0777 : 0707));
}

static int open_part(struct folder_delivery *self, struct error *err)
{
    struct stat old;
    if (lock_commit_tokens(self, err) < 0)
        return error_status(err);
    abandon_orphans(self->commit_tokens);
    bool replaces = fstatat(self->folder, path_base(self->order->path), &old, 0) == 0;
    self->part = openat(self->commit_tokens, self->part_name,
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (self->part < 0 || flock(self->part, LOCK_EX) < 0 || flock(self->commit_tokens, LOCK_UN) < 0)
        return error_from_errno(err, "start writing", self->order->path);
    return replaces && copy_access(self, &old) < 0
               ? error_from_errno(err, "start writing", self->order->path)
               : 0;
}

static int commit(struct delivery *delivery, struct error *err)
{
    struct folder_delivery *self = (struct folder_delivery *)delivery;
    const char *path = self->order->path;
    if (lock_commit_tokens(self, err) < 0 || file_write_finish(self->write, err) < 0)
        return error_status(err);
    if (fsync(self->part) < 0 || fsync(self->commit_tokens) < 0)
        return error_from_errno(err, "write", path);
    SCOPED_FD done = openat(self->commit_tokens, done_name_of(self->part_name).name,
                            O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (done < 0 || fsync(self->commit_tokens) < 0 ||
        renameat2(self->commit_tokens, self->part_name, self->folder, path_base(path),
                  self->order->mode == WRITE_CREATE ? RENAME_NOREPLACE : 0) < 0)
        return error_from_errno(err, "write", path);
    close(self->part);
    self->part = -1;
    return fsync(self->folder) < 0 || fsync(self->commit_tokens) < 0
               ? error_from_errno(err, "write", path)
               : 0;
}

static void close_delivery(struct delivery *delivery)
{
    struct folder_delivery *self = (struct folder_delivery *)delivery;
    if (self->part >= 0)
        abandon(self->commit_tokens, self->part_name);
    file_write_free(self->write);
    fd_drop(&self->part);
    fd_drop(&self->commit_tokens);
    fd_drop(&self->folder);
    free(self);
}

static int prepare(struct folder_delivery *self, struct store *store, const struct catalog *catalog,
                   struct error *err)
{
    const struct write_order *order = self->order;
    if (file_write_check_path(order->path, err) < 0)
        return error_status(err);
    if (open_commit_tokens(self, store, false) >= 0 && is_committed(self))
        return 1;
    if (file_write_begin(catalog, order, store, &self->draft, &self->base, &self->write, err) < 0)
        return error_status(err);
    if (self->commit_tokens < 0 && open_commit_tokens(self, store, true) < 0)
        return error_from_errno(err, "write in the folder of", order->path);
    return open_part(self, err);
}

static int deliver(struct source *source, const struct catalog *catalog,
                   const struct write_order *order, struct delivery **out, struct error *err)
{
    struct folder_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct folder_delivery){.base = {.commit = commit, .close = close_delivery},
                                     .draft = {write_draft},
                                     .order = order,
                                     .folder = -1,
                                     .commit_tokens = -1,
                                     .part = -1};
    snprintf(self->part_name, sizeof self->part_name, "%.200s.part", order->token);
    int status = prepare(self, source->store, catalog, err);
    if (status == 0)
        *out = &self->base;
    else
        close_delivery(&self->base);
    return status;
}

static void close_source(struct source *source)
{
    local_store_close(source->store);
    free(source);
}

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    SCOPED_ARENA arena = {0};
    char *path = (char *)url_local_path(settings, &arena, err);
    struct store *store = path ? local_store_open(&path, 1, err) : NULL;
    if (!store)
        return error_status(err);
    for (const char *const *hidden = settings->hidden; *hidden; hidden++)
        local_store_exclude(store, *hidden, &(struct error){0});
    struct source *source = malloc(sizeof *source);
    if (!source) {
        local_store_close(store);
        return error_no_memory(err);
    }
    *source = (struct source){.name = settings->name,
                              .writable = settings->writable,
                              .is_local = true,
                              .store = store,
                              .deliver = deliver,
                              .create_file = folder_create_file,
                              .remove_file = folder_remove_file,
                              .close = close_source};
    *out = source;
    return 0;
}

const struct scheme folder_scheme = {.names = {"file"}, .open = open_source};
