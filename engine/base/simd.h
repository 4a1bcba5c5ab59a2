/* Which vector code to run. Every vector kernel has a portable twin that gives the same answers. */
#pragma once

#include <stdbool.h>

enum simd_level { SIMD_PORTABLE, SIMD_AVX2, SIMD_NEON };

/* The best that this processor has, or the twin under SIFTFS_SIMD=off. Set before main(). */
extern enum simd_level simd_level;
/* Beside SIMD_AVX2, for the kernels that gain by it. SIFTFS_SIMD=avx2 turns it off. */
extern bool simd_has_avx512;

#define AVX512_TARGET                                                                              \
    __attribute__((                                                                                \
        target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")))

/* A plain loop over arrays, which the compiler vectorizes once for each kind of processor. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define KERNEL __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) static
#else
#define KERNEL static
#endif
#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
