/* Which vector code to run. Every vector kernel has a portable twin that gives the same answers. */
#pragma once

enum simd_level { SIMD_PORTABLE, SIMD_AVX2, SIMD_NEON };

/* The best that this processor has, or the twin under SIFTFS_SIMD=off. Set before main(). */
extern enum simd_level simd_level;

#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2,pclmul,popcnt")))
