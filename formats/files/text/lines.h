#pragma once

#include "engine/io/format.h"
#include "formats/files/text/logs.h"
#include "formats/files/window.h"

enum text_cut { CUT_NONE, CUT_FIXED, CUT_PATTERN, CUT_LOGFMT, CUT_CLF, CUT_SYSLOG };

/* NULL for the cuts that have no columns of their own. */
static inline const struct log_type *text_cut_log(enum text_cut cut)
{
    return cut == CUT_CLF ? &clf_log : cut == CUT_SYSLOG ? &syslog_log : NULL;
}

struct text_syntax {
    char line_end; /* LF, which may follow a CR; or CR alone */
    uint8_t cut;
};

static inline const struct text_syntax *text_syntax_of(const struct file_schema *file_schema)
{
    return (const void *)file_schema->syntax.data;
}

/*
 * Moves past a line, and sets `out` to it without its end. A line past the limit for a record comes
 * in parts. Returns 1, or 0 at the end of the input.
 */
int line_take(struct window *window, char line_end, struct text *out, struct error *err);
int lines_scan(struct scan *scan);
