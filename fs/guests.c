#include "fs/guests.h"

#include "fs/caller.h"
#include "fs/ops.h"
#include "fs/parked.h"

static struct store *chosen(struct store *base)
{
    const struct guest_store *store = (struct guest_store *)base;
    return credentials_current() ? store->of_guests : store->of_owner;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    return chosen(store)->stat(chosen(store), path, out, err);
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    return chosen(store)->list(chosen(store), path, visit, context, err);
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return chosen(store)->open(chosen(store), path, out, err);
}

struct guest_store guest_store_of(struct store *of_owner, struct store *of_guests)
{
    return (struct guest_store){
        {.stat = stat_path, .list = list, .open = open_path}, of_owner, of_guests};
}

static bool is_guest(fuse_req_t request)
{
    return fuse_req_ctx(request)->uid != mount_of(request)->owner;
}

/* Adopts the caller's credentials, or else replies. With unknown groups, none could shut a guest
 * out. */
static bool identify(fuse_req_t request)
{
    if (!is_guest(request))
        return true;
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    SCOPED_BUFFER groups = {0};
    bool is_known = caller_groups(caller->pid, caller->uid, &groups);
    credentials_adopt(is_known
                          ? credentials_find(caller->uid, caller->gid, BUFFER_ITEMS(&groups, gid_t),
                                             BUFFER_COUNT(&groups, gid_t))
                          : NULL);
    if (!credentials_current())
        reply_failure(request, is_known || groups.failed ? ENOMEM : EACCES);
    return credentials_current();
}

/* The same, for a request that reads the node or looks into it. */
static bool admit(fuse_req_t request, fuse_ino_t id)
{
    if (!is_guest(request) || !path_is_owners(node_for(request, id)->path))
        return identify(request);
    fuse_reply_err(request, EACCES);
    return false;
}

/* The same, for a request that changes the node or what is in it. */
static bool admit_change(fuse_req_t request, fuse_ino_t id)
{
    if (!is_guest(request))
        return true;
    fuse_reply_err(request, path_is_owners(node_for(request, id)->path) ? EACCES : EROFS);
    return false;
}

#define UNWRAP(...) __VA_ARGS__
#define GUARDED(call, check, parameters, arguments)                                                \
    static void guarded_##call(fuse_req_t request, UNWRAP parameters)                              \
    {                                                                                              \
        if (check)                                                                                 \
            mount_ops.call(request, UNWRAP arguments);                                             \
        credentials_adopt(NULL);                                                                   \
    }

typedef struct fuse_file_info file_info;

// clang-format off
GUARDED(getattr, identify(request), (fuse_ino_t id, file_info *file), (id, file))
GUARDED(lookup, admit(request, id), (fuse_ino_t id, const char *name), (id, name))
GUARDED(readlink, admit(request, id), (fuse_ino_t id), (id))
GUARDED(open, admit(request, id), (fuse_ino_t id, file_info *file), (id, file))
GUARDED(opendir, admit(request, id), (fuse_ino_t id, file_info *file), (id, file))
GUARDED(statfs, admit(request, id), (fuse_ino_t id), (id))
GUARDED(access, admit(request, id), (fuse_ino_t id, int mask), (id, mask))
GUARDED(create, admit_change(request, id),
        (fuse_ino_t id, const char *name, mode_t mode, file_info *file), (id, name, mode, file))
GUARDED(mkdir, admit_change(request, id),
        (fuse_ino_t id, const char *name, mode_t mode), (id, name, mode))
GUARDED(symlink, admit_change(request, id),
        (const char *target, fuse_ino_t id, const char *name), (target, id, name))
GUARDED(unlink, admit_change(request, id), (fuse_ino_t id, const char *name), (id, name))
GUARDED(rmdir, admit_change(request, id), (fuse_ino_t id, const char *name), (id, name))
GUARDED(rename, admit_change(request, id),
        (fuse_ino_t id, const char *name, fuse_ino_t new_id, const char *new_name, unsigned flags),
        (id, name, new_id, new_name, flags))
GUARDED(setattr, admit_change(request, id),
        (fuse_ino_t id, struct stat *wanted, int changes, file_info *file),
        (id, wanted, changes, file))

struct fuse_lowlevel_ops guests_ops(void)
// clang-format on
{
    return (struct fuse_lowlevel_ops){
        .getattr = guarded_getattr,
        .lookup = guarded_lookup,
        .readlink = guarded_readlink,
        .open = guarded_open,
        .opendir = guarded_opendir,
        .statfs = guarded_statfs,
        .access = guarded_access,
        .create = guarded_create,
        .mkdir = guarded_mkdir,
        .symlink = guarded_symlink,
        .unlink = guarded_unlink,
        .rmdir = guarded_rmdir,
        .rename = guarded_rename,
        .setattr = guarded_setattr,
        /* These name no file, always refuse, or act on one that is open. */
        .init = mount_ops.init,
        .forget = mount_ops.forget,
        .mknod = mount_ops.mknod,
        .link = mount_ops.link,
        .read = mount_ops.read,
        .write = mount_ops.write,
        .lseek = mount_ops.lseek,
        .fsync = mount_ops.fsync,
        .release = mount_ops.release,
        .readdir = mount_ops.readdir,
        .releasedir = mount_ops.releasedir,
    };
}
