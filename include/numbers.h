/* Small arithmetic that every layer needs. Times are nanoseconds throughout. */
#pragma once

#include <math.h>
#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return divide_up(value, unit) * unit;
}

static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
    return value - value % unit;
}

/* Sticks at UINT64_MAX, so that a limit check after it is enough. */
static inline uint64_t multiply_capped(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline double in_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

/* NAN, which a record shows as unknown, where there is nothing to divide by. */
static inline double quotient(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

/* 0 where there is nothing to divide by. */
static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}
