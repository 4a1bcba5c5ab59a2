/* What a workbook's sheets are, and where its other parts lie. */
#pragma once

#include "formats/stores/archive/archive.h"

struct sheet_entry {
    const char *name; /* as a path has it */
    const struct member *member;
};

/* Set `archive`; the rest starts zeroed. */
struct workbook {
    struct open_archive archive;
    struct buffer sheets;                  /* struct sheet_entry; charts are none */
    const struct member *strings, *styles; /* or NULL */
    bool counts_from_1904;
    bool awaits_calculation; /* its formulas' values are no more than its writer's placeholders */
    struct arena arena;
};

#define SCOPED_WORKBOOK __attribute__((cleanup(workbook_free))) struct workbook

int workbook_read(struct workbook *workbook, struct error *err);
/* Or NULL. */
const struct sheet_entry *workbook_find_sheet(const struct workbook *workbook, const char *name);
void workbook_free(struct workbook *workbook);
