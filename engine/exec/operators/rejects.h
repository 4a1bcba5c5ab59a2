/* The records that a run left out, gathered for rejects.csv and given back in input order. */
#pragma once

#include "engine/exec/sort/sorter.h"

struct rejects {
    struct reject_taker taker;
    struct sorted_source source;
    struct sorter sorter;
};

enum { REJECTS_WIDTH = 4 };
extern const char *const REJECTS_COLUMNS[REJECTS_WIDTH];

void rejects_init(struct rejects *rejects, struct context *context);
void rejects_drop_after(struct buffer *encoded, struct origin last);
/* A source whose first slots are the columns above. */
int rejects_drain(struct rejects *rejects, struct row_source **out, struct error *err);
void rejects_free(struct rejects *rejects);
