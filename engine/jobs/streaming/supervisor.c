#include "engine/jobs/streaming/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_RUN = 127 };

static _Noreturn void become_command(const char *command)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close(SUPERVISOR_LIFELINE);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execl("/bin/sh", "sh", "-c", command, NULL);
    perror("/bin/sh");
    _exit(EXIT_NOT_RUN);
}

/* Returns when the lifeline closes, and whether the command had been reaped by then. */
static bool watch(pid_t command, int signals)
{
    bool is_reaped = false;
    struct pollfd events[] = {{SUPERVISOR_LIFELINE, POLLIN, 0}, {signals, POLLIN, 0}};
    while (poll(events, COUNT_OF(events), -1) >= 0 && !events[0].revents) {
        struct signalfd_siginfo signal;
        if (read(signals, &signal, sizeof signal) < 0)
            break;
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == command)
                send(SUPERVISOR_LIFELINE, &status, sizeof status, MSG_NOSIGNAL);
            is_reaped |= ended == command;
        }
    }
    return is_reaped;
}

/* Orphans fall to the supervisor, even those that left the command's group, so this reaches them
 * all. */
static void end_descendants(void)
{
    for (bool any = true; any;) {
        SCOPED_BUFFER children = {0};
        file_load("/proc/thread-self/children", MIB, &children, &(struct error){0});
        any = false;
        for (char *at = children.data; children.size && is_digit(*at); at++)
            any |= kill((pid_t)strtol(at, &at, 10), SIGKILL) == 0;
        any = any && wait(NULL) > 0;
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}

void supervisor_main(int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[0], SUPERVISOR_NAME) != 0)
        return;
    sigset_t all, ended;
    sigfillset(&all);
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int signals = signalfd(-1, &ended, SFD_CLOEXEC);
    pid_t command = signals < 0 ? -1 : fork();
    if (command == 0)
        become_command(argv[2]);
    if (command < 0) {
        perror("could not start the command");
        _exit(EXIT_NOT_RUN);
    }
    setpgid(command, command);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    /* Once the command is reaped, its number may be another's. */
    if (!watch(command, signals))
        kill(-command, SIGKILL);
    end_descendants();
    _exit(EXIT_SUCCESS);
}

static void gather_environment(char *const *own, struct buffer *out)
{
    for (char **variable = environ; *variable; variable++) {
        size_t name_size = strcspn(*variable, "=") + 1;
        char *const *same = own;
        while (*same && strncmp(*same, *variable, name_size) != 0)
            same++;
        if (!*same)
            buffer_append(out, variable, sizeof *variable);
    }
    do
        buffer_append(out, own, sizeof *own);
    while (*own++);
}

int supervisor_spawn(const struct supervised_command *command, pid_t *supervisor)
{
    SCOPED_BUFFER environment = {0};
    gather_environment(command->variables, &environment);
    if (environment.failed)
        return ENOMEM;
    char *arguments[] = {SUPERVISOR_NAME, (char *)command->job, (char *)command->line, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= SUPERVISOR_LIFELINE && !code; fd++)
        code = posix_spawn_file_actions_adddup2(&actions, command->ends[fd], fd);
    if (!code &&
        !(code = posix_spawn_file_actions_addclosefrom_np(&actions, SUPERVISOR_LIFELINE + 1)) &&
        !(code = posix_spawn_file_actions_addchdir_np(&actions, command->folder)))
        code = posix_spawn(supervisor, "/proc/self/exe", &actions, &attributes, arguments,
                           BUFFER_ITEMS(&environment, char *));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static pid_t parent_of(pid_t thread)
{
    SCOPED_BUFFER status = {0};
    file_load(path_of("/proc/%d/status", (int)thread).text, 4 * KIB, &status, &(struct error){0});
    const char *line = status.size ? strstr(status.data, "\nPPid:") : NULL;
    return line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

struct path supervisor_job_of(pid_t thread)
{
    pid_t parent;
    while (thread > 0 && (parent = parent_of(thread)) != getpid())
        thread = parent;
    SCOPED_BUFFER arguments = {0};
    if (thread > 0)
        file_load(path_of("/proc/%d/cmdline", (int)thread).text, 4 * KIB, &arguments,
                  &(struct error){0});
    bool is_supervisor =
        arguments.size > sizeof SUPERVISOR_NAME && !strcmp(arguments.data, SUPERVISOR_NAME);
    return path_of("%s", is_supervisor ? arguments.data + sizeof SUPERVISOR_NAME : "");
}
