/* A batch of lines, and their fields. Fixed ones are cut only when asked for. */
#pragma once

#include "formats/files/text/lines.h"

struct line_fields {
    struct batch batch;
    struct scan *scan;
    enum text_cut cut;
    uint32_t width, capacity;
    const char *block;
    uint64_t block_offset;
    bool is_ascii; /* the block is, so that a position is an offset */
    struct text rows[BATCH_ROWS];
    struct arena arena; /* for the rows' fields that had to be made */

    struct text **texts;              /* for each column that is wanted, its field in each row */
    uint32_t *wanted, wanted_count;   /* those columns */
    uint32_t last_column;             /* of the line last cut; `width` if it has none */
    const struct fixed_field **fixed; /* for each column */
    uint32_t *groups;                 /* the same */
    struct matcher matcher;
    struct key_table late_keys;
    struct arena setup;
};

/* Starts from zeroed fields, which line_fields_free() takes whatever this returns. */
int line_fields_init(struct line_fields *fields, struct scan *scan);
void line_fields_free(struct line_fields *fields);

enum line_fit { LINE_FITS, LINE_DOES_NOT_FIT, LINE_IS_BAD /* with `fault` set */ };

/* Cuts the line into the row past the batch's last. Returns a line_fit, or the scan's error. */
int line_fields_cut(struct line_fields *fields, struct text line, struct error *fault);
/* Adds the lines that follow a row's own, with the line end before them, to its last field. */
void line_fields_extend(struct line_fields *fields, uint32_t row, uint32_t column,
                        struct text more);
/* Why a line does not fit. */
void line_fields_explain(const struct line_fields *fields, struct text line, struct error *fault);
