#include "engine/jobs/streaming/command.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/utf8.h"
#include "engine/jobs/streaming/line_ends.h"
#include "engine/jobs/streaming/supervisor.h"

#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { OUTPUT, ERRORS, LIFELINE, CHANNELS };
enum {
    READ_BYTES = 256 << 10,
    MOST_STDERR_LINE_BYTES = 4096,
    MOST_COUNTERS = 1000,
    POLL_MILLIS = 20
};

struct process {
    const struct command *command;
    pid_t supervisor;
    struct pollfd channels[CHANNELS]; /* an fd is -1 once it has ended */
    struct buffer output, errors;     /* the lines not yet whole */
    struct line_ends line_ends;
    struct excerpt last_error;
    bool has_ended;
    int wait_status;
};

static void process_end(struct process *process)
{
    for (int i = 0; i < CHANNELS; i++)
        fd_drop(&process->channels[i].fd);
    if (process->supervisor > 0)
        waitpid(process->supervisor, NULL, 0);
    buffer_free(&process->output);
    buffer_free(&process->errors);
}

static int link_files(const char *files, const char *folder, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_make(folder, err) < 0 || folder_names(files, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        if (symlink(path_of("%s/%s", files, name).text, path_of("%s/%s", folder, name).text) < 0)
            return error_from_errno(err, "link to", name);
    }
    return 0;
}

static void add_variable(struct buffer *variables, const char *variable)
{
    buffer_append(variables, &variable, sizeof variable);
}

/* A parameter's name stands in capitals, as is usual, and also as it was written. */
static void list_variables(const struct command *command, struct arena *arena, struct buffer *out)
{
    const struct work *work = command->work;
    for (char *const *own = command->variables; own && *own; own++)
        add_variable(out, *own);
    /* Hadoop finds a script by its bare name. Coming last, none can hide a program. */
    add_variable(out, arena_printf(arena, "PATH=%s:.", getenv("PATH") ?: _PATH_DEFPATH));
    if (work->mount_point)
        add_variable(out, arena_printf(arena, "SIFTFS_MOUNT=%s", work->mount_point));
    struct text list = work->stage->parameters;
    for (struct parameter each; parameters_next(&list, &each);) {
        struct text upper = utf8_change_case(text_of(each.name), CASE_UPPER, arena);
        add_variable(out, arena_printf(arena, "SIFTFS_PARAM_%s=%s", each.name, each.value));
        if (upper.size && !text_is(upper, each.name))
            add_variable(out, arena_printf(arena, "SIFTFS_PARAM_%.*s=%s", (int)upper.size,
                                           upper.data, each.value));
    }
    add_variable(out, NULL);
}

static int process_start(struct process *process, const char *folder, struct error *err)
{
    const struct command *command = process->command;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER variables = {0};
    list_variables(command, &arena, &variables);
    if (arena.failed || variables.failed)
        return error_no_memory(err);
    /* Opened afresh, so that it starts at 0 and cannot be written. */
    int ends[] = {open(path_of("/proc/self/fd/%d", command->input).text, O_RDONLY | O_CLOEXEC), -1,
                  -1, -1};
    int code = ends[0] < 0 ? errno : 0;
    for (int i = 0; i < CHANNELS && !code; i++) {
        int pair[2];
        if ((i == LIFELINE ? socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)
                           : pipe2(pair, O_CLOEXEC)) < 0) {
            code = errno;
            break;
        }
        process->channels[i] = (struct pollfd){pair[0], POLLIN, 0};
        ends[i + 1] = pair[1];
    }
    if (!code) {
        fcntl(process->channels[OUTPUT].fd, F_SETPIPE_SZ, READ_BYTES);
        code =
            supervisor_spawn(&(struct supervised_command){command->work->job, command->line, folder,
                                                          BUFFER_ITEMS(&variables, char *), ends},
                             &process->supervisor);
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        fd_drop(&ends[i]);
    errno = code;
    return code ? error_from_errno(err, "start", "the command") : 0;
}

static bool take_prefix(struct text *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct text){text->data + size, text->size - size};
    return true;
}

static size_t counters_count(json_t *counters)
{
    size_t count = 0;
    for (void *at = json_object_iter(counters); at; at = json_object_iter_next(counters, at))
        count += json_object_size(json_object_iter_value(at));
    return count;
}

/* GROUP,NAME,AMOUNT. Returns 1 if the text is not that. */
static int take_counter(const struct command *command, struct text text, struct error *err)
{
    const char *first = memchr(text.data, ',', text.size),
               *last = memrchr(text.data, ',', text.size);
    if (first == last)
        return 1;
    struct excerpt digits = excerpt_of(text_between(last + 1, text.data + text.size));
    char *end;
    int64_t amount = strtoll(digits.text, &end, 10);
    if (end == digits.text || end[strspn(end, " ")])
        return 1;
    if (!counters_add(command->counters, text_between(text.data, first),
                      text_between(first + 1, last), amount))
        return error_no_memory(err);
    return counters_count(command->counters) <= MOST_COUNTERS
               ? 0
               : error_set(err, EINVAL, "it passes the limit of 1,000 counters");
}

static int take_error_line(struct process *process, struct text line, struct error *err)
{
    const struct command *command = process->command;
    line.size -= line.size && line.data[line.size - 1] == '\r';
    struct text rest = line;
    int status = 1;
    if (take_prefix(&rest, "reporter:counter:")) {
        status = take_counter(command, rest, err);
    } else if (take_prefix(&rest, "reporter:status:")) {
        work_status(command->work, rest);
        status = 0;
    }
    if (status == 1)
        work_log_stderr(command->work, command->task, line);
    if (status == 1 && line.size)
        process->last_error = excerpt_of(line);
    return MIN(status, 0);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
}

/* Returns how many bytes came. At the end, ends the last line if the command did not. */
static ssize_t read_channel(struct pollfd *channel, struct buffer *into, struct error *err)
{
    size_t before = into->size;
    char *room = buffer_reserve(into, READ_BYTES);
    ssize_t got = room ? read(channel->fd, room, READ_BYTES) : -1;
    if (got < 0)
        return room ? error_from_errno(err, "read from", "the command") : error_no_memory(err);
    into->size += (size_t)got;
    if (!got) {
        close(channel->fd);
        channel->fd = -1;
        if (into->size)
            buffer_append_byte(into, '\n');
    }
    return (ssize_t)(into->size - before);
}

static int read_errors(struct process *process, struct error *err)
{
    struct buffer *errors = &process->errors;
    if (read_channel(&process->channels[ERRORS], errors, err) < 0)
        return error_status(err);
    for (size_t at = 0;;) {
        const char *newline = memchr(errors->data + at, '\n', errors->size - at);
        size_t size = newline ? (size_t)(newline - errors->data) - at : errors->size - at;
        if (!newline && size < MOST_STDERR_LINE_BYTES) {
            drop_front(errors, at);
            return 0;
        }
        if (take_error_line(process, (struct text){errors->data + at, size}, err) < 0)
            return error_status(err);
        at += size + (newline != NULL);
    }
}

static int read_output(struct process *process, struct error *err)
{
    struct buffer *output = &process->output;
    ssize_t got = read_channel(&process->channels[OUTPUT], output, err);
    if (got <= 0)
        return (int)got;
    const char *newline = memrchr(output->data + output->size - got, '\n', (size_t)got);
    if (!newline)
        return output->size > LIMIT_RECORD_BYTES
                   ? error_set(err, EINVAL, "in its output, " TOO_LONG_RECORD)
                   : 0;
    size_t size = (size_t)(newline + 1 - output->data);
    struct text lines = process->command->keeps_returns
                            ? (struct text){output->data, size}
                            : line_ends_take(&process->line_ends, output->data, size);
    int status = process->command->take(process->command->owner, lines, err);
    drop_front(output, size);
    return status;
}

static void read_wait_status(struct process *process)
{
    struct pollfd *lifeline = &process->channels[LIFELINE];
    if (read(lifeline->fd, &process->wait_status, sizeof(int)) != sizeof(int))
        process->wait_status = W_EXITCODE(0, SIGKILL);
    process->has_ended = true;
}

/* Its output is whole only once every process that could write to it has let go. */
static bool is_finished(const struct process *process)
{
    return process->has_ended && (process->wait_status || process->channels[OUTPUT].fd < 0);
}

static int process_follow(struct process *process, struct error *err)
{
    const struct command *command = process->command;
    struct pollfd *channels = process->channels;
    while (!is_finished(process)) {
        if (*command->abandoned || command->work->progress->cancelled)
            return error_cancelled(err);
        if (command->deadline && clock_nanos(CLOCK_MONOTONIC) > command->deadline)
            return work_timed_out(command->work, err);
        if (poll(channels, process->has_ended ? LIFELINE : CHANNELS, POLL_MILLIS) <= 0)
            continue;
        if ((channels[OUTPUT].revents && read_output(process, err) < 0) ||
            (channels[ERRORS].revents && read_errors(process, err) < 0))
            return error_status(err);
        if (!process->has_ended && channels[LIFELINE].revents)
            read_wait_status(process);
    }
    /* Whatever it left running is ended first, so that its stderr comes to an end. */
    shutdown(channels[LIFELINE].fd, SHUT_WR);
    waitpid(process->supervisor, NULL, 0);
    process->supervisor = 0;
    while (channels[ERRORS].fd >= 0 && poll(&channels[ERRORS], 1, 0) > 0)
        if (read_errors(process, err) < 0)
            return error_status(err);
    return 0;
}

static int check_exit(const struct process *process, struct error *err)
{
    int status = process->wait_status;
    const char *said = process->last_error.text;
    if (!status)
        return line_ends_check(&process->line_ends, err);
    return error_set(err, EIO, "`%s` %s %d%s%s", excerpt_of(text_of(process->command->line)).text,
                     WIFEXITED(status) ? "exited with status" : "was killed by signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *said ? ": " : "",
                     said);
}

int command_run(const struct command *command, struct error *err)
{
    struct path folder = path_of("%s/%s", command->work->scratch, id_new().text);
    struct process process = {command, .channels = {{.fd = -1}, {.fd = -1}, {.fd = -1}},
                              .line_ends.given = command->input_returns};
    if (link_files(command->work->files, folder.text, err) == 0 &&
        process_start(&process, folder.text, err) == 0 && process_follow(&process, err) == 0)
        check_exit(&process, err);
    process_end(&process);
    folder_remove(folder.text);
    return err->code ? error_status(err) : 0;
}
