#include "engine/io/format.h"

void shape_free(struct shape *shape)
{
    names_free(&shape->columns);
    buffer_free(&shape->styles);
    buffer_free(&shape->dialect);
}
