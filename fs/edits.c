/* Changing jobs/. Editors save by making other names and renaming, so all of that is passed on. */
#include "engine/base/files.h"
#include "engine/base/utf8.h"
#include "formats/stores/local/local.h"
#include "fs/caller.h"
#include "fs/ops.h"
#include "fs/parked.h"
#include "fs/tree_jobs.h"

#include <fnmatch.h>
#include <stdio.h>

/* A name in a folder that the kernel knows. */
struct named {
    struct path path;
    struct job_place place;
};

static void find_named(fuse_req_t request, fuse_ino_t parent, const char *name, struct named *out)
{
    const char *folder = node_for(request, parent)->path;
    out->path = path_join(folder, name);
    out->place = job_place_of(mount_of(request), out->path.text);
    if (out->place.part == PART_TOP)
        out->place.part = PART_OUTSIDE;
}

/* Why nothing may be done there that is done to a job's own file, or 0. */
static int refusal(const struct job_place *place)
{
    return place->part == PART_FILE ? 0 : place->part == PART_OUTSIDE ? -EROFS : -EPERM;
}

static int outcome(int result)
{
    return result < 0 ? -errno : 0;
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file)
{
    struct nodes *nodes = &mount_of(request)->nodes;
    struct fuse_entry_param entry = {0};
    struct named new;
    find_named(request, parent, name, &new);
    int flags = (file->flags & (O_ACCMODE | O_APPEND | O_TRUNC | O_EXCL)) | O_NOFOLLOW | O_CLOEXEC;
    int fd = -1, status = refusal(&new.place);
    if (status == 0)
        status = outcome(fd = open(new.place.real.text, flags | O_CREAT, mode & 0777));
    if (status == 0 && (status = outcome(fchmod(fd, mode & 0777))) == 0)
        status = look_up(request, new.path.text, &entry);
    if (status < 0) {
        fd_drop(&fd);
        fuse_reply_err(request, -status);
        return;
    }
    struct node *node = node_of(nodes, entry.ino);
    if ((status = handle_open(nodes, node, fd, file)) < 0)
        fuse_reply_err(request, -status);
    else if ((status = fuse_reply_create(request, &entry, file)) != 0)
        handle_close(nodes, node, file);
    if (status)
        node_forget(nodes, node, 1);
}

static void reply_made(fuse_req_t request, const struct named *made, int status)
{
    if (status < 0)
        fuse_reply_err(request, -status);
    else
        reply_entry(request, made->path.text);
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    struct mount *mount = mount_of(request);
    struct named new;
    struct error err = {0};
    find_named(request, parent, name, &new);
    int status =
        new.place.part == PART_JOB ? jobs_create(mount->jobs, name, &err) : refusal(&new.place);
    if (status == 0 && new.place.part == PART_FILE)
        status = outcome(mkdir(new.place.real.text, mode & 0777));
    if (err.code)
        mount_note_failure(mount, "", new.path.text, &err);
    reply_made(request, &new, status);
}

void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    struct named new;
    find_named(request, parent, name, &new);
    int status = refusal(&new.place);
    reply_made(request, &new, status ? status : outcome(symlink(target, new.place.real.text)));
}

void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
    struct named new;
    find_named(request, parent, name, &new);
    fuse_reply_err(request, new.place.part == PART_OUTSIDE ? EROFS : EPERM);
}

void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    on_mknod(request, parent, name, 0, 0);
}

/* During a run only saving may remove a file, so that `rm -r` removes nothing. */
static bool is_part_of_saving(fuse_req_t request, const struct job_place *place)
{
    static const char *const scratch[] = {"*~",  ".*.sw*", "[0-9][0-9][0-9][0-9]",
                                          ".#*", "#*#",    "sed??????"};
    pid_t caller = fuse_req_ctx(request)->pid;
    bool is_saving = caller_is(caller, "mv");
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        is_saving |= !fnmatch(scratch[i], place->name, 0);
    return is_saving && place->part == PART_FILE && !caller_is(caller, "rm");
}

/* The control files stay as long as the job does, but `rm -r` has to get past them. */
static int remove_named(fuse_req_t request, const struct job_place *place, int flags)
{
    struct jobs *jobs = mount_of(request)->jobs;
    if (place->part == PART_OUTSIDE)
        return -EROFS;
    if (jobs_is_running(jobs, place->job) && !is_part_of_saving(request, place))
        return -EBUSY;
    switch (place->part) {
    case PART_FILE:
        return outcome(unlinkat(AT_FDCWD, place->real.text, flags));
    case PART_OUTPUT:
        return jobs_remove_output(jobs, place->job, place->name, &(struct error){0});
    case PART_JOB:
        return jobs_remove(jobs, place->job, &(struct error){0});
    default:
        return 0;
    }
}

void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct named old;
    find_named(request, parent, name, &old);
    fuse_reply_err(request, -remove_named(request, &old.place, 0));
}

void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct named old;
    find_named(request, parent, name, &old);
    fuse_reply_err(request, -remove_named(request, &old.place, AT_REMOVEDIR));
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    struct named old, new;
    find_named(request, parent, name, &old);
    find_named(request, new_parent, new_name, &new);
    int status = refusal(&old.place) ? refusal(&old.place) : refusal(&new.place);
    if (status == 0)
        status =
            outcome(renameat2(AT_FDCWD, old.place.real.text, AT_FDCWD, new.place.real.text, flags));
    fuse_reply_err(request, -status);
}

static struct timespec time_to_set(int changes, int given, int now, struct timespec time)
{
    if (changes & now)
        return (struct timespec){.tv_nsec = UTIME_NOW};
    return changes & given ? time : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int set_attributes(const char *path, int at_flags, const struct stat *wanted, int changes)
{
    struct timespec times[] = {
        time_to_set(changes, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted->st_atim),
        time_to_set(changes, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted->st_mtim)};
    uid_t user = changes & FUSE_SET_ATTR_UID ? wanted->st_uid : (uid_t)-1;
    gid_t group = changes & FUSE_SET_ATTR_GID ? wanted->st_gid : (gid_t)-1;
    if ((changes & FUSE_SET_ATTR_MODE &&
         fchmodat(AT_FDCWD, path, wanted->st_mode & 0777, at_flags) < 0) ||
        (changes & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID) &&
         fchownat(AT_FDCWD, path, user, group, at_flags) < 0) ||
        (changes & FUSE_SET_ATTR_SIZE && truncate(path, wanted->st_size) < 0))
        return -errno;
    return outcome(utimensat(AT_FDCWD, path, times, at_flags));
}

/* An open file may have lost its name by now. */
static int set_file_attributes(struct nodes *nodes, struct node *node,
                               const struct job_place *place, const struct stat *wanted,
                               int changes)
{
    if (!node_use(nodes, node, -1))
        return set_attributes(place->real.text, AT_SYMLINK_NOFOLLOW, wanted, changes);
    int status = set_attributes(path_of("/proc/self/fd/%d", node->fd).text, 0, wanted, changes);
    node_release(nodes, node);
    return status;
}

void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int changes,
                struct fuse_file_info *file)
{
    struct mount *mount = mount_of(request);
    struct node *node = node_for(request, id);
    struct job_place place = job_place_of(mount, node->path);
    int status = 0;
    /* A file that was made read-only may still be cut through a handle. */
    if (file && changes & FUSE_SET_ATTR_SIZE && node->kind == NODE_PLAIN) {
        status = outcome(ftruncate((int)file->fh, wanted->st_size));
        changes &= ~FUSE_SET_ATTR_SIZE;
    }
    if (status == 0 && (place.part == PART_FILE || place.part == PART_JOB))
        status = set_file_attributes(&mount->nodes, node, &place, wanted, changes);
    else if (status == 0 && place.part != PART_CTL)
        status = refusal(&place);
    if (status < 0)
        fuse_reply_err(request, -status);
    else
        reply_plain_status(request, node);
}

static bool answer_control(struct parked *parked)
{
    struct job_place place = job_place_of(parked->mount, parked->node->path);
    struct error err = {0};
    int status = jobs_control(parked->mount->jobs, place.job, parked->text, &parked->asker, &err);
    if (status == 0)
        fuse_reply_write(parked->request, parked->size);
    else if (status != -WOULD_WAIT)
        reply_failure(parked->request, err.code);
    return status != -WOULD_WAIT;
}

/* ctl acts here, since shells ignore an error from close. */
static void write_control(fuse_req_t request, struct node *node, struct text word)
{
    size_t size = word.size;
    bool is_text = utf8_valid_prefix(word) == size && !memchr(word.data, '\0', size);
    SCOPED_ARENA arena = {0};
    /* Anything else is to be refused, so it loses its first word's meaning. */
    const char *line = is_text ? arena_copy(&arena, utf8_trim(word))
                               : arena_printf(&arena, "?%s", excerpt_of(word).text);
    if (!line)
        fuse_reply_err(request, ENOMEM);
    else if (!*line)
        fuse_reply_write(request, size);
    else
        park(&(struct parked){.request = request,
                              .node = node,
                              .size = size,
                              .text = line,
                              .answer = answer_control});
}

void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file)
{
    struct node *node = node_for(request, id);
    if (node->kind == NODE_CONTROL) {
        write_control(request, node, (struct text){bytes, size});
        return;
    }
    ssize_t wrote = pwrite((int)file->fh, bytes, size, offset);
    if (wrote < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_write(request, (size_t)wrote);
}

void on_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *file)
{
    bool is_real = node_for(request, id)->kind == NODE_PLAIN;
    fuse_reply_err(request, is_real ? -outcome(fsync((int)file->fh)) : 0);
}

/* The control files pass for writable, or else `rm -r` at a terminal would ask about each. */
void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    struct mount *mount = mount_of(request);
    const char *path = node_for(request, id)->path;
    struct job_place place = job_place_of(mount, path);
    int status = 0;
    if (place.part == PART_FILE)
        status = outcome(access(place.real.text, mask));
    else if (place.part == PART_OUTSIDE && mask & W_OK)
        status = -EROFS;
    else if (tree_of(&path) == &data_tree)
        status = local_store_access(mount->setup->local, path, mask);
    fuse_reply_err(request, -status);
}
