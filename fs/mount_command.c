/* Mounts, serves until unmounted, and cleans up. */
#include "engine/base/budget.h"
#include "engine/base/files.h"
#include "engine/cache/columns/resident.h"
#include "engine/run/column_builder.h"
#include "formats/stores/local/local.h"
#include "fs/commands.h"
#include "fs/device.h"
#include "fs/generated.h"
#include "fs/guests.h"
#include "fs/mount_point.h"
#include "fs/parked.h"
#include "fs/pins.h"
#include "fs/signals.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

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
        signals_exit_at_once();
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

static int loop(const struct mount *mount, struct fuse_session *session, struct error *err)
{
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    if (!config)
        return error_no_memory(err);
    /* Idle threads are kept: libfuse does not join those that it retires. */
    fuse_loop_cfg_set_max_threads(config, parking_session_threads(mount));
    int status = signals_run_loop(session, config);
    fuse_loop_cfg_destroy(config);
    errno = -status;
    return status < 0 ? error_from_errno(err, "serve", "the mount") : 0;
}

/* mount -a knows a line of fstab by its source, which is therefore the input folder. */
static struct fuse_session *open_session(struct mount *mount, const struct options *options,
                                         const char *folder)
{
    struct fuse_lowlevel_ops ops = options->allow_other ? guests_ops() : mount_ops;
    char source[PATH_MAX], *list = NULL;
    struct fuse_session *session = NULL;
    struct path fixed = path_of("subtype=siftfs%s%s%s", options->allow_other ? ",allow_other" : "",
                                options->read_only ? ",ro" : "", options->no_exec ? ",noexec" : "");
    struct path name = path_of("fsname=%s", realpath(folder, source) ? source : folder);
    if (fuse_opt_add_opt(&list, fixed.text) == 0 &&
        fuse_opt_add_opt_escaped(&list, name.text) == 0) {
        char *arguments[] = {"siftfs", "-o", list};
        struct fuse_args args = FUSE_ARGS_INIT(COUNT_OF(arguments), arguments);
        session = fuse_session_new(&args, &ops, sizeof ops, mount);
        fuse_opt_free_args(&args);
    }
    free(list);
    return session;
}

static int serve(struct mount *mount, struct fuse_session *session, int parent, struct error *err)
{
    if (!session)
        return error_no_memory(err);
    signals_hold();
    if (fuse_session_mount(session, mount->mount_point) < 0 ||
        (mount->device = device_attach(session)) < 0)
        error_record(err, EIO, "could not mount on %s", mount->mount_point);
    if (!err->code && parking_start(mount, err) == 0 &&
        jobs_start_schedules(mount->jobs, err) == 0 && (parent < 0 || detach(parent, err) == 0))
        loop(mount, session, err);
    /* First, so that a command which loses the mount counts as killed and not as failed. */
    jobs_stop(mount->jobs);
    parking_stop(mount);
    fuse_session_unmount(session);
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

static int check_covers(const char *mount_point, const struct setup *setup, char *const *folders,
                        int count, struct error *err)
{
    for (int i = 0; i < count; i++)
        mount_point_check_cover(mount_point, folders[i], "input folder", err);
    mount_point_check_cover(mount_point, setup->state_folder, "state folder", err);
    mount_point_check_cover(mount_point, setup->engine.cache_folder, "cache folder", err);
    return err->code ? error_status(err) : 0;
}

static int run_mount(struct setup *setup, const struct options *options, const char *folder,
                     const char *mount_point, int parent, struct error *err)
{
    struct mount mount = {.setup = setup, .mount_point = mount_point, .owner = getuid()};
    clock_gettime(CLOCK_REALTIME, &mount.started);
    nodes_init(&mount.nodes);
    struct path jobs_folder = path_of("%s/jobs", setup->state_folder);
    struct jobs_settings settings = {jobs_folder.text,
                                     .mount_point = mount_point,
                                     .site = setup->site,
                                     .failures = &mount.service.failures,
                                     .input_path = local_store_full_path,
                                     .local_inputs = setup->local};
    struct store *without_jobs = setup->catalog.store;
    if (jobs_open(&settings, &setup->engine, &setup->catalog, &mount.jobs, err) < 0)
        return error_status(err);
    struct guest_store store = guest_store_of(setup->catalog.store, &setup->inputs.base);
    if (options->allow_other)
        setup->catalog.store = &store.base;
    mount.followers = (struct followers){&setup->engine, .failures = &mount.service.failures};
    int status = service_start(&mount.service, &setup->engine, err);
    if (status == 0)
        status = serve(&mount, open_session(&mount, options, folder), parent, err);
    generated_close_streams(&mount);
    column_builder_stop(setup->engine.column_builder);
    followers_stop(&mount.followers);
    service_stop(&mount.service);
    jobs_close(mount.jobs);
    setup->catalog.store = without_jobs;
    pins_sweep(&mount, true);
    nodes_free(&mount.nodes);
    return status;
}

int command_mount(const struct options *options, char *const *folders, int count,
                  const char *mount_point, struct error *err)
{
    char full_path[PATH_MAX];
    if (options->allow_other && !credentials_prepare())
        return error_set(err, EPERM,
                         "allow_other reads each input as the user who asks, and this process "
                         "cannot act as other users; mount as root, or leave the option out");
    if (options->foreground)
        signals_exit_at_once();
    if (mount_point_check(mount_point, full_path, err) < 0)
        return error_status(err);
    /* It stays open until exit, so that the parent outlasts any message. */
    int parent = options->foreground ? -1 : go_to_background(err);
    if (err->code)
        return error_status(err);
    allow_many_files();
    SCOPED_SETUP setup;
    struct sweeper sweeper;
    if (setup_init(&setup, options, folders, count, true, err) < 0 ||
        check_covers(full_path, &setup, folders, count, err) < 0 ||
        sweeper_start(&sweeper, full_path, setup.state_lock, err) < 0)
        return error_status(err);
    struct residents residents = {.disk_cache = setup.engine.disk_cache,
                                  .limit = budget_bytes() / 8};
    setup.engine.residents = &residents;
    int status = (setup.engine.column_builder = column_builder_start(&setup.engine, err))
                     ? run_mount(&setup, options, folders[0], full_path, parent, err)
                     : error_status(err);
    column_builder_free(setup.engine.column_builder);
    residents_free(&residents);
    sweeper_stop(&sweeper);
    return status;
}
