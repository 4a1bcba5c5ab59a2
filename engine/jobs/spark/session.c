#include "engine/jobs/spark/session.h"

#include "engine/base/files.h"
#include "engine/base/version.h"
#include "engine/jobs/spark/message.h"
#include "engine/jobs/streaming/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

__asm__(".pushsection .rodata\n"
        "spark_driver_source: .incbin \"engine/jobs/spark/driver.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char spark_driver_source[] __attribute__((visibility("hidden")));

static const char SUBMIT[] =
    "exec \"${SPARK_HOME:+$SPARK_HOME/bin/}spark-submit\" --deploy-mode client "
    "${SIFTFS_MASTER:+--master \"$SIFTFS_MASTER\"} --name \"siftfs $SIFTFS_JOB\" driver.py";

enum { POLL_MILLIS = 20, STOP_MILLIS = 20000, EXIT_NOT_FOUND = 127, SHOWN_LOG_BYTES = 8 << 10 };

/* Its folder holds driver.py, the program to ship, Spark's log and the driver's socket. */
struct spark_session {
    struct spark_session *next;
    const char *master; /* empty for the one in Spark's own settings */
    int folder, log, lifeline;
    pid_t supervisor;
    _Atomic bool has_listened;
};

static bool has_ended(const struct spark_session *session, int wait_millis)
{
    return poll(&(struct pollfd){session->lifeline, POLLIN, 0}, 1, wait_millis) > 0;
}

/* Returns -1 if the driver is not listening. */
static int try_connect(const struct spark_session *session)
{
    /* The folder's own path may be too long for an address. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", session->folder);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A cluster manager takes an application whose driver is simply killed for a failed one. */
static void session_end(struct spark_session *session)
{
    SCOPED_FD fd = session->supervisor ? try_connect(session) : -1;
    if (fd >= 0 && message_send(fd, MESSAGE_STOP, 0, (struct text){0}, &(struct error){0}) == 0)
        has_ended(session, STOP_MILLIS);
    fd_drop(&session->lifeline);
    if (session->supervisor)
        waitpid(session->supervisor, NULL, 0);
    fd_drop(&session->folder);
    fd_drop(&session->log);
    free(session);
}

static int put_file(const char *folder, const char *name, struct text bytes, struct error *err)
{
    struct path path = path_of("%s/%s", folder, name);
    SCOPED_FD fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    return fd < 0 ? error_from_errno(err, "create", path.text) : scratch_write(fd, bytes, 0, err);
}

static int fill_folder(struct spark_session *session, const char *folder, struct error *err)
{
    SCOPED_BUFFER program = {0};
    if (folder_make(folder, err) < 0 || file_load("/proc/self/exe", SIZE_MAX, &program, err) < 0 ||
        put_file(folder, "siftfs", buffer_text(&program), err) < 0 ||
        put_file(folder, "driver.py", text_of(spark_driver_source), err) < 0)
        return error_status(err);
    session->folder = open(folder, O_PATH | O_CLOEXEC);
    session->log = openat(session->folder, "log", O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return session->log < 0 ? error_from_errno(err, "create", "Spark's log") : 0;
}

static int submit(struct spark_session *session, const struct work *work, struct error *err)
{
    struct path folder = path_of("%s/%s", work->scratch, id_new().text);
    SCOPED_ARENA arena = {0};
    char *variables[] = {arena_printf(&arena, "SIFTFS_MASTER=%s", session->master),
                         arena_printf(&arena, "SIFTFS_JOB=%s", work->job),
                         arena_printf(&arena, "SIFTFS_BUILD=%s", SIFTFS_BUILD), NULL};
    if (arena.failed)
        return error_no_memory(err);
    if (fill_folder(session, folder.text, err) < 0)
        return error_status(err);
    SCOPED_FD nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int pair[2];
    if (nothing < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno(err, "start", "spark-submit");
    session->lifeline = pair[0];
    const int ends[] = {nothing, session->log, session->log, pair[1]};
    int code = supervisor_spawn(
        &(struct supervised_command){work->job, SUBMIT, folder.text, variables, ends},
        &session->supervisor);
    close(pair[1]);
    errno = code;
    return code ? error_from_errno(err, "start", "spark-submit") : 0;
}

static bool is_over(const struct spark_session *session)
{
    if (!session->has_listened)
        return has_ended(session, 0);
    SCOPED_FD fd = try_connect(session);
    return fd < 0 && errno == ECONNREFUSED;
}

/* With the lock held. An application that is over is replaced. */
static struct spark_session *find_or_start(struct work *work, struct error *err)
{
    const char *master = work->stage->values[KEY_MASTER] ? work->stage->values[KEY_MASTER] : "";
    struct spark_session *session = work->spark_sessions->first;
    while (session && (strcmp(session->master, master) != 0 || is_over(session)))
        session = session->next;
    if (session)
        return session;
    if (!(session = malloc(sizeof *session))) {
        error_no_memory(err);
        return NULL;
    }
    *session = (struct spark_session){work->spark_sessions->first, master, -1, -1, -1, 0, false};
    if (submit(session, work, err) == 0)
        return work->spark_sessions->first = session;
    session_end(session);
    return NULL;
}

/* Also sets `last` to the last line that is not a stack's or routine. */
static void copy_log_end(const struct spark_session *session, struct work *work, struct error *last)
{
    char tail[SHOWN_LOG_BYTES + 1] = {0}, *rest = NULL;
    off_t size = lseek(session->log, 0, SEEK_END);
    file_read_at(session->log, tail, SHOWN_LOG_BYTES, (uint64_t)MAX(size - SHOWN_LOG_BYTES, 0));
    for (char *line = strtok_r(tail, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        work_log_stderr(work, "spark-submit", text_of(line));
        if (!is_space(*line) && !strstr(line, " INFO "))
            snprintf(last->message, sizeof last->message, "%s", line);
    }
}

void spark_copy_log_end(const struct spark_session *session, struct work *work)
{
    copy_log_end(session, work, &(struct error){0});
}

static int explain_end(const struct spark_session *session, struct work *work, struct error *err)
{
    int status = 0;
    recv(session->lifeline, &status, sizeof status, MSG_PEEK | MSG_DONTWAIT);
    struct error last = {.message = "it said nothing"};
    copy_log_end(session, work, &last);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
        return error_set(err, ENOENT,
                         "engine = spark needs Spark on this machine: put spark-submit on the PATH "
                         "of siftfs, or set SPARK_HOME (%s)",
                         last.message);
    return error_set(err, EIO, "Spark did not start: %s", last.message);
}

int spark_connect(struct work *work, const struct spark_session **out, struct error *err)
{
    pthread_mutex_lock(&work->spark_sessions->lock);
    struct spark_session *session = find_or_start(work, err);
    pthread_mutex_unlock(&work->spark_sessions->lock);
    if (!session)
        return error_status(err);
    work_note(work, "starting Spark");
    for (;;) {
        int fd = try_connect(session);
        if (fd >= 0) {
            session->has_listened = true;
            *out = session;
            return fd;
        }
        if (has_ended(session, POLL_MILLIS))
            return explain_end(session, work, err);
        if (work->progress->cancelled)
            return error_cancelled(err);
    }
}

void spark_sessions_end(struct spark_sessions *sessions)
{
    while (sessions->first) {
        struct spark_session *session = sessions->first;
        sessions->first = session->next;
        session_end(session);
    }
}
