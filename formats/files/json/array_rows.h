/* An array of arrays is a table. Its columns go by their places. */
#pragma once

#include "formats/files/json/envelope.h"

/*
 * With the envelope at the first record: names the columns, as for delimited text, and moves past
 * the header if there is one. Returns as the envelope's functions do.
 */
int array_rows_name_columns(struct envelope *envelope, const struct read_options *options,
                            struct names *columns);
