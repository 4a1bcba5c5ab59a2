/* A job's files, packed for the workers that run its commands. A link stays a link. */
#pragma once

#include "engine/base/buffer.h"

int file_bundle_pack(const char *folder, struct buffer *out, struct error *err);
/* Makes the folder, and moves past the file bundle. */
int file_bundle_unpack(const char **from, const char *folder, struct error *err);
