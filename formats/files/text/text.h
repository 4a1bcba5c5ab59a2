/* Lines of text: whole, cut at fixed positions, or taken apart by a pattern. */
#pragma once

#include "engine/io/format.h"

extern const struct format text_format;
