#include "fs/signals.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const int ENDINGS[] = {SIGTERM, SIGINT, SIGHUP};

static struct fuse_session *_Atomic looping;

static void do_nothing(int number)
{
}

static void end(int number)
{
    if (!looping)
        _exit(EXIT_SUCCESS);
    fuse_session_exit(looping);
    /* The loop looks at the session and then sleeps, so it would miss a signal between the two. */
    alarm(1);
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

static void set_held(bool is_held)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        sigaddset(&signals, ENDINGS[i]);
    sigaddset(&signals, SIGALRM);
    pthread_sigmask(is_held ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

void signals_exit_at_once(void)
{
    struct sigaction inherited;
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (sigaction(ENDINGS[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            handle(ENDINGS[i], end);
    handle(SIGALRM, do_nothing);
    handle(SIGPIPE, SIG_IGN);
}

void signals_hold(void)
{
    set_held(true);
}

int signals_run_loop(struct fuse_session *session, struct fuse_loop_config *config)
{
    looping = session;
    set_held(false);
    int status = fuse_session_loop_mt(session, config);
    set_held(true);
    return status;
}
