#include "engine/base/files.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { SPARE_INODES = 1000 };

ssize_t file_read_at(int fd, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(got, 0);
    }
    return (ssize_t)done;
}

int folder_make(const char *path, struct error *err)
{
    char partial[PATH_MAX];
    size_t size = strlen(path);
    if (size >= sizeof partial)
        return error_set(err, ENAMETOOLONG, "the name of a folder is too long");
    for (size_t end = 1; end <= size; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        snprintf(partial, end + 1, "%s", path);
        if (mkdir(partial, 0700) < 0 && errno != EEXIST)
            return error_from_errno(err, "create", partial);
    }
    return 0;
}

static struct space_reclaimer *space_reclaimer;

void space_reclaimer_set(struct space_reclaimer *reclaimer)
{
    space_reclaimer = reclaimer;
}

static bool lacks_bytes(const struct statvfs *disk, size_t size)
{
    uint64_t usable_blocks = disk->f_blocks - disk->f_bfree + disk->f_bavail;
    return disk->f_blocks &&
           disk->f_bavail * disk->f_frsize < size + usable_blocks / 20 * disk->f_frsize;
}

static bool reclaim_for(int fd)
{
    struct stat status;
    return space_reclaimer && fstat(fd, &status) == 0 && status.st_dev == space_reclaimer->device &&
           space_reclaimer->free_some(space_reclaimer);
}

bool space_make_room(int fd, size_t size)
{
    for (struct statvfs disk; fstatvfs(fd, &disk) == 0;) {
        /* Inodes are kept in hand too, so that the next file can be made. */
        bool is_short = lacks_bytes(&disk, size);
        if ((!is_short && disk.f_favail >= MIN(disk.f_files / 4, SPARE_INODES)) || !reclaim_for(fd))
            return !is_short || (fstatvfs(fd, &disk) == 0 && !lacks_bytes(&disk, size));
    }
    return true;
}

int scratch_open(const char *folder, struct error *err)
{
    char path[PATH_MAX + 16];
    if (folder_make(folder, err) < 0)
        return error_status(err);
    snprintf(path, sizeof path, "%s/.scratch-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, "create a file in", folder);
    unlink(path);
    return fd;
}

int scratch_write(int fd, struct text bytes, uint64_t offset, struct error *err)
{
    if (!space_make_room(fd, bytes.size))
        return error_set(err, ENOSPC,
                         "no space left: the cache's disk would be 95%% full; "
                         "free some space, or name another disk with -o cache=DIR");
    /* Only a saving: ext4 otherwise books each block by itself. */
    if (bytes.size >= 256 * KIB)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes.size);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (wrote < 0 && errno != EINTR)
            return error_from_errno(err, "write to", "the cache");
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

void scratch_discard(int fd, uint64_t offset, size_t size)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

int scratch_read(int fd, void *to, size_t size, uint64_t offset, struct error *err)
{
    ssize_t got = file_read_at(fd, to, size, offset);
    if (got < 0)
        return error_from_errno(err, "read from", "the cache");
    return (size_t)got == size ? 0 : error_set(err, EIO, "a file in the cache was cut short");
}

/* Should a writer come before the read lease is given back, the notice is a signal that does
 * nothing. */
enum writers file_writers(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}
