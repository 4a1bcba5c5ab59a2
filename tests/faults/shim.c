/*
 * Preloaded into the daemon, it fails one allocation or one write to a file: the one at which a
 * countdown reaches zero. The test keeps the countdowns in the file that FAULT_COUNTDOWNS names,
 * and finds after them how many calls were made to fail.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum fault { FAULT_ALLOCATION, FAULT_WRITE, FAULT_KINDS };

static _Atomic int64_t *countdowns;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_spared;

__attribute__((constructor)) static void map_countdowns(void)
{
    const char *path = getenv("FAULT_COUNTDOWNS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        abort();
    countdowns = mmap(NULL, (FAULT_KINDS + 1) * sizeof *countdowns, PROT_READ | PROT_WRITE,
                      MAP_SHARED, fd, 0);
    close(fd);
    unsetenv("LD_PRELOAD"); /* spares the programs that the daemon starts */
}

static bool is_due(enum fault fault)
{
    return countdowns && !is_spared && countdowns[fault] > 0 &&
           atomic_fetch_sub(&countdowns[fault], 1) == 1;
}

static bool inject(int code)
{
    countdowns[FAULT_KINDS]++;
    errno = code;
    return true;
}

/* ASan asks this of each new thread, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *out)
{
    is_spared = true;
    int status = ((__typeof__(pthread_getattr_np) *)dlsym(RTLD_NEXT, __func__))(thread, out);
    is_spared = false;
    return status;
}

static bool is_in(const void *caller, const char *library)
{
    Dl_info place;
    return dladdr(caller, &place) && strstr(place.dli_fname, library);
}

/*
 * Two libraries give up, and take no allocator of ours: libfuse if it gets no buffer for a request,
 * and libarchive if it cannot grow a string.
 */
static bool allocation_fails(const char *function, const void *caller)
{
    if (!is_due(FAULT_ALLOCATION) || is_in(caller, "libfuse") ||
        (is_in(caller, "libarchive") && !strcmp(function, "realloc")))
        return false;
    return inject(ENOMEM);
}

static bool write_fails(int fd)
{
    struct stat status;
    bool is_file = fd == AT_FDCWD || (fstat(fd, &status) == 0 &&
                                      (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)));
    if (fd == STDERR_FILENO || !is_file || !is_due(FAULT_WRITE))
        return false;
    return inject(ENOSPC);
}

#define INTERPOSE(type, name, parameters, arguments, fails, failure)                               \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *_Atomic next;                                                     \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        return (fails) ? (failure) : next arguments;                                               \
    }
#define ALLOCATOR(name, parameters, arguments)                                                     \
    INTERPOSE(void *, name, parameters, arguments,                                                 \
              allocation_fails(#name, __builtin_return_address(0)), NULL)
#define WRITER(type, name, parameters, arguments)                                                  \
    INTERPOSE(type, name, parameters, arguments, write_fails(fd), -1)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(realloc, (void *old, size_t size), (old, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRITER(ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
WRITER(ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
WRITER(ssize_t, pwrite64, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
WRITER(int, fsync, (int fd), (fd))
WRITER(int, renameat, (int fd, const char *from, int to_fd, const char *to), (fd, from, to_fd, to))
WRITER(int, renameat2, (int fd, const char *from, int to_fd, const char *to, unsigned flags),
       (fd, from, to_fd, to, flags))
INTERPOSE(int, rename, (const char *from, const char *to), (from, to), write_fails(AT_FDCWD), -1)
INTERPOSE(int, mkdir, (const char *path, mode_t mode), (path, mode),
          access(path, F_OK) < 0 && write_fails(AT_FDCWD), -1)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
