/* Mounts, serves until unmounted, and cleans up. */
#include "engine/base/files.h"
#include "fs/commands.h"
#include "fs/parked.h"
#include "fs/pins.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* A request about an input that lies under the mount needs a second thread to answer it. */
enum { MOST_SESSION_THREADS = 512, IDLE_SESSION_THREADS = 8 };

/*
 * Forks before any thread starts. The parent exits once the child has mounted, or as the child
 * does. Returns the descriptor that tells it.
 */
static int go_to_background(struct error *err)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return error_from_errno(err, "start", "the daemon");
    close(ends[child ? 1 : 0]);
    if (child == 0) {
        setsid();
        return ends[1];
    }
    char mounted;
    if (read(ends[0], &mounted, 1) == 1)
        _exit(EXIT_SUCCESS);
    waitpid(child, NULL, 0);
    _exit(EXIT_FAILURE);
}

static int detach(int parent, struct error *err)
{
    SCOPED_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || chdir("/") < 0)
        return error_from_errno(err, "leave", "the terminal");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    return write(parent, "", 1) == 1 ? 0 : error_from_errno(err, "leave", "the terminal");
}

static int check_mount_point(const char *given, char *full, struct error *err)
{
    struct stat status;
    if (!realpath(given, full) || stat(full, &status) < 0) {
        if (errno == ENOTCONN)
            return error_set(err, EBUSY, "%s holds a dead mount; clear it with fusermount3 -u",
                             given);
        return error_from_errno(err, "mount on", given);
    }
    if (!S_ISDIR(status.st_mode))
        return error_set(err, ENOTDIR, "could not mount on %s: it is not a folder", given);
    if (access("/dev/fuse", R_OK | W_OK) < 0)
        return error_set(err, errno,
                         "no access to /dev/fuse (%s); ask an administrator, or use siftfs query, "
                         "which needs no mount",
                         strerror(errno));
    return 0;
}

static int loop(struct fuse_session *session, struct error *err)
{
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    if (!config)
        return error_no_memory(err);
    fuse_loop_cfg_set_max_threads(config, MOST_SESSION_THREADS);
    fuse_loop_cfg_set_idle_threads(config, IDLE_SESSION_THREADS);
    int status = fuse_session_loop_mt(session, config);
    fuse_loop_cfg_destroy(config);
    errno = -status;
    return status < 0 ? error_from_errno(err, "serve", "the mount") : 0;
}

static int serve(struct mount *mount, int parent, struct error *err)
{
    char *arguments[] = {"siftfs", "-o", "fsname=siftfs,subtype=siftfs"};
    struct fuse_args args = FUSE_ARGS_INIT(COUNT_OF(arguments), arguments);
    struct fuse_session *session = fuse_session_new(&args, &mount_ops, sizeof mount_ops, mount);
    fuse_opt_free_args(&args);
    if (!session)
        return error_no_memory(err);
    if (fuse_set_signal_handlers(session) < 0 ||
        fuse_session_mount(session, mount->mount_point) < 0)
        error_record(err, EIO, "could not mount on %s", mount->mount_point);
    else if (parent < 0 || detach(parent, err) == 0)
        loop(session, err);
    /* First, so that a command which loses the mount counts as killed and not as failed. */
    jobs_stop(mount->jobs);
    parked_dismiss_all(mount);
    fuse_session_unmount(session);
    fuse_remove_signal_handlers(session);
    fuse_session_destroy(session);
    return err->code ? error_status(err) : 0;
}

/* Every open result holds a descriptor. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int command_mount(const struct options *options, char *const *folders, int count,
                  const char *mount_point, struct error *err)
{
    char full_path[PATH_MAX];
    if (check_mount_point(mount_point, full_path, err) < 0)
        return error_status(err);
    /* It stays open until exit, so that the parent outlasts any message. */
    int parent = options->foreground ? -1 : go_to_background(err);
    if (err->code)
        return error_status(err);
    allow_many_files();
    SCOPED_SETUP setup;
    if (setup_init(&setup, options, folders, count, true, err) < 0)
        return error_status(err);
    struct mount mount = {
        .setup = &setup, .service.engine = &setup.engine, .mount_point = full_path};
    clock_gettime(CLOCK_REALTIME, &mount.started);
    nodes_init(&mount.nodes);
    struct path jobs_folder = path_of("%s/jobs", setup.state_folder);
    struct jobs_settings settings = {jobs_folder.text, .mount_point = full_path,
                                     .failures = &mount.service.failures};
    if (jobs_open(&settings, &setup.engine, &setup.catalog, &mount.jobs, err) < 0)
        return error_status(err);
    int status = serve(&mount, parent, err);
    service_stop(&mount.service);
    jobs_close(mount.jobs);
    pins_sweep(&mount, true);
    nodes_free(&mount.nodes);
    return status;
}
