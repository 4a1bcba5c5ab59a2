#pragma once

#include "engine/io/condition.h"
#include "formats/files/parquet/convert.h"
#include "formats/files/parquet/footer.h"

/* False only if the chunk's statistics show that none of its values passes. */
bool chunk_may_pass(const struct conversion *conversion, const struct column_chunk *chunk,
                    const struct condition *condition);
