/*
 * Preloaded, it kills the process just before its CRASH_AT-th change to a file or message to a
 * server. A process that gets through them all says on stderr how many there were.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static atomic_long calls;
static long fatal_call;

__attribute__((constructor)) static void read_fatal_call(void)
{
    fatal_call = strtol(getenv("CRASH_AT") ?: "0", NULL, 10);
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "calls: %ld\n", (long)calls);
}

#define MAY_CRASH(type, name, parameters, arguments)                                               \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *_Atomic next;                                                     \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        if (++calls == fatal_call)                                                                 \
            kill(getpid(), SIGKILL);                                                               \
        return next arguments;                                                                     \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
MAY_CRASH(int, fsync, (int fd), (fd))
MAY_CRASH(int, fdatasync, (int fd), (fd))
MAY_CRASH(int, renameat, (int fd, const char *from, int to_fd, const char *to),
          (fd, from, to_fd, to))
MAY_CRASH(int, unlinkat, (int fd, const char *path, int flags), (fd, path, flags))
MAY_CRASH(ssize_t, send, (int fd, const void *from, size_t size, int flags),
          (fd, from, size, flags))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
