/* The FUSE requests. Each finds its tree and replies once; one that may wait is parked. */
#include "fs/ops.h"

#include "engine/base/files.h"
#include "engine/base/locks.h"
#include "fs/caller.h"
#include "fs/device.h"
#include "fs/generated.h"
#include "fs/parked.h"
#include "fs/pins.h"
#include "fs/tree_jobs.h"

#include <limits.h>
#include <stdlib.h>

/* Gives an answer that needs no result: here, or parked if a server or the inputs may hold it up.
 */
static void answer_soon(struct parked *parked, const char *path, bool lists)
{
    const struct tree *tree = tree_of(&path);
    if (tree->may_wait && tree->may_wait(mount_of(parked->request), path, lists))
        park(parked);
    else if (tree->reads_inputs)
        park_if_busy(parked);
    else
        parked->answer(parked);
}

/* To our own threads the mount does not exist, so it can lie inside its inputs. */
static int examine(fuse_req_t request, const char *path, struct examined *out)
{
    if (caller_is_us(fuse_req_ctx(request)->pid))
        return -ENOENT;
    const struct tree *tree = tree_of(&path);
    return tree->examine(mount_of(request), path, out);
}

static uint64_t version_of(const struct stat *status)
{
    return S_ISDIR(status->st_mode) ? 0 : status->st_ino;
}

int look_up(fuse_req_t request, const char *path, struct fuse_entry_param *entry)
{
    struct mount *mount = mount_of(request);
    struct examined found;
    int status = examine(request, path, &found);
    if (status < 0)
        return status;
    bool is_generated = found.kind >= NODE_PLACEHOLDER;
    struct node *node = is_generated ? pin_find(mount, fuse_req_ctx(request)->pid, path) : NULL;
    if (!node)
        node =
            nodes_take(&mount->nodes,
                       &(struct node){.kind = found.kind,
                                      .type = found.status.st_mode & S_IFMT,
                                      .version = version_of(&found.status),
                                      .path = path,
                                      .credentials = is_generated ? credentials_current() : NULL});
    if (!node)
        return -ENOMEM;
    entry->ino = node_id(&mount->nodes, node);
    entry->attr = is_generated ? generated_status(mount, node, &found) : found.status;
    entry->attr.st_ino = inode_number(path);
    /* Only the top folders are certain to stay; every other name is checked at each use. */
    entry->entry_timeout = S_ISDIR(node->type) && !strchr(path, '/') ? 3600 : 0;
    return 0;
}

void reply_entry(fuse_req_t request, const char *path)
{
    struct nodes *nodes = &mount_of(request)->nodes;
    struct fuse_entry_param entry = {0};
    nodes_prune(nodes, mount_of(request)->device);
    int status = look_up(request, path, &entry);
    if (status < 0)
        reply_failure(request, -status);
    else if (fuse_reply_entry(request, &entry) != 0)
        node_forget(nodes, node_of(nodes, entry.ino), 1);
}

static bool answer_lookup(struct parked *parked)
{
    reply_entry(parked->request, parked->text);
    return true;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const char *folder = node_for(request, parent)->path;
    SCOPED_BUFFER path = {0};
    buffer_printf(&path, "%s%s%s", folder, *folder ? "/" : "", name);
    if (path.failed)
        reply_failure(request, ENOMEM);
    else
        answer_soon(
            &(struct parked){.request = request, .text = path.data, .answer = answer_lookup},
            path.data, false);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t count)
{
    node_forget(&mount_of(request)->nodes, node_for(request, id), count);
    fuse_reply_none(request);
}

/* An open file stays itself when another takes its name. */
static int plain_status(fuse_req_t request, struct node *node, struct stat *out)
{
    struct nodes *nodes = &mount_of(request)->nodes;
    struct examined found = {0};
    int status = examine(request, node->path, &found);
    *out = found.status;
    if (status == 0 && (out->st_mode & S_IFMT) == node->type && version_of(out) == node->version)
        return 0;
    if (!node_use(nodes, node, -1))
        return status ? status : -ESTALE;
    status = fstat(node->fd, out) < 0 ? -errno : 0;
    node_release(nodes, node);
    return status;
}

void reply_plain_status(fuse_req_t request, struct node *node)
{
    struct stat attributes;
    int status = plain_status(request, node, &attributes);
    attributes.st_ino = inode_number(node->path);
    if (status == -ESTALE)
        fuse_reply_err(request, ESTALE);
    else if (status < 0)
        reply_failure(request, -status);
    else
        fuse_reply_attr(request, &attributes, 0);
}

static bool answer_getattr(struct parked *parked)
{
    reply_plain_status(parked->request, parked->node);
    return true;
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    if (node_is_generated(node))
        generated_getattr(request, node, file);
    else
        answer_soon(&(struct parked){.request = request, .node = node, .answer = answer_getattr},
                    node->path, false);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    char target[PATH_MAX + 1] = {0};
    const char *path = node_for(request, id)->path;
    const struct tree *tree = tree_of(&path);
    ssize_t size = tree->read_link(mount_of(request), path, target, PATH_MAX);
    if (size < 0)
        reply_failure(request, (int)-size);
    else
        fuse_reply_readlink(request, target);
}

int handle_open(struct nodes *nodes, struct node *node, int fd, struct fuse_file_info *file)
{
    struct stat status;
    int code = fstat(fd, &status) < 0 || version_of(&status) != node->version ? ESTALE
               : node_use(nodes, node, fcntl(fd, F_DUPFD_CLOEXEC, 0))         ? 0
                                                                              : EMFILE;
    file->fh = (uint64_t)fd;
    if (code)
        locks_close(fd);
    return -code;
}

void handle_close(struct nodes *nodes, struct node *node, const struct fuse_file_info *file)
{
    locks_close((int)file->fh);
    node_release(nodes, node);
}

static bool answer_open(struct parked *parked)
{
    struct mount *mount = mount_of(parked->request);
    const char *path = parked->node->path;
    const struct tree *tree = tree_of(&path);
    int fd = tree->open(mount, path, parked->file.flags);
    int status = fd < 0 ? fd : handle_open(&mount->nodes, parked->node, fd, &parked->file);
    if (status < 0)
        fuse_reply_err(parked->request, -status);
    else if (fuse_reply_open(parked->request, &parked->file) != 0)
        handle_close(&mount->nodes, parked->node, &parked->file);
    return true;
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    const char *path = node->path;
    bool writes = (file->flags & O_ACCMODE) != O_RDONLY || file->flags & O_TRUNC;
    file->direct_io = node->kind == NODE_CONTROL;
    if (writes && (tree_of(&path) != &jobs_tree || node_is_generated(node)))
        fuse_reply_err(request, EROFS);
    else if (node_is_generated(node))
        generated_open(request, node, file);
    else if (node->kind == NODE_CONTROL)
        fuse_reply_open(request, file);
    else
        answer_soon(
            &(struct parked){
                .request = request, .node = node, .file = *file, .answer = answer_open},
            node->path, false);
}

static bool answer_read(struct parked *parked)
{
    reply_from_file(parked->request, (int)parked->file.fh, parked->size, parked->offset);
    return true;
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    if (node_is_generated(node))
        generated_read(request, node, size, (uint64_t)offset, file);
    else if (node->kind == NODE_CONTROL)
        fuse_reply_buf(request, "", 0);
    else
        answer_soon(&(struct parked){.request = request,
                                     .node = node,
                                     .file = *file,
                                     .size = size,
                                     .offset = (uint64_t)offset,
                                     .answer = answer_read},
                    node->path, false);
}

/* No file has holes. A stream's end is not known, so it refuses to say where its data stops. */
static void on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
                     struct fuse_file_info *file)
{
    const struct node *node = node_for(request, id);
    struct stat status = {.st_size = (off_t)node->size};
    if (node_is_stream(node) || (node->kind == NODE_PLAIN && fstat(node->fd, &status) < 0))
        fuse_reply_err(request, EINVAL);
    else if (offset >= status.st_size)
        fuse_reply_err(request, ENXIO);
    else
        fuse_reply_lseek(request, whence == SEEK_DATA ? offset : status.st_size);
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    if (node->kind == NODE_PLAIN)
        handle_close(&mount_of(request)->nodes, node, file);
    else if (node_is_generated(node))
        generated_release(mount_of(request), node, file);
    fuse_reply_err(request, 0);
}

void folder_list_add(struct buffer *list, const char *name, mode_t type)
{
    buffer_append_byte(list, (char)((type & S_IFMT) >> 12));
    buffer_append(list, name, strlen(name) + 1);
}

static struct buffer *list_of_handle(const struct fuse_file_info *file)
{
    struct buffer *list;
    memcpy(&list, &file->fh, sizeof file->fh);
    return list;
}

static void list_free(struct buffer *list)
{
    if (list)
        buffer_free(list);
    free(list);
}

static bool answer_opendir(struct parked *parked)
{
    fuse_req_t request = parked->request;
    struct fuse_file_info *file = &parked->file;
    const char *path = parked->node->path;
    const struct tree *tree = tree_of(&path);
    struct buffer *list = calloc(1, sizeof *list);
    int status = -ENOMEM;
    if (list) {
        folder_list_add(list, ".", S_IFDIR);
        folder_list_add(list, "..", S_IFDIR);
        status = tree->list(mount_of(request), path, list);
        status = list->failed ? -ENOMEM : status;
    }
    file->fh = (uintptr_t)list;
    if (status < 0)
        reply_failure(request, -status);
    if (status < 0 || fuse_reply_open(request, file) != 0)
        list_free(list);
    return true;
}

static void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    answer_soon(
        &(struct parked){.request = request, .node = node, .file = *file, .answer = answer_opendir},
        node->path, true);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    const struct buffer *list = list_of_handle(file);
    const char *folder = node_for(request, id)->path;
    SCOPED_BUFFER reply = {0};
    SCOPED_BUFFER path = {0};
    buffer_reserve(&reply, size);
    for (size_t at = (size_t)offset; at + 1 < list->size && !reply.failed;) {
        const char *name = list->data + at + 1;
        path.size = 0;
        buffer_printf(&path, "%s%s%s", folder, *folder ? "/" : "", name);
        struct stat status = {.st_mode = (mode_t)list->data[at] << 12,
                              .st_ino = inode_number(path.failed ? name : path.data)};
        at += strlen(name) + 2;
        size_t used = fuse_add_direntry(request, reply.data + reply.size, size - reply.size, name,
                                        &status, (off_t)at);
        if (used > size - reply.size)
            break;
        reply.size += used;
    }
    if (reply.failed)
        reply_failure(request, ENOMEM);
    else
        fuse_reply_buf(request, reply.data, reply.size);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    list_free(list_of_handle(file));
    fuse_reply_err(request, 0);
}

static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
    struct statvfs disk = {.f_bsize = 4096, .f_frsize = 4096, .f_namemax = LIMIT_STEP_BYTES};
    struct job_place place = job_place_of(mount_of(request), node_for(request, id)->path);
    /* Some editors will not save where they see no room. */
    if (place.part != PART_OUTSIDE)
        statvfs(mount_of(request)->setup->state_folder, &disk);
    fuse_reply_statfs(request, &disk);
}

static void on_init(void *mount, struct fuse_conn_info *connection)
{
    /* Asking for a file's attributes before each read would run its query again. */
    connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
    connection->want |= connection->capable & FUSE_CAP_SPLICE_WRITE;
    device_allow_parallel_lookups();
}

const struct fuse_lowlevel_ops mount_ops = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .lseek = on_lseek,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_releasedir,
    .statfs = on_statfs,
    .access = on_access,
    .create = on_create,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .mknod = on_mknod,
    .link = on_link,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .rename = on_rename,
    .setattr = on_setattr,
    .write = on_write,
    .fsync = on_fsync,
};
