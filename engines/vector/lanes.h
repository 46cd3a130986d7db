/* Inner loops of a fixed LANES steps, which the compiler turns into vector instructions. */
#pragma once

enum { LANES = 16 };

/* For static functions. The loader picks a version before ThreadSanitizer's runtime is up. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif
