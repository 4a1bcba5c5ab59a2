/*
 * Walks a file piece by piece. A split begins and ends at a start tag that has the same open
 * elements as the first record, so an offset is all the state that passes between tasks.
 */
#pragma once

#include "formats/files/window.h"
#include "formats/files/xml/syntax.h"

int xml_scan(struct scan *scan);
/* The same, but it stops at the first start tag past the split, however deep. */
int xml_scan_head(struct scan *scan);
/* The same, and it adds the bindings of namespaces that the list lacks. */
int xml_scan_head_bindings(struct scan *scan, struct buffer *bindings);
/*
 * Walks from the split's begin, which is the start of the document, and sets `stopped_at` to the
 * first record or the end. Encodes the syntax, and discovers any columns that the file lists. The
 * spellings gain the namespaces of the open elements.
 */
int xml_scan_prologue(struct scan *scan, struct buffer *spellings, struct buffer *syntax);
/* Moves to where a split most likely begins. Returns 0 if it found no such place, else 1. */
int xml_guess_start(struct window *window, const struct xml_syntax *syntax, struct error *err);
