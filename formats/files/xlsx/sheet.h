/* An open sheet. As a stream it gives the XML of its part, and its tasks share the rest. */
#pragma once

#include "engine/io/input.h"
#include "formats/files/xlsx/shared_strings.h"

struct sheet {
    struct stream base;
    struct workbook workbook;
    struct stream *xml;
    struct shared_strings *strings;
    struct buffer styles; /* a byte of style_kind for each */
};

/* NULL, with the error set, for an input that is no sheet. */
struct sheet *sheet_of(struct input *input, struct error *err);
