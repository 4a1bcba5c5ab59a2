/* Compressed files. Each codec reads every member, and refuses whatever else the file holds. */
#pragma once

#include "engine/io/codec.h"

extern const struct codec gzip_codec, zstd_codec, bzip2_codec, xz_codec;
