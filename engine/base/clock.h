#pragma once

#include <stdint.h>
#include <time.h>

#define NANOS_PER_SECOND INT64_C(1000000000)
#define NANOS_PER_MILLI INT64_C(1000000)

static inline int64_t nanos_of(struct timespec time)
{
    /* Wraps, rather than overflows, for a file dated centuries away. */
    return (int64_t)((uint64_t)time.tv_sec * NANOS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static inline struct timespec timespec_of(int64_t nanos)
{
    return (struct timespec){nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND};
}

static inline int64_t clock_nanos(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanos_of(now);
}
