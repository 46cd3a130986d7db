#include "npy.h"
#include "numbers.h"

#include <stdlib.h>

static bool is_sound(const uint8_t *bytes, size_t length, size_t piece)
{
    struct fault fault = {0};
    struct npz_checker *checker = npz_checker_create();
    npz_checker_begin(checker, "fuzz");
    bool sound = true;
    for (size_t at = 0; sound && at < length; at += piece)
        sound = npz_checker_feed(checker, bytes + at, smaller(piece, length - at), &fault);
    sound = sound && npz_checker_end(checker, &fault);
    npz_checker_destroy(checker);
    return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (is_sound(bytes, length, 7) != is_sound(bytes, length, SIZE_MAX / 2))
        abort();
    return 0;
}
