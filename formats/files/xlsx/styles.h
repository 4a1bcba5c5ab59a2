/* A cell holds a date or a time just if its style shows its number as one. */
#pragma once

#include "formats/files/xlsx/workbook.h"

enum style_kind { STYLE_NUMBER, STYLE_DATE, STYLE_TIME, STYLE_DURATION };

/* Appends a byte of style_kind for each style that a cell may name. */
int styles_read(const struct workbook *workbook, struct buffer *kinds, struct error *err);
