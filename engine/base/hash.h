/* xxHash, compiled in so that short keys need no call. */
#pragma once

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>
