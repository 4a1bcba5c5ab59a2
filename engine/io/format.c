#include "engine/io/format.h"

void file_schema_free(struct file_schema *file_schema)
{
    names_free(&file_schema->columns);
    buffer_free(&file_schema->dialects);
    buffer_free(&file_schema->syntax);
}
