/*
 * Reads the chunks that a scan may need of one row group, ahead of their use. That is for a file
 * on a server, where each read costs a request, and for one that can be read only onwards.
 */
#pragma once

#include "formats/files/parquet/footer.h"

bool input_needs_fetching(struct input *input);
/* Sets `out` for each chunk that `is_wanted`, to its bytes in `room`. */
int chunks_fetch(struct input *input, const struct column_chunk *chunks, const bool *is_wanted,
                 uint32_t count, struct buffer *room, const char **out, struct error *err);
