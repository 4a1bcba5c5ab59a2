/* Values as a sheet's cells. They have no references, so any worker can write any row. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

/* The styles that they name, in the order of the workbook's list. */
#define CELL_STYLES                                                                                \
    "<xf numFmtId=\"0\" fontId=\"0\" fillId=\"0\" borderId=\"0\" xfId=\"0\"/>"                     \
    "<xf numFmtId=\"0\" fontId=\"1\" fillId=\"0\" borderId=\"0\" xfId=\"0\" "                      \
    "applyFont=\"1\"/>" NUMBER_STYLE("164") NUMBER_STYLE("165") NUMBER_STYLE("166")
#define NUMBER_STYLE(id)                                                                           \
    "<xf numFmtId=\"" id                                                                           \
    "\" fontId=\"0\" fillId=\"0\" borderId=\"0\" xfId=\"0\" applyNumberFormat=\"1\"/>"
#define NUMBER_FORMATS                                                                             \
    "<numFmt numFmtId=\"164\" formatCode=\"yyyy\\-mm\\-dd\"/>"                                     \
    "<numFmt numFmtId=\"165\" formatCode=\"yyyy\\-mm\\-dd\\ hh:mm:ss\"/>"                          \
    "<numFmt numFmtId=\"166\" formatCode=\"yyyy\\-mm\\-dd\\ hh:mm:ss.000\"/>"

/* These append no line feed. They return false for text that is too long for a cell. */
bool cell_write(struct buffer *out, struct value value);
bool cell_write_name(struct buffer *out, struct text name);
