/*
 * Preloaded into the daemon, it sends the signal SIGNAL_NUMBER to the process at the moment that
 * SIGNAL_AT names, such as "before flock", and says so on stderr. Only the main thread is watched.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

__attribute__((constructor)) static void spare_other_programs(void)
{
    unsetenv("LD_PRELOAD");
}

static void reach(const char *moment)
{
    if (gettid() != getpid() || strcmp(moment, getenv("SIGNAL_AT") ?: "") != 0)
        return;
    usleep(100 * 1000); /* until the other threads sleep, so that none wakes this one by chance */
    fprintf(stderr, "signalled %s\n", moment);
    kill(getpid(), (int)strtol(getenv("SIGNAL_NUMBER") ?: "0", NULL, 10));
}

#define WATCH(name, parameters, arguments)                                                         \
    int name parameters                                                                            \
    {                                                                                              \
        reach("before " #name);                                                                    \
        __typeof__(name) *next = dlsym(RTLD_NEXT, #name);                                          \
        int status = next arguments;                                                               \
        reach("after " #name);                                                                     \
        return status;                                                                             \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
WATCH(flock, (int fd, int operation), (fd, operation))
WATCH(mount,
      (const char *from, const char *to, const char *type, unsigned long flags, const void *data),
      (from, to, type, flags, data))
WATCH(sem_wait, (sem_t * semaphore), (semaphore))
WATCH(pthread_join, (pthread_t thread, void **result), (thread, result))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
