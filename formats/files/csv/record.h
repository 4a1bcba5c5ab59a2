/*
 * One record at a time, in any form: the way taken by headers and by whatever the vector scanner is
 * unsure of. Its bounds are found here, since libcsv reads on past a misplaced quote; libcsv splits
 * it.
 */
#pragma once

#include "engine/base/limits.h"
#include "formats/files/csv/syntax.h"
#include "formats/files/window.h"

enum record_fault { RECORD_SOUND, RECORD_OPEN_QUOTE, RECORD_AFTER_QUOTE, RECORD_TOO_LONG };

struct record {
    struct text text; /* without its line end */
    size_t size;      /* with it; 0 at the end of the input */
    uint32_t fields;
    enum record_fault fault;
};

static inline bool record_has_line_end(const struct record *record)
{
    return record->size > record->text.size;
}

/* False if more text is needed to tell. A record with an open quote ends with that quote's line. */
bool record_find(struct text text, bool at_end, const struct syntax *syntax, struct record *out);
/* Finds the record at the window's offset, reading on as needed. Does not advance. */
int record_next(struct window *window, const struct syntax *syntax, size_t most_bytes,
                struct record *out, struct error *err);
/* Whether it holds nothing but separators and white space. */
bool record_is_blank(const struct record *record, const struct syntax *syntax);
/* Returns record->fields values, in the arena; NULL if memory runs out. The record is sound. */
struct value *record_split(const struct record *record, const struct syntax *syntax,
                           struct arena *arena);
const char *record_fault_text(enum record_fault fault);
