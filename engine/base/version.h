#pragma once

#define SIFTFS_VERSION "0.1.0"

/* The version and a checksum of the sources: what one build cached, no other may use. */
extern const char SIFTFS_BUILD[];
