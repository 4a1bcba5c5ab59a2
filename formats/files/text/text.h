/* Lines of text: whole, cut at fixed positions, or taken apart by a pattern or as a log. */
#pragma once

#include "engine/io/format.h"

extern const struct format text_format, clf_format, syslog_format, logfmt_format;
