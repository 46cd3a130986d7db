/* Rejection-inversion, after Hörmann and Derflinger (1996). */
#include "zipf.h"

#include "random.h"

#include <math.h>

/* Of x^-exponent, from 1. Written so that it stays exact as the exponent nears 1. */
static double integral(double exponent, double x)
{
    double rest = 1 - exponent;
    return rest == 0 ? log(x) : expm1(rest * log(x)) / rest;
}

static double inverse(double exponent, double area)
{
    double rest = 1 - exponent;
    return exp(rest == 0 ? area : log1p(fmax(-1, rest * area)) / rest);
}

struct zipf zipf_of(uint64_t count, double exponent)
{
    return (struct zipf){count, exponent, integral(exponent, 1.5) - 1,
                         integral(exponent, (double)count + 0.5)};
}

uint64_t zipf_draw(const struct zipf *zipf, uint64_t key)
{
    for (uint64_t attempt = 0;; attempt++) {
        double area =
            zipf->least + (zipf->most - zipf->least) * random_fraction(random_at(key, attempt));
        double rank = fmin(fmax(1, round(inverse(zipf->exponent, area))), (double)zipf->count);
        if (rank == 1 || area >= integral(zipf->exponent, rank + 0.5) - pow(rank, -zipf->exponent))
            return (uint64_t)rank - 1;
    }
}
