#include "engine/follow/watcher.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/path.h"

#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

enum {
    OF_FOLDERS = IN_CREATE | IN_MOVE | IN_DELETE,
    OF_FILES = IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF
};

static int refuse(struct error *err)
{
    return error_set(
        err, errno, "could not watch the inputs: %s; see sysctl fs.inotify for the system's limits",
        strerror(errno));
}

int watcher_open(struct watcher *self, struct error *err)
{
    self->alarm = eventfd(0, EFD_CLOEXEC);
    self->notices = self->alarm < 0 ? -1 : inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    self->has_new_folder = true;
    return self->notices < 0 ? refuse(err) : 0;
}

void watcher_close(struct watcher *self)
{
    fd_drop(&self->notices);
    fd_drop(&self->alarm);
}

static bool is_shared(int fd)
{
    enum { LUSTRE = 0x0bd00bd0, GPFS = 0x47504653 };
    static const uint32_t types[] = {
        NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,  CEPH_SUPER_MAGIC, FUSE_SUPER_MAGIC,
        V9FS_MAGIC,      AFS_SUPER_MAGIC,  OCFS2_SUPER_MAGIC, LUSTRE,           GPFS};
    struct statfs system;
    bool found = fstatfs(fd, &system) < 0;
    for (size_t i = 0; i < COUNT_OF(types) && !found; i++)
        found = (uint32_t)system.f_type == types[i];
    return found;
}

static struct path path_of_stream(struct stream *stream)
{
    return path_of("/proc/self/fd/%d", stream->descriptor(stream));
}

static int add(struct watcher *self, struct stream *stream, uint32_t events, struct error *err)
{
    self->polls |= is_shared(stream->descriptor(stream));
    int watch = inotify_add_watch(self->notices, path_of_stream(stream).text, events);
    return watch < 0 ? refuse(err) : watch;
}

int watcher_add_folder(struct watcher *self, struct stream *folder, struct error *err)
{
    return failure_only(add(self, folder, OF_FOLDERS, err));
}

int watcher_add_file(struct watcher *self, struct stream *file, struct error *err)
{
    char real[PATH_MAX] = {0};
    bool is_named = readlink(path_of_stream(file).text, real, sizeof real - 1) > 0;
    real[path_base(real) - real] = '\0';
    self->polls |= !is_named || inotify_add_watch(self->notices, real, OF_FOLDERS) < 0;
    return add(self, file, OF_FILES, err);
}

void watcher_remove(struct watcher *self, int watch)
{
    inotify_rm_watch(self->notices, watch);
}

void watcher_drain(struct watcher *self)
{
    _Alignas(struct inotify_event) char room[16 << 10];
    for (ssize_t size; (size = read(self->notices, room, sizeof room)) > 0;) {
        self->has_news = true;
        for (const char *at = room; at < room + size;) {
            const struct inotify_event *notice = (const void *)at;
            self->has_new_folder |= notice->mask & (IN_ISDIR | IN_Q_OVERFLOW);
            if (notice->len && notice->mask & (IN_MOVED_FROM | IN_DELETE))
                self->depart(self, notice->name);
            at += sizeof *notice + notice->len;
        }
    }
}

void watcher_wait(struct watcher *self, int64_t nanos)
{
    struct pollfd sources[] = {{self->notices, POLLIN, 0}, {self->alarm, POLLIN, 0}};
    if (self->polls && (nanos < 0 || nanos > NANOS_PER_SECOND))
        nanos = NANOS_PER_SECOND;
    if (!self->has_news)
        poll(sources, COUNT_OF(sources), nanos < 0 ? -1 : (int)(nanos / NANOS_PER_MILLI) + 1);
    watcher_drain(self);
    self->has_new_folder |= self->polls;
    self->has_news = false;
}

void watcher_interrupt(struct watcher *self)
{
    eventfd_write(self->alarm, 1);
}
