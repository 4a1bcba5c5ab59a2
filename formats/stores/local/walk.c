#include "formats/stores/local/walk.h"

#include "engine/base/credentials.h"
#include "engine/base/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum { MOST_LINKS = 40, ROOT_INODE = 1, SHALLOW_FOLDERS = 8 };

static int fail(int code)
{
    errno = code;
    return -1;
}

/* What the kernel remembers. An empty mask gets an answer even about another user's FUSE mount. */
static int stat_cached(int folder, const char *name, struct statx *out)
{
    return statx(folder, name,
                 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0,
                 out);
}

static bool is_siftfs_root(const struct statx *seen)
{
    if (seen->stx_dev_major || seen->stx_ino > ROOT_INODE || seen->stx_nlink > 1)
        return false;
    char device[32], *line = NULL;
    snprintf(device, sizeof device, " 0:%u /", seen->stx_dev_minor);
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    bool found = false;
    for (size_t room = 0; mounts && !found && getline(&line, &room, mounts) > 0;)
        found = strstr(line, device) && strstr(line, " - fuse.siftfs ");
    free(line);
    if (mounts)
        fclose(mounts);
    return found;
}

bool is_siftfs_mount(int folder, const char *name)
{
    struct statx seen;
    return stat_cached(folder, name, &seen) == 0 && is_siftfs_root(&seen);
}

bool path_is_within(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return !strncmp(path, folder, size) && (size == 1 || !path[size] || path[size] == '/');
}

static bool is_excluded(const struct walk_end *end, dev_t device, ino_t inode, bool is_passed)
{
    const struct exclusion *each = BUFFER_ITEMS(end->exclusions, struct exclusion);
    for (size_t i = 0; i < BUFFER_COUNT(end->exclusions, struct exclusion); i++)
        if (each[i].device == device && each[i].inode == inode &&
            (!is_passed || each[i].covers_contents))
            return true;
    return false;
}

static bool is_excluded_name(const struct walk_end *end, const char *name, bool is_passed)
{
    const struct exclusion *each = BUFFER_ITEMS(end->exclusions, struct exclusion);
    struct stat folder;
    for (size_t i = 0; i < BUFFER_COUNT(end->exclusions, struct exclusion); i++)
        if (!strcmp(each[i].name, name) && (!is_passed || each[i].covers_contents) &&
            fstat(end->folder, &folder) == 0 && folder.st_dev == each[i].folder_device &&
            folder.st_ino == each[i].folder_inode)
            return true;
    return false;
}

void walk_end_free(const struct walk_end *end)
{
    int code = errno;
    if (end->owns_folder)
        close(end->folder);
    errno = code;
}

/* ENOTDIR for a link. */
static int enter(struct walk_end *end, const char *name)
{
    if (is_excluded_name(end, name, true))
        return fail(WALK_EXCLUDED);
    int folder = openat(end->folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -1;
    walk_end_free(end);
    end->folder = folder;
    end->owns_folder = true;
    struct statx seen;
    struct statfs system;
    if (stat_cached(folder, "", &seen) < 0)
        return -1;
    if (is_siftfs_root(&seen) ||
        is_excluded(end, makedev(seen.stx_dev_major, seen.stx_dev_minor), seen.stx_ino, true))
        return fail(WALK_EXCLUDED);
    if (credentials_current() && seen.stx_ino == ROOT_INODE &&
        (fstatfs(folder, &system) < 0 || system.f_type == PROC_SUPER_MAGIC))
        return fail(EACCES);
    return 0;
}

static int examine_name(struct walk_end *end)
{
    if (is_excluded_name(end, end->name, false))
        return fail(WALK_EXCLUDED);
    if (fstatat(end->folder, end->name, &end->status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return is_excluded(end, end->status.st_dev, end->status.st_ino, false) ? fail(WALK_EXCLUDED)
                                                                           : 0;
}

static int set_name(struct walk_end *end, const char *name, size_t size)
{
    if (size > NAME_MAX)
        return fail(ENAMETOOLONG);
    *(char *)mempcpy(end->name, size ? name : ".", MAX(size, 1)) = '\0';
    return 0;
}

int walk_to_file(struct walk_end *end, const char *name)
{
    return set_name(end, name, strlen(name)) < 0 ? -1 : examine_name(end);
}

static int enter_or_follow(struct walk_end *end)
{
    if (enter(end, end->name) == 0)
        return 0;
    return errno != ENOTDIR || examine_name(end) < 0 || walk_follow(end) < 0
               ? -1
               : enter(end, end->name);
}

int walk_to(struct walk_end *end, const char *path)
{
    if (*path == '/' && enter(end, "/") < 0)
        return -1;
    for (;;) {
        path += strspn(path, "/");
        size_t size = strcspn(path, "/");
        if (set_name(end, path, size) < 0)
            return -1;
        path += size;
        if (!*path)
            return is_siftfs_mount(end->folder, end->name) ? fail(WALK_EXCLUDED)
                                                           : examine_name(end);
        if (enter_or_follow(end) < 0)
            return -1;
    }
}

/* A folder on a cursor's path. */
struct level {
    size_t path_size;
    uint64_t device, inode;
};

static int level_of(int folder, size_t path_size, struct level *out)
{
    struct statx seen;
    if (stat_cached(folder, "", &seen) < 0)
        return -1;
    *out = (struct level){path_size, makedev(seen.stx_dev_major, seen.stx_dev_minor), seen.stx_ino};
    return 0;
}

/* Goes back to the root where ".." is not the way it came, as after a link or a rename. */
static void cursor_climb(struct folder_cursor *cursor)
{
    size_t count = BUFFER_COUNT(&cursor->levels, struct level);
    const struct level *above =
        count > 1 ? BUFFER_ITEMS(&cursor->levels, struct level) + count - 2 : NULL;
    struct level found;
    int parent = above ? openat(cursor->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (parent < 0 || level_of(parent, above->path_size, &found) < 0 ||
        memcmp(&found, above, sizeof found) != 0) {
        fd_drop(&parent);
        folder_cursor_free(cursor);
        return;
    }
    close(cursor->fd);
    cursor->fd = parent;
    cursor->levels.size -= sizeof found;
    cursor->path.size = found.path_size;
}

/* `name` ends in a slash. */
static int cursor_descend(struct folder_cursor *cursor, const struct walk_end *root,
                          struct text name)
{
    SCOPED_WALK_END end =
        walk_from(cursor->levels.size ? cursor->fd : root->folder, root->exclusions);
    struct level level;
    if (!buffer_reserve(&cursor->levels, sizeof level) || !buffer_reserve(&cursor->path, name.size))
        return fail(ENOMEM);
    if (set_name(&end, name.data, name.size - 1) < 0 || enter_or_follow(&end) < 0 ||
        level_of(end.folder, cursor->path.size + name.size, &level) < 0)
        return -1;
    if (cursor->levels.size)
        close(cursor->fd);
    cursor->fd = end.folder;
    end.owns_folder = false;
    buffer_append(&cursor->levels, &level, sizeof level);
    buffer_append_text(&cursor->path, name);
    return 0;
}

static bool is_deep(const char *path)
{
    for (int folders = 0; folders <= SHALLOW_FOLDERS; folders++, path++)
        if (!(path = strchr(path, '/')))
            return false;
    return true;
}

int walk_from_cursor(struct walk_end *end, struct folder_cursor *cursor, const void *root,
                     const char *path)
{
    bool uses_cursor = cursor && is_deep(path);
    /* A deep path needs one from this root, and a shallow one takes that back to the root. */
    if (cursor && uses_cursor != (cursor->root == root))
        folder_cursor_free(cursor);
    if (!uses_cursor)
        return walk_to(end, path);
    cursor->root = root;
    while (cursor->levels.size && strncmp(path, cursor->path.data, cursor->path.size) != 0)
        cursor_climb(cursor);
    path += cursor->path.size;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        if (cursor_descend(cursor, end, text_between(path, slash + 1)) < 0)
            return -1;
    end->folder = cursor->fd;
    return walk_to(end, path);
}

/* The kernel's rule for a link that somebody else has left in a folder such as /tmp. */
static bool is_protected(const struct walk_end *end)
{
    const mode_t public = S_ISVTX | S_IWOTH;
    struct stat folder;
    if (end->status.st_uid == (uid_t)setfsuid((uid_t)-1) || fstat(end->folder, &folder) < 0 ||
        (folder.st_mode & public) != public || folder.st_uid == end->status.st_uid)
        return false;
    char setting = '1';
    SCOPED_FD fd = open("/proc/sys/fs/protected_symlinks", O_RDONLY | O_CLOEXEC);
    return fd < 0 || read(fd, &setting, 1) < 0 || setting != '0';
}

int walk_follow(struct walk_end *end)
{
    while (S_ISLNK(end->status.st_mode)) {
        char target[PATH_MAX + 1];
        if (++end->links > MOST_LINKS)
            return fail(ELOOP);
        if (is_protected(end))
            return fail(EACCES);
        ssize_t size = readlinkat(end->folder, end->name, target, PATH_MAX);
        if (size < 0)
            return -1;
        target[size] = '\0';
        if (walk_to(end, target) < 0)
            return -1;
    }
    return 0;
}
