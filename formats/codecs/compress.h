/* Compressed files. Each codec reads every member, and refuses whatever else the file holds. */
#pragma once

#include "engine/io/codec.h"

extern const struct codec gzip_codec, zstd_codec, bzip2_codec, xz_codec, deflate_codec,
    snappy_codec, lz4_codec;

/* Bare deflate with a CRC-32, as a zip member has it. */
extern const struct block_encoder_ops deflate_encoder_ops;
