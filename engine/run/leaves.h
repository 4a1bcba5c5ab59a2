#pragma once

#include "engine/run/request.h"

/* Writes the request's leaf. Its relation is planned. */
int leaf_write(struct context *context, struct request *request, struct output *output,
               struct error *err);
/* The text of `plan`. */
void explain(struct context *context, const struct request *request, struct buffer *out);
