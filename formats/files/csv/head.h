/* The first records of a file, as one separator would divide them, and which is the header. */
#pragma once

#include "formats/files/csv/record.h"

enum { SAMPLE_RECORDS = 48 };

struct sample_row {
    struct record record;
    bool after_blank;
    struct value *cells; /* split when first needed */
};

struct sample {
    struct syntax syntax;
    struct arena *arena;
    struct sample_row rows[SAMPLE_RECORDS]; /* none is blank */
    uint32_t count;
    uint32_t usual_fields;
    uint32_t header;  /* the first row that is no title */
    bool is_complete; /* more text would not change it */
};

/* With `find_titles` false, the first row is the header. */
void sample_take(struct sample *sample, struct text text, bool at_end, char separator,
                 bool find_titles, struct arena *arena);
/* Higher for the separator that explains the rows better; 0 if it does not divide the header. */
uint32_t sample_score(struct sample *sample);
/* The share of cells that are numbers or times, to break a tie. */
double sample_measure_share(struct sample *sample);
/* NULL for a row that cannot be split. */
const struct value *sample_cells(struct sample *sample, uint32_t row);

enum header_verdict { HEADER_NAMES, HEADER_DATA, HEADER_UNSURE };
enum header_verdict sample_judge_header(struct sample *sample);
