#include "engine/io/read_options.h"

const char *const SETTING_NAMES[] = {
    [SETTING_FORMAT] = "format", [SETTING_ENCODING] = "encoding", [SETTING_SEP] = "sep",
    [SETTING_QUOTE] = "quote",   [SETTING_ESCAPE] = "escape",     [SETTING_COMMENT] = "comment",
    [SETTING_HEADER] = "header", [SETTING_SKIP] = "skip",         [SETTING_UNITS] = "units",
    [SETTING_TABLE] = "table",   [SETTING_TOTALS] = "totals",     [SETTING_FOOTER] = "footer",
    [SETTING_SHORT] = "short",   [SETTING_BLANK] = "blank",       [SETTING_REPEATS] = "repeats",
    [SETTING_NULL] = "null",     [SETTING_DECIMAL] = "decimal",   [SETTING_DATES] = "dates",
    [SETTING_YEAR] = "year",     [SETTING_RECORD] = "record",     [SETTING_MULTILINE] = "multiline",
    [SETTING_BAD] = "bad",       [SETTING_FIXED] = "fixed",       [SETTING_MATCH] = "match",
    [SETTING_ZONE] = "zone"};
