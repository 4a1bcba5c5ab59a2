/* xxHash, compiled in so that short keys need no call. */
#pragma once

#ifdef __clang_analyzer__
#define XXH_STATIC_LINKING_ONLY
#else
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>
