/* One block of snappy, with no framing. */
#pragma once

#include "engine/base/buffer.h"

/* Sets out->failed if memory runs out. */
void snappy_append(struct buffer *out, struct text plain);
