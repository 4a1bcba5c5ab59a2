#pragma once

#include "formats/files/csv/head.h"

/*
 * As head_take_sample(), from lines that may be comments. It sets the head's mark, and leaves its
 * window at the sample, which may start inside the last comment.
 */
int comments_take_sample(struct head *head, struct csv_sample *out, struct arena *arena,
                         struct error *err);
