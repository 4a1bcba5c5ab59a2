/* A bucket of Amazon's S3, or of a store that speaks its protocol. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme s3_scheme;
