#pragma once

#include "engine/run/request.h"

/* Writes the request's leaf. Its relation is planned. */
int leaf_write(struct context *context, struct request *request, struct output *output,
               struct error *err);
/* Writes a feed whose first slots are the sink's columns: begin, the rows, and commit. */
int sink_write_feed(struct context *context, struct feed *feed, struct sink *sink,
                    struct error *err);
/* The text of `plan`. */
void explain(struct context *context, const struct request *request, struct buffer *out);
