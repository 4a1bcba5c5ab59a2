/* Excel workbooks. One opens as a folder of sheets, and each sheet is read as a grid. */
#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"
#include "formats/stores/local/container.h"

enum { SHEET_MOST_ROWS = 1 << 20, SHEET_MOST_COLUMNS = 1 << 14 };

extern const struct container workbook_container;
extern const struct format xlsx_format;
extern const struct sink_type xlsx_sink;
