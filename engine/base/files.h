/* Whole reads and writes, and nameless files that no crash can leave behind. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>
#include <unistd.h>

static inline void fd_drop(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
#define SCOPED_FD __attribute__((cleanup(fd_drop))) int

/* Short only at the end of the file. Returns -1 with errno set on failure. */
ssize_t file_read_at(int fd, void *to, size_t size, uint64_t offset);
/* Whether any program has the file open or mapped for writing. Only its owner can tell. */
enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };
enum writers file_writers(int fd);
/* Makes the folder and its missing parents, mode 0700. */
int folder_make(const char *path, struct error *err);

/* What can give up space on a disk that is nearly full. */
struct space_reclaimer {
    dev_t device;
    bool (*free_some)(struct space_reclaimer *self); /* false if nothing is left */
};

/* Sets the process's one, or none, while no other thread is writing. */
void space_reclaimer_set(struct space_reclaimer *reclaimer);
/* Call before writing to a file. False if the disk would be 95% full, and no room can be made. */
bool space_make_room(int fd, size_t size);

/* Returns a descriptor for a file in `folder` that goes away when closed. */
int scratch_open(const char *folder, struct error *err);
/* Fails with ENOSPC rather than leave the disk 95% full. */
int scratch_write(int fd, struct text bytes, uint64_t offset, struct error *err);
/* Gives back the space of bytes that will not be read again, where the filesystem can. */
void scratch_discard(int fd, uint64_t offset, size_t size);
int scratch_read(int fd, void *to, size_t size, uint64_t offset, struct error *err);
