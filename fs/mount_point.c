#include "fs/mount_point.h"

#include "engine/base/files.h"
#include "formats/stores/local/walk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/wait.h>

/* While the daemon is still dying, this waits. */
static bool is_dead(const char *path)
{
    return statfs(path, &(struct statfs){0}) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static _Noreturn void become_unmounter(const char *full)
{
    execlp("fusermount3", "fusermount3", "-uzq", "--", full, NULL);
    _exit(EXIT_FAILURE);
}

static void clear_if_ours(const char *full)
{
    pid_t child = is_siftfs_mount(AT_FDCWD, full) && is_dead(full) ? fork() : -1;
    if (child == 0)
        become_unmounter(full);
    if (child > 0)
        waitpid(child, NULL, 0);
}

static bool holds_fuse_mount(const char *full)
{
    struct statx place;
    struct statfs system;
    return is_siftfs_mount(AT_FDCWD, full) ||
           (statx(AT_FDCWD, full, 0, 0, &place) == 0 &&
            place.stx_attributes & STATX_ATTR_MOUNT_ROOT && statfs(full, &system) == 0 &&
            system.f_type == FUSE_SUPER_MAGIC);
}

/* access() cannot tell what a container's device rules forbid. */
static int check_device(struct error *err)
{
    SCOPED_FD device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return 0;
    return error_set(err, errno,
                     "no access to /dev/fuse (%s); ask an administrator, or use siftfs query, "
                     "which needs no mount",
                     strerror(errno));
}

/* With a slash at its end, realpath() would ask a dead mount whether it is a folder. */
static bool resolve(const char *given, char *full)
{
    size_t size = strlen(given);
    while (size > 1 && given[size - 1] == '/')
        size--;
    char *trimmed = strndup(given, size);
    bool is_found = trimmed && realpath(trimmed, full);
    free(trimmed);
    return is_found;
}

int mount_point_check(const char *given, char *full, struct error *err)
{
    struct stat status;
    if (check_device(err) < 0)
        return error_status(err);
    if (!resolve(given, full))
        return error_from_errno(err, "mount on", given);
    clear_if_ours(full);
    if (is_dead(full))
        return error_set(err, EBUSY, "%s holds a dead mount; clear it with fusermount3 -u", given);
    if (holds_fuse_mount(full))
        return error_set(err, EBUSY,
                         "the mount point %s is busy with another mount; end that with "
                         "fusermount3 -u, or choose another folder",
                         given);
    if (stat(full, &status) < 0)
        return error_from_errno(err, "mount on", given);
    if (!S_ISDIR(status.st_mode))
        return error_set(err, ENOTDIR, "could not mount on %s: it is not a folder", given);
    return 0;
}

int mount_point_check_cover(const char *full, const char *folder, const char *role,
                            struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(folder, real) || !path_is_within(real, full))
        return 0;
    return error_set(err, EINVAL, "a mount on %s would hide the %s %s; choose another mount point",
                     full, role, folder);
}

/* After a fork among threads, this may not allocate. */
static _Noreturn void sweep(const char *full, int lifeline, int state_lock)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sift-sweeper");
    int lock = fcntl(state_lock, F_DUPFD, STDERR_FILENO + 1);
    char nothing;
    if (dup2(lifeline, STDIN_FILENO) < 0 || dup2(lock, STDOUT_FILENO) < 0 || chdir("/") < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO);
    if (read(STDIN_FILENO, &nothing, 1) == 0 && is_dead(full))
        become_unmounter(full);
    _exit(EXIT_SUCCESS);
}

int sweeper_start(struct sweeper *sweeper, const char *full, int state_lock, struct error *err)
{
    int ends[2] = {-1, -1};
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0)
        sweep(full, ends[0], state_lock);
    int status = child < 0 ? error_from_errno(err, "start", "a process") : 0;
    fd_drop(&ends[0]);
    if (child < 0)
        fd_drop(&ends[1]);
    *sweeper = (struct sweeper){child, ends[1]};
    return status;
}

void sweeper_stop(const struct sweeper *sweeper)
{
    kill(sweeper->process, SIGKILL);
    waitpid(sweeper->process, NULL, 0);
    close(sweeper->lifeline);
}
