/* A member of a workbook's archive, open as XML. */
#pragma once

#include "formats/files/xlsx/markup.h"
#include "formats/stores/archive/archive.h"

/* Starts zeroed, and must not move once it is open. */
struct part {
    struct store store;
    const struct open_archive *archive;
    const struct member *member;
    struct input_file file;
    struct markup markup;
};

#define SCOPED_PART __attribute__((cleanup(part_close))) struct part

/* Refuses one that unpacks past the limit. */
int part_check_size(const struct open_archive *archive, const struct member *member,
                    struct error *err);
int part_open(struct part *part, const struct open_archive *archive, const struct member *member,
              struct error *err);
/* Opens it and parses all of it. The tree lasts as long as the part is open. */
int part_parse(struct part *part, const struct open_archive *archive, const struct member *member,
               const struct tree **out, struct error *err);
void part_close(struct part *part);
