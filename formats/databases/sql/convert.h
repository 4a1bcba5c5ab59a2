/* From values to what a table's columns take. Nothing is rounded or cut: that is an error. */
#pragma once

#include "formats/databases/sql/driver.h"

/*
 * Each result is missing or of the column's kind. A decimal may be wide, or a double that is not
 * finite; a time may be the string "infinity" or "-infinity"; text is any value, to be printed.
 */
int sql_convert(const struct sql_column *column, const struct value *values, uint32_t count,
                struct value *out, struct arena *arena, struct error *err);
/* The error for a value that its column cannot take. `reason` follows "which". */
int sql_refuse(const struct sql_column *column, struct value value, const char *reason,
               struct error *err);

/*
 * Appends a converted value as one to bind, encoded: missing, an integer, a double, a string, or
 * VALUE_BYTES that holds raw bytes.
 */
void sql_append_bound(struct buffer *part, const struct sql_column *column, struct value value);

/* A time as SQL writes it: with a space, and with no zone. The text lies in `room`. */
struct text sql_time_text(struct value time, struct value_room *room);

/* The part of sql_convert() that text gets. */
sql_check sql_check_length;
