#include "safetensors.h"
#include "little_endian.h"

#include <stdlib.h>

static void follow(void *context, const struct stored_tensor *tensor)
{
    uint64_t *covered = context;
    if (tensor->offset != *covered || !tensor->name)
        abort();
    *covered += tensor->bytes;
}

static void read_file(const uint8_t *bytes, uint64_t file_bytes)
{
    struct fault fault = {0};
    uint64_t data_at;
    if (!safetensors_data_start(bytes, file_bytes, "fuzz", &data_at, &fault))
        return;
    uint64_t covered = data_at;
    bool read =
        safetensors_read_header(bytes, data_at, file_bytes, "fuzz", follow, &covered, &fault);
    if (read ? covered != file_bytes : fault.kind == FAULT_NONE)
        abort();
}

/* A fuzzer seldom finds JSON by itself, so the input also edits a sound header, a byte per pair. */
static void read_edited(const uint8_t *edits, size_t length)
{
    uint8_t file[] = "12345678{\"__metadata__\":{\"format\":\"pt\"},"
                     "\"a\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[0,16]},           "
                     "\"b\":{\"dtype\":\"F16\",\"shape\":[3],\"data_offsets\":[16,22]}}          ";
    size_t header = sizeof file - 9;
    store_little(file, header, 8);
    for (size_t at = 0; at + 1 < length; at += 2)
        file[8 + edits[at] % header] = edits[at + 1];
    read_file(file, 8 + header + 22);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (length >= 8)
        read_file(bytes, length);
    read_edited(bytes, length);
    return 0;
}
