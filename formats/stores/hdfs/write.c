/*
 * A write goes to drafts/TOKEN/part in a hidden folder beside its destination. That folder TOKEN
 * then moves up out of drafts, and last the part is renamed into place. So a token is committed
 * exactly when its folder is up and empty, and one rename commits the rows and the token together.
 */
#include "engine/base/clock.h"
#include "engine/base/hash.h"
#include "formats/sources/file_write.h"
#include "formats/stores/hdfs/access.h"
#include "formats/stores/hdfs/upload.h"

#include <stdlib.h>

enum { ORPHAN_SECONDS = 7 * 24 * 3600, STALE_LOCK_SECONDS = 30 };

struct hdfs_delivery {
    struct delivery base;
    struct hdfs *hdfs;
    const struct write_order *order;
    struct file_write *write;
    struct hdfs_upload upload;
    const char *drafts, *draft, *prepared, *prepared_part, *lock;
    struct hdfs_status old; /* zeroed if there is no file yet */
    const char *leftover;   /* the folder to remove if this write goes no further; or NULL */
    bool holds_lock;
    struct arena arena;
};

static int remove_path(struct hdfs *hdfs, const char *path, struct error *err)
{
    return hdfs_do(hdfs, (struct hdfs_call){"DELETE", path, .operation = "DELETE&recursive=true"},
                   err);
}

/*
 * With an option, the NameNode's rename is atomic and gives a cause when it fails. HttpFS ignores
 * the option, never overwrites, and fails with status 200. So only a look tells that it happened.
 */
static int rename_path(struct hdfs_delivery *self, const char *from, const char *to, bool overwrite,
                       struct error *err)
{
    const char *destination = arena_printf(&self->arena, "%s/%s", self->hdfs->root, to);
    const char *operation =
        overwrite ? "RENAME&renameoptions=OVERWRITE" : "RENAME&renameoptions=NONE";
    if (!destination)
        return error_no_memory(err);
    return hdfs_do(
        self->hdfs,
        (struct hdfs_call){"PUT", from, operation, "destination", destination, .once = true}, err);
}

static int not_renamed(const struct hdfs_delivery *self, struct error *err)
{
    return error_set(err, EIO,
                     "%s/%s: the server did not rename the draft, perhaps because another writer "
                     "took the name; nothing was written, so start again",
                     self->hdfs->source.name, self->order->path);
}

/* A server that heeds the options refuses to rename what is not there, as the draft is not yet. */
static int check_overwrites(struct hdfs_delivery *self, struct error *err)
{
    struct error failure = {0};
    if (rename_path(self, self->upload.path, self->prepared_part, true, &failure) < 0)
        return failure.code == ENOENT ? 0 : error_copy(err, &failure);
    return error_set(
        err, EINVAL,
        "%s/%s exists, and this server, like any HttpFS, cannot put another file in its place in "
        "one step; write a new file, or name the NameNode's web port in the url",
        self->hdfs->source.name, self->order->path);
}

/* Its writer would lose what it has synced, and all that it writes afterwards. */
static int check_closed(struct hdfs_delivery *self, struct error *err)
{
    struct hdfs_status status;
    int exists = hdfs_find(self->hdfs, self->order->path, &status, err);
    int is_open = exists > 0 ? hdfs_is_open(self->hdfs, self->order->path, err) : exists;
    if (is_open <= 0)
        return is_open;
    return error_set(err, EBUSY,
                     "%s/%s is open for writing in another program; nothing was written, so start "
                     "again once it is closed, or write a new file. If that program has died, "
                     "`hdfs debug recoverLease` closes the file",
                     self->hdfs->source.name, self->order->path);
}

static int is_committed(struct hdfs_delivery *self, struct error *err)
{
    struct hdfs_status status;
    int has_part = hdfs_find(self->hdfs, self->prepared_part, &status, err);
    return has_part ? MIN(has_part, 0) : hdfs_find(self->hdfs, self->prepared, &status, err);
}

static int remove_if_orphan(void *context, const char *name, const struct hdfs_status *status)
{
    struct hdfs_delivery *self = context;
    const char *path = arena_printf(&self->arena, "%s/%s", self->drafts, name);
    if (path && status->entry.identity.modified_nanos <
                    clock_nanos(CLOCK_REALTIME) - ORPHAN_SECONDS * NANOS_PER_SECOND)
        remove_path(self->hdfs, path, &(struct error){0});
    return 0;
}

/* Held for a few requests, so a lock that stays has lost its writer. */
static int take_lock(struct hdfs_delivery *self, struct error *err)
{
    uint64_t holder = 0;
    for (int64_t seen_since = clock_nanos(CLOCK_MONOTONIC);;) {
        struct error failure = {0};
        struct hdfs_status lock;
        struct hdfs_upload upload = {
            .hdfs = self->hdfs, .path = self->lock, .operation = "CREATE&overwrite=false"};
        self->holds_lock = hdfs_upload_finish(&upload, &failure) == 0;
        hdfs_upload_free(&upload);
        if (failure.code != EEXIST)
            return self->holds_lock ? 0 : error_copy(err, &failure);
        if (http_pause(2, err) < 0 || hdfs_find(self->hdfs, self->lock, &lock, err) < 0)
            return error_status(err);
        int64_t now = clock_nanos(CLOCK_MONOTONIC);
        if (lock.entry.identity.inode != holder)
            seen_since = now;
        holder = lock.entry.identity.inode;
        if (now - seen_since > STALE_LOCK_SECONDS * NANOS_PER_SECOND &&
            remove_path(self->hdfs, self->lock, err) < 0)
            return error_status(err);
    }
}

static int finish_draft(struct hdfs_delivery *self, struct error *err)
{
    struct hdfs_status part;
    if (file_write_finish(self->write, err) < 0 || hdfs_upload_finish(&self->upload, err) < 0 ||
        hdfs_find(self->hdfs, self->upload.path, &part, err) < 0)
        return error_status(err);
    if (part.entry.identity.size != self->upload.size)
        return error_set(err, EIO, "%s/%s: the server did not keep all the bytes sent",
                         self->hdfs->source.name, self->order->path);
    if (!self->old.entry.identity.device)
        return 0;
    return hdfs_copy_access(self->hdfs, self->order->path, &self->old, self->upload.path, &part,
                            err);
}

static int check_unchanged(struct hdfs_delivery *self, struct error *err)
{
    struct hdfs_status now;
    if (hdfs_find(self->hdfs, self->order->path, &now, err) < 0)
        return error_status(err);
    if (!memcmp(&now.entry.identity, &self->old.entry.identity, sizeof now.entry.identity))
        return 0;
    return error_set(err, EBUSY,
                     "%s/%s was changed by another writer meanwhile; nothing was written, so start "
                     "again",
                     self->hdfs->source.name, self->order->path);
}

static int move_draft_up(struct hdfs_delivery *self, struct error *err)
{
    struct hdfs_status part;
    int status = rename_path(self, self->draft, self->prepared, false, err);
    int is_moved = status < 0 ? status : hdfs_find(self->hdfs, self->prepared_part, &part, err);
    if (is_moved <= 0)
        return is_moved < 0 ? is_moved : not_renamed(self, err);
    self->leftover = self->prepared;
    return 0;
}

static int rename_into_place(struct hdfs_delivery *self, bool overwrites, struct error *err)
{
    struct error failure = {0};
    if (rename_path(self, self->prepared_part, self->order->path, overwrites, &failure) < 0 &&
        (failure.code == EEXIST || failure.code == EACCES))
        return error_copy(err, &failure);
    /* A rename whose reply was lost may have happened, or may yet. The token's folder will tell. */
    self->leftover = NULL;
    if ((!failure.code || http_is_transient(&failure)) && is_committed(self, &failure) == 1)
        return 0;
    if (failure.code)
        return error_copy(err, &failure);
    self->leftover = self->prepared;
    return not_renamed(self, err);
}

static int publish(struct hdfs_delivery *self, struct error *err)
{
    bool overwrites = self->order->mode != WRITE_CREATE;
    if (hdfs_find(self->hdfs, self->order->path, &self->old, err) < 0 ||
        finish_draft(self, err) < 0 || move_draft_up(self, err) < 0 ||
        (overwrites && (take_lock(self, err) < 0 || check_closed(self, err) < 0)) ||
        (file_write_keeps_old_rows(self->order) && check_unchanged(self, err) < 0))
        return error_status(err);
    return rename_into_place(self, overwrites, err);
}

static int commit(struct delivery *delivery, struct error *err)
{
    struct hdfs_delivery *self = (struct hdfs_delivery *)delivery;
    if (!file_write_keeps_old_rows(self->order))
        return publish(self, err);
    if (http_lock(&self->hdfs->merge_lock, err) < 0)
        return error_status(err);
    int status = publish(self, err);
    pthread_mutex_unlock(&self->hdfs->merge_lock);
    return status;
}

static void close_delivery(struct delivery *delivery)
{
    struct hdfs_delivery *self = (struct hdfs_delivery *)delivery;
    hdfs_upload_free(&self->upload);
    {
        SCOPED_GRACE grace;
        http_grace_begin(&grace);
        if (self->holds_lock)
            remove_path(self->hdfs, self->lock, &(struct error){0});
        if (self->leftover)
            remove_path(self->hdfs, self->leftover, &(struct error){0});
    }
    file_write_free(self->write);
    arena_free(&self->arena);
    free(self);
}

/* Each user has a hidden folder, since one could not write in another's. */
static int name_paths(struct hdfs_delivery *self, struct error *err)
{
    struct arena *arena = &self->arena;
    const char *path = self->order->path, *base = path_base(path), *token = self->order->token;
    int folder_size = (int)(base - path);
    const char *commit_tokens =
        arena_printf(arena, "%.*s.siftfs-%s", folder_size, path, self->hdfs->user);
    if (!commit_tokens)
        return error_no_memory(err);
    self->drafts = arena_printf(arena, "%s/_drafts", commit_tokens);
    self->draft = arena_printf(arena, "%s/_drafts/%s", commit_tokens, token);
    self->upload.path = arena_printf(arena, "%s/_drafts/%s/part", commit_tokens, token);
    self->prepared = arena_printf(arena, "%s/%s", commit_tokens, token);
    self->prepared_part = arena_printf(arena, "%s/%s/part", commit_tokens, token);
    self->lock = arena_printf(arena, "%.*s.siftfs-%016llx.lock", folder_size, path,
                              (unsigned long long)XXH3_64bits(base, strlen(base)));
    return arena->failed ? error_no_memory(err) : 0;
}

static int prepare(struct hdfs_delivery *self, const struct catalog *catalog, struct error *err)
{
    struct hdfs *hdfs = self->hdfs;
    const char *path = self->order->path;
    if (file_write_check_path(path, err) < 0 || name_paths(self, err) < 0 ||
        hdfs_check_path(path, err) < 0)
        return error_status(err);
    int committed = is_committed(self, err);
    if (committed)
        return committed;
    if (file_write_begin(catalog, self->order, &hdfs->store, &self->upload.output, &self->base,
                         &self->write, err) < 0 ||
        remove_path(hdfs, self->prepared, err) < 0 || remove_path(hdfs, self->draft, err) < 0)
        return error_status(err);
    int exists = hdfs_find(hdfs, path, &self->old, err);
    if (exists < 0 ||
        (exists && (check_overwrites(self, err) < 0 || check_closed(self, err) < 0)) ||
        hdfs_do(hdfs, (struct hdfs_call){"PUT", self->draft, .operation = "MKDIRS"}, err) < 0)
        return error_status(err);
    self->leftover = self->draft;
    self->upload.operation = exists ? "CREATE&permission=600" : "CREATE";
    return hdfs_list(hdfs, self->drafts, remove_if_orphan, self, err);
}

int hdfs_deliver(struct source *source, const struct catalog *catalog,
                 const struct write_order *order, struct delivery **out, struct error *err)
{
    struct hdfs *hdfs = (struct hdfs *)source;
    struct hdfs_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct hdfs_delivery){.base = {.commit = commit, .close = close_delivery},
                                   .hdfs = hdfs,
                                   .order = order,
                                   .upload = {.output = {hdfs_upload_write}, .hdfs = hdfs}};
    int status = prepare(self, catalog, err);
    if (status == 0)
        *out = &self->base;
    else
        close_delivery(&self->base);
    return status;
}
