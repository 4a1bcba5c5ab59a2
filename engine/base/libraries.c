#include "engine/base/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* scripts/stubs lays out these two. */
struct library {
    const char *name;
    void *handle;
    void (*set_up)(void);
};

struct stub {
    void *_Atomic target; /* where its code jumps: at first, to a call of stub_bind() */
    library_function *code;
    struct library *library;
    const char *name, *version; /* the version may be empty */
};

extern struct stub stubs[] __attribute__((weak)), stubs_end[] __attribute__((weak));

/* Recursive, since setting a library up calls it. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void library_set_up(library_function *member, void (*set_up)(void))
{
    for (const struct stub *stub = stubs; stub != stubs_end; stub++)
        if (stub->code == member) {
            stub->library->set_up = set_up;
            return;
        }
    set_up();
}

/* As the dynamic linker would: LD_PRELOAD wins, and else the version that was linked with. */
static void *find_target(const struct stub *stub)
{
    void *first = dlsym(RTLD_DEFAULT, stub->name), *handle = stub->library->handle;
    return *stub->version && first == dlsym(handle, stub->name)
               ? dlvsym(handle, stub->name, stub->version)
               : first;
}

static int bind_target(struct stub *stub, struct error *err)
{
    struct library *library = stub->library;
    pthread_mutex_lock(&lock);
    if (!library->handle && (library->handle = dlopen(library->name, RTLD_LAZY | RTLD_GLOBAL)) &&
        library->set_up)
        library->set_up();
    void *target = library->handle ? find_target(stub) : NULL;
    if (target)
        stub->target = target;
    pthread_mutex_unlock(&lock);
    return target ? 0 : error_set(err, ELIBACC, "could not load %s: %s", library->name, dlerror());
}

/* Called by the stubs. */
void *stub_bind(struct stub *stub)
{
    int callers_errno = errno;
    struct error err = {0};
    if (bind_target(stub, &err) < 0) {
        fprintf(stderr, "siftfs: %s\n", err.message);
        _exit(EXIT_FAILURE);
    }
    errno = callers_errno;
    return stub->target;
}

int libraries_load_all(struct error *err)
{
    for (struct stub *stub = stubs; stub != stubs_end; stub++)
        if (bind_target(stub, err) < 0)
            return error_status(err);
    return 0;
}
