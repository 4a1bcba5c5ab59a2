#include "engine/base/threads.h"

#include "engine/base/credentials.h"
#include "engine/base/files.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct launch {
    void *(*run)(void *);
    void *argument;
    struct inherited_credentials inherited;
};

static void *launch_thread(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    free(argument);
    credentials_inherit(launch.inherited);
    return launch.run(launch.argument);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return error_no_memory(err);
    *launch = (struct launch){run, argument, credentials_to_inherit()};
    pthread_t detached;
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* blocked, it would end the process with no sanitizer's report */
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (!thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(thread ? thread : &detached, &attributes, launch_thread, launch);
    /* Its EAGAIN means no room, which a reader of the mount could only be told as EIO. */
    errno = errno == EAGAIN ? ENOMEM : errno;
    int status = errno ? error_from_errno(err, "start", "a thread") : 0;
    if (status < 0)
        free(launch);
    pthread_attr_destroy(&attributes);
    return status;
}

bool thread_is_asleep(pid_t thread)
{
    char path[64], line[128] = {0};
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *name_end =
        fd >= 0 && read(fd, line, sizeof line - 3) > 0 ? strrchr(line, ')') : NULL;
    return name_end && (name_end[2] == 'S' || name_end[2] == 'D');
}
