#pragma once

#include "formats/files/csv/quoting.h"
#include "formats/files/grid/grid.h"

enum { MOST_CUTS = 64 };

/* The name of a first column that the header lacks. It is followed by slack. */
#define ROW_NAME ((struct text){ROW_NAME_BYTES, sizeof "row_name" - 1})
extern const char ROW_NAME_BYTES[SLACK_BYTES];

/* How one file is written. In a schema, the header's own text follows it, and then any ranges. */
struct syntax {
    struct layout layout;
    /* Of the title just above the header, and of the dashes below it; or 0. They may come again. */
    uint64_t title_hash, rule_hash;
    uint32_t header_size;
    uint32_t most_fields;  /* a record may have empty ones past its columns */
    uint32_t usual_fields; /* in most records */
    char separator;
    char line_end; /* the last byte of a usual one */
    char comment;  /* or 0 */
    bool padded;   /* spaces around a field are not part of it */
    bool has_quotes, has_backslash_escapes;
    bool may_escape_line_ends; /* a line of the head ends in a backslash */
    bool doubts_quotes;        /* nothing shows that a quote is not an ordinary character */
    bool keeps_blank;          /* a line of empty fields, one for each column, is a row */

    bool is_aligned;
    bool has_uneven_rows; /* a row's words need not be as many as its columns */
    uint16_t cut_count;
    uint16_t
        cuts[MOST_CUTS]; /* a character between each two columns that is blank in all the head */
};

static inline const struct syntax *syntax_of(const struct file_schema *file_schema)
{
    return (const struct syntax *)(const void *)file_schema->syntax.data;
}

static inline struct text syntax_header(const struct file_schema *file_schema)
{
    return (struct text){file_schema->syntax.data + sizeof(struct syntax),
                         syntax_of(file_schema)->header_size};
}

/* `field` is as it is written, with any quotes. */
static inline bool field_is_null(struct text field, const struct read_options *options)
{
    return text_is_null_mark(field) || read_options_is_null(options, field);
}

int csv_probe(struct input *input, const struct read_options *options, char usual_separator,
              struct file_schema *file_schema, uint64_t *offset, struct error *err);
int csv_scan(struct scan *scan);
