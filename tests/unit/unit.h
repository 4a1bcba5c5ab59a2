/* cmocka, with what it needs included first, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (uint64_t)((unsigned __int128)(*seed ^ *seed >> 29) * bound >> 64);
}
