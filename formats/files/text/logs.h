/* Takes apart one line of a web server's or the system's log. */
#pragma once

#include "engine/base/arena.h"

enum { MOST_LOG_COLUMNS = 10 };

struct log_type {
    const char *columns[MOST_LOG_COLUMNS + 1]; /* ends with NULL */
    const char *description;
    /*
     * False if the line does not fit. It is followed by slack. A missing field has no size. One
     * that had escapes is made in the arena.
     */
    bool (*split)(struct text line, struct text *fields, struct arena *arena);
};

extern const struct log_type clf_log, syslog_log;
