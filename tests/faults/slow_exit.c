/*
 * Preloaded into the daemon, it slows the exit of each thread that has replied with a file's bytes,
 * and aborts if the session is destroyed before they have all gone. libfuse frees a thread's splice
 * pipe as that thread exits, but only while the session lasts.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_key_t has_replied;
static _Atomic unsigned repliers, exited;

static void exit_slowly(void *unused)
{
    usleep(300 * 1000);
    exited++;
}

__attribute__((constructor)) static void create_key(void)
{
    pthread_key_create(&has_replied, exit_slowly);
    unsetenv("LD_PRELOAD"); /* spares the programs that the daemon starts */
}

int fuse_reply_data(void *request, void *bytes, int flags)
{
    if (!pthread_getspecific(has_replied) && pthread_setspecific(has_replied, &has_replied) == 0)
        repliers++;
    return ((__typeof__(fuse_reply_data) *)dlsym(RTLD_NEXT, __func__))(request, bytes, flags);
}

void fuse_session_destroy(void *session)
{
    if (!repliers || exited != repliers)
        abort();
    fputs("every replier has exited\n", stderr);
    ((__typeof__(fuse_session_destroy) *)dlsym(RTLD_NEXT, __func__))(session);
}
