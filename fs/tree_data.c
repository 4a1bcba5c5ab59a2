/* data/: the inputs as they are, read-only. */
#include "formats/io/local.h"
#include "fs/mount.h"

#include <unistd.h>

static int examine(struct mount *mount, const char *path, struct examined *out)
{
    struct store *store = mount->setup->local;
    struct local_place place;
    struct store_entry entry;
    *out = examined_folder(mount);
    int status = store->stat(store, path, &entry, &(struct error){0});
    if (status < 0 || !local_store_locate(store, path, &place))
        return status;
    if (fstatat(place.folder, place.path, &out->status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (!entry.is_link)
        out->status.st_mode &= ~(mode_t)0222;
    return 0;
}

static int add_entry(void *list, const char *name, const struct store_entry *entry)
{
    mode_t type = entry->kind == ENTRY_FOLDER ? S_IFDIR : S_IFREG;
    if (entry->is_link || entry->kind != ENTRY_OTHER)
        folder_list_add(list, name, entry->is_link ? S_IFLNK : type);
    return 0;
}

static int list(struct mount *mount, const char *path, struct buffer *names)
{
    struct store *store = mount->setup->local;
    return store->list(store, path, add_entry, names, &(struct error){0});
}

static int open_file(struct mount *mount, const char *path, int flags)
{
    struct local_place place;
    if (!local_store_locate(mount->setup->local, path, &place))
        return -ENOENT;
    int fd = openat(place.folder, place.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    return fd < 0 ? -errno : fd;
}

static ssize_t read_link(struct mount *mount, const char *path, char *target, size_t size)
{
    struct local_place place;
    if (!local_store_locate(mount->setup->local, path, &place))
        return -ENOENT;
    ssize_t got = readlinkat(place.folder, place.path, target, size);
    return got < 0 ? -errno : got;
}

const struct tree data_tree = {
    .name = "data", .examine = examine, .list = list, .open = open_file, .read_link = read_link};
