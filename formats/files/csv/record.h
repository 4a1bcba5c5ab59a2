/*
 * One record at a time, in any form: the way taken by headers and by whatever the vector scanner is
 * unsure of. Its bounds are found here, since libcsv reads on past a misplaced quote. libcsv splits
 * it, unless it departs from RFC 4180 in a way that the library has no setting for.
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
    bool is_comment;
    bool is_plain;       /* it has no quote and no backslash */
    bool is_nonstandard; /* it has a backslash, a formula's quotes or aligned columns */
    bool overflows;      /* its last column took more than one word, for lack of a place to cut */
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
/*
 * Sets record->fields values, which lie in the record's own text or in the arena. The record is
 * sound. False if memory runs out.
 */
bool record_split(const struct record *record, const struct syntax *syntax,
                  const struct read_options *options, struct value *out, struct arena *arena);
/* The same values, for a look at the layout. NULL if memory runs out. */
const struct value *record_cells(const struct record *record, const struct syntax *syntax,
                                 const struct read_options *options, struct arena *arena);
const char *record_fault_text(const struct record *record, const struct syntax *syntax);

/* Whether it holds nothing but separators and white space. */
bool record_is_blank(const struct record *record, const struct syntax *syntax);
/* Whether it is what a database's client ends with, such as "(2 rows affected)". */
bool record_is_row_count(const struct record *record);
/* Whether it is the title or the dashes that came with the header. */
bool record_is_header_trim(const struct record *record, const struct syntax *syntax);
/* False only if it is none of those, and no comment. It need have only its text. */
bool record_may_be_no_row(const struct record *record, const struct syntax *syntax);
uint64_t record_hash(const struct record *record);
/* Whether it has several lines, each of which would be a row if quotes were ordinary characters. */
bool record_swallows_rows(const struct record *record, const struct syntax *syntax,
                          uint64_t measures);
