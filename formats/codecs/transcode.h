#pragma once

#include "engine/io/codec.h"

/* Converts the encoding that read:encoding= names to UTF-8. */
extern const struct codec transcoder;
