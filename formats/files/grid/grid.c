#include "formats/files/grid/grid.h"

#include "engine/base/hash.h"
#include "engine/base/utf8.h"

#include <stdio.h>

enum cell_kind cell_kind_of(struct value cell, struct arena *arena)
{
    if (!value_is_text(cell))
        return value_is_number(cell)                             ? CELL_NUMBER
               : value_is_time(cell) || cell.type == VALUE_CLOCK ? CELL_TIME
                                                                 : CELL_EMPTY;
    struct value value;
    struct text text = utf8_trim(value_bytes(cell));
    enum reading reading = text.size ? text_read(text, 0, arena, &value) : READ_MARKER;
    if (reading == READ_MARKER || reading == READ_OTHER)
        return !text.size ? CELL_EMPTY : reading == READ_MARKER ? CELL_MARKER : CELL_WORDS;
    return (reading == READ_OK ? value_is_time(value) : reading >= READ_OPEN_ORDER) ? CELL_TIME
                                                                                    : CELL_NUMBER;
}

struct text cell_text_of(struct value cell, struct arena *arena)
{
    cell = value_as_text(cell, arena);
    return value_is_text(cell) ? utf8_trim(value_bytes(cell)) : (struct text){NO_TEXT, 0};
}

uint64_t cells_hash(const struct value *cells, uint32_t count, struct arena *arena)
{
    uint64_t hash = 0;
    for (uint32_t column = 0; column < count; column++) {
        struct text text = cell_text_of(cells[column], arena);
        hash = text.size ? XXH3_64bits_withSeed(text.data, text.size, hash) : hash;
    }
    return hash;
}

int grid_name_column(struct names *columns, struct text name, struct error *err)
{
    char numbered[16];
    snprintf(numbered, sizeof numbered, "c%u", names_count(columns) + 1);
    return names_add(columns, name.size ? name : text_of(numbered), err);
}

uint64_t layout_measures(const struct file_schema *file_schema)
{
    uint64_t measures = 0;
    for (size_t column = 0; column < MIN(file_schema->dialects.size, SHAPE_COLUMNS); column++)
        measures |= (uint64_t) !(file_schema->dialects.data[column] & DIALECT_WORDS) << column;
    return layout_of(file_schema)->has_measures ? measures : 0;
}
