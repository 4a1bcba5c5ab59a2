/* Writes values of any type, and says why one does not fit. */
#pragma once

#include "engine/values/value.h"
#include "formats/files/avro/types.h"

/* The innermost value that did not fit. */
struct avro_misfit {
    const struct avro_node *node; /* NULL while there is none */
    struct value value;
    struct text key;   /* of the member that held it, if it lay in an object */
    bool has_no_field; /* `node` is a record with no place for `key` */
};

/* The caller sets `types`, and frees `out` and `arena`. */
struct avro_encoder {
    struct avro_types types;
    struct buffer out;
    struct arena arena; /* may be reset between rows */
    struct avro_misfit misfit;
    bool in_default;
    int depth;
};

/* A missing value that the field cannot hold becomes its default. False if it does not fit. */
bool avro_encode_field(struct avro_encoder *encoder, const struct avro_member *field,
                       struct value value);
/* The field's default; or null, if it has none. */
bool avro_encode_absent(struct avro_encoder *encoder, const struct avro_member *field);
/* Sets the error for a value of `column` that did not fit. */
int avro_encoder_explain(const struct avro_encoder *encoder, const char *column, struct error *err);
