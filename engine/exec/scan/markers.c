#include "engine/exec/scan/markers.h"

#include "engine/vectors/read.h"

static int see(struct value value, struct arena *scratch)
{
    if (!value_is_text(value))
        return value_is_number(value) || value_is_time(value) ? SAW_MEASURE : 0;
    if (text_is_marker(value_bytes(value)))
        return 0;
    return measure_read(value_bytes(value), value.dialect, scratch, &value) == READ_OTHER
               ? SAW_WORD
               : SAW_MEASURE;
}

void markers_survey(const struct file_schema *file_schema, struct batch *batch, char *seen,
                    struct arena *scratch)
{
    struct arena mark = *scratch;
    for (uint32_t column = 0; batch->count && column < file_schema->dialects.size; column++) {
        if (!(file_schema->dialects.data[column] & DIALECT_MEASURES) || seen[column] & SAW_WORD)
            continue;
        const struct vector *read = vector_read_measures(
            batch_load_vector(batch, column, selection_of_all(batch->count), scratch), batch->count,
            scratch);
        int all = 0;
        for (uint32_t row = 0; row < batch->count && (!row || read->flags || vector_is_text(read));
             row++)
            if (!all || vector_flag(read, row) || vector_is_text(read))
                all |= see(vector_cell(read, row), scratch);
        seen[column] = (char)(seen[column] | all);
        arena_rewind(scratch, &mark);
    }
}
