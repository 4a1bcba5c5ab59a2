#include "formats/databases/sqlite/database.h"

#include "engine/base/credentials.h"
#include "engine/base/libraries.h"
#include "engine/base/locks.h"
#include "engine/base/waiting.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOCK_POLL_MILLIS = 5, LOCK_POLLS = 1000, STEPS_BETWEEN_CHECKS = 100000 };

static _Thread_local bool opens_for_guest;

/* If stat() finds that the process has a file open, SQLite reuses the descriptor, whoever asks. */
static int stat_unless_guest_opens(const char *path, struct stat *out)
{
    if (!opens_for_guest)
        return stat(path, out);
    errno = EACCES;
    return -1;
}

/* A guest could put a link to /proc/self/fd in a path that has just been checked. */
static int open_without_magic_links(const char *path, int flags, int mode)
{
    if (!credentials_current())
        return open(path, flags, mode);
    struct open_how how = {(unsigned)flags, flags & O_CREAT ? (unsigned)mode : 0,
                           RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static void configure_sqlite(void)
{
    /* Counting memory takes one lock, for all threads, at every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    if (files) {
        files->xSetSystemCall(files, "stat", (sqlite3_syscall_ptr)stat_unless_guest_opens);
        files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)open_without_magic_links);
    }
}
LIBRARY_SET_UP(sqlite3_config, configure_sqlite)

static int wait_for_lock(void *unused, int polls)
{
    if (polls >= LOCK_POLLS || cancel_is_requested())
        return false;
    waiting_begin();
    sqlite3_sleep(LOCK_POLL_MILLIS);
    waiting_end();
    return true;
}

static int is_unwanted(void *unused)
{
    return cancel_is_requested();
}

static int on_close(unsigned event, void *unused, void *db, void *detail)
{
    locks_end();
    return 0;
}

int sqlite_connect(const char *file, int flags, const char *label, sqlite3 **out, struct error *err)
{
    opens_for_guest = credentials_current();
    int code = sqlite3_open_v2(file, out, flags | SQLITE_OPEN_NOMUTEX, NULL);
    opens_for_guest = false;
    if (code != SQLITE_OK) {
        int status = sqlite_fail(*out, label, err);
        sqlite3_close(*out);
        *out = NULL;
        return status;
    }
    locks_begin();
    sqlite3_trace_v2(*out, SQLITE_TRACE_CLOSE, on_close, NULL);
    sqlite3_busy_handler(*out, wait_for_lock, NULL);
    sqlite3_progress_handler(*out, STEPS_BETWEEN_CHECKS, is_unwanted, NULL);
    return 0;
}

int sqlite_errno(sqlite3 *db)
{
    switch (sqlite3_errcode(db)) {
    case SQLITE_NOMEM:
        return ENOMEM;
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_INTERRUPT:
        return ECANCELED;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return EBUSY;
    case SQLITE_PERM:
    case SQLITE_READONLY:
        return EACCES;
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
        return sqlite3_system_errno(db) ? sqlite3_system_errno(db) : EIO;
    default:
        return EINVAL;
    }
}

int sqlite_fail(sqlite3 *db, const char *label, struct error *err)
{
    if (sqlite3_extended_errcode(db) == SQLITE_READONLY_ROLLBACK)
        return error_set(err, EINVAL,
                         "%s: a write to the database was interrupted; "
                         "open it once with sqlite3 to roll that back",
                         label);
    return error_set(err, sqlite_errno(db), "%s: %s", label, sqlite3_errmsg(db));
}

bool sqlite_ask(sqlite3 *db, const char *sql, int64_t *out)
{
    SCOPED_STATEMENT *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return false;
    *out = sqlite3_column_int64(statement, 0);
    return true;
}

/* A name in double quotes that matches no column would be taken for a string. */
void sqlite_append_name(struct buffer *sql, const char *name)
{
    buffer_append_byte(sql, '`');
    for (; *name; name++)
        buffer_fill(sql, *name, *name == '`' ? 2 : 1);
    buffer_printf(sql, "`");
}
