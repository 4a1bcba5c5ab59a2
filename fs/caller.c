#include "fs/caller.h"

#include "engine/base/files.h"
#include "engine/jobs/storage/disk.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define SIGNAL_BIT(signal) ((uint64_t)1 << ((signal)-1))

static bool read_proc(pid_t thread, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)thread, name);
    SCOPED_FD fd = thread ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t got = fd >= 0 ? read(fd, text, size - 1) : -1;
    text[MAX(got, 0)] = '\0';
    return got > 0;
}

struct command_name {
    char text[32];
};

static struct command_name name_of(pid_t thread)
{
    struct command_name name;
    read_proc(thread, "comm", name.text, sizeof name.text);
    *strchrnul(name.text, '\n') = '\0';
    return name;
}

bool caller_is(pid_t thread, const char *command)
{
    return !strcmp(name_of(thread).text, command);
}

enum caller_habit caller_habit(pid_t thread)
{
    static const struct {
        const char *command;
        enum caller_habit habit;
    } known[] = {{"ls", CALLER_LISTS},   {"rm", CALLER_LISTS},    {"du", CALLER_WALKS},
                 {"find", CALLER_WALKS}, {"cat", CALLER_STREAMS}, {"head", CALLER_STREAMS}};
    struct command_name name = name_of(thread);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(name.text, known[i].command))
            return known[i].habit;
    return CALLER_WAITS;
}

static uint64_t signal_set(const char *status, const char *field)
{
    const char *line = strstr(status, field);
    return line ? strtoull(line + strlen(field), NULL, 16) : 0;
}

bool caller_is_ending(pid_t thread)
{
    const uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
                              SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) |
                              SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);
    const uint64_t ending_even_if_caught = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) |
                                           SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT) |
                                           SIGNAL_BIT(SIGALRM);
    char status[16 << 10];
    if (!read_proc(thread, "status", status, sizeof status))
        return true;
    uint64_t pending = (signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:")) &
                       ~signal_set(status, "\nSigBlk:");
    return pending & ~harmless & (ending_even_if_caught | ~signal_set(status, "\nSigCgt:"));
}

static bool read_ids(const char *status, const char *field, struct buffer *out)
{
    const char *at = strstr(status, field);
    if (!at)
        return false;
    at += strlen(field);
    for (char *end; at += strspn(at, " \t"), is_digit(*at); at = end)
        buffer_append(out, &(gid_t){(gid_t)strtoul(at, &end, 10)}, sizeof(gid_t));
    return *at == '\n' && !out->failed;
}

bool caller_groups(pid_t thread, uid_t user, struct buffer *groups)
{
    SCOPED_BUFFER status = {0};
    SCOPED_BUFFER users = {0};
    if (file_load(path_of("/proc/%d/status", (int)thread).text, MIB, &status, &(struct error){0}) <
            0 ||
        !status.size || !read_ids(status.data, "\nUid:", &users))
        return false;
    bool is_theirs = false;
    for (size_t i = 0; i < BUFFER_COUNT(&users, uid_t); i++)
        is_theirs |= BUFFER_ITEMS(&users, uid_t)[i] == user;
    return is_theirs && read_ids(status.data, "\nGroups:", groups);
}

bool caller_is_us(pid_t thread)
{
    return thread > 0 && tgkill(getpid(), thread, 0) == 0;
}
