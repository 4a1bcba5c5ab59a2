/* What the user said in read:, fixed: and match:. */
#pragma once

#include "engine/base/regex.h"

enum setting {
    SETTING_FORMAT,
    SETTING_ENCODING,
    SETTING_SEP,
    SETTING_QUOTE,
    SETTING_ESCAPE,
    SETTING_COMMENT,
    SETTING_HEADER,
    SETTING_SKIP,
    SETTING_UNITS,
    SETTING_TABLE,
    SETTING_TOTALS,
    SETTING_FOOTER,
    SETTING_SHORT,
    SETTING_BLANK,
    SETTING_REPEATS,
    SETTING_NULL,
    SETTING_DECIMAL,
    SETTING_DATES,
    SETTING_YEAR,
    SETTING_ZONE,
    SETTING_RECORD,
    SETTING_MULTILINE,
    SETTING_BAD,
    /* These two are steps of their own. */
    SETTING_FIXED,
    SETTING_MATCH,
};

extern const char *const SETTING_NAMES[];

/* A set of settings has a bit for each. */
#define SETTING(name) (1U << SETTING_##name)
#define SETTINGS_OF_ALL                                                                            \
    (SETTING(FORMAT) | SETTING(DECIMAL) | SETTING(DATES) | SETTING(YEAR) | SETTING(ZONE) |         \
     SETTING(BAD))

enum { SETTING_OPEN = -1, TABLES_AS_ONE = -1, NO_COMMENTS = '\n' };

/* A column of fixed:, in characters from 1, inclusive. */
struct fixed_field {
    struct fixed_field *next;
    const char *name;
    uint32_t first, last;
};

struct null_word {
    const struct null_word *next;
    struct text text;
};

/* What to do with lines that may or may not be rows. */
enum line_choice { LINES_OPEN, LINES_KEEP, LINES_SKIP };
enum quoting { QUOTING_OPEN, QUOTING_DOUBLE, QUOTING_NONE };

struct read_options {
    unsigned given;                /* a set of settings */
    const struct format *format;   /* or NULL, to go by each file's name */
    const char *encoding;          /* or NULL */
    const char *record;            /* or NULL */
    struct fixed_field *fixed;     /* or NULL */
    const struct regex *pattern;   /* or NULL */
    const struct null_word *nulls; /* or NULL */
    const struct zone *zone;       /* of times that are written without one */
    char separator;                /* or 0 */
    char comment;                  /* a mark, NO_COMMENTS or 0 */
    unsigned dialect;              /* the decimal mark and the order of dates, where given */
    int header;                    /* these four may be SETTING_OPEN */
    int skip;
    int units;
    int footer;
    int table; /* from 1; TABLES_AS_ONE; or 0 */
    int year;  /* of the first row, for times that have none; or 0 */
    enum line_choice blank, repeats, totals;
    enum quoting quoting;
    bool is_aligned; /* runs of spaces separate the fields */
    bool has_backslash_escapes;
    bool is_multiline;
    bool pad_short;
    bool skip_bad;

    /* Not the user's: for a second probe, what a format's agree() made of the source's files. */
    struct text agreed;
};

#define READ_OPTIONS_OPEN                                                                          \
    .header = SETTING_OPEN, .skip = SETTING_OPEN, .units = SETTING_OPEN, .footer = SETTING_OPEN

/* Whether a line that is added to a file could change which of its earlier lines are rows. */
static inline bool read_options_need_end(const struct read_options *options)
{
    return options->footer > 0 || options->totals == LINES_SKIP || options->table > 0;
}

static inline bool read_options_is_null(const struct read_options *options, struct text text)
{
    for (const struct null_word *word = options->nulls; word; word = word->next)
        if (text_equal(word->text, text))
            return true;
    return false;
}
